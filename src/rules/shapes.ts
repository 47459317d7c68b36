/** What a provider's schema would say about a name, as far as rules need it. `check` runs no engine to ask. */
import type { AttributePath, PathStep } from "../hcl/attribute-path.ts";

const STRING_MAPS = new Set([
  "annotations",
  "binary_data",
  "data",
  "hard",
  "labels",
  "limits",
  "match_labels",
  "node_selector",
  "parameters",
  "requests",
  "tags",
  "triggers",
]);
const OBJECTS = new Set(["manifest", "object", "input"]);
const BLOCKS = new Set(["metadata", "spec", "field_manager", "lifecycle", "timeouts", "wait"]);

export function isStringMap(name: string): boolean {
  return STRING_MAPS.has(name);
}

export function isKnownBlock(name: string): boolean {
  return BLOCKS.has(name);
}

/** Whether `next` is a key of the attribute `name`. Unless the name settles it, `a["b"]` is a map and `a.b` a block. */
export function isKeyOf(name: string, next: PathStep): boolean {
  return next.kind === "name" && (next.quoted || STRING_MAPS.has(name) || OBJECTS.has(name));
}

/** In the Kubernetes provider even a block that occurs once is a list, so `ignore_changes` must index it. */
export function isListOfBlocks(type: string, name: string): boolean {
  return type.startsWith("kubernetes_") && name !== "timeouts" && name !== "lifecycle";
}

/** A path through blocks that the resource does not have, with the `[0]` that each would need. */
export function withIndexes(type: string, path: AttributePath): AttributePath {
  const [step, next] = path;
  if (step === undefined || next === undefined || (step.kind === "name" && isKeyOf(step.name, next))) return path;
  const isBare = step.kind === "name" && next.kind === "name" && isListOfBlocks(type, step.name);
  const head: AttributePath = isBare ? [step, { kind: "index", index: 0 }] : [step];
  return [...head, ...withIndexes(type, path.slice(1))];
}
