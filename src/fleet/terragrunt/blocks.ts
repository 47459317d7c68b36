import { evaluate } from "../../hcl/evaluate.ts";
import { is, object, type Value } from "../../hcl/value.ts";
import { attributeOf, blocksOf } from "../../hcl/walk.ts";
import type { Reading } from "../inputs/reads.ts";
import { bodyValue, type Config, layersOf, valueIn } from "./config.ts";

/** A block of a unit's configuration once its includes are merged. */
export interface Merged {
  label: string;
  attributes: Map<string, Value>;
  reading: Reading;
}

/** The blocks of one type. A later one replaces its namesake, or under a deep merge only the attributes that it sets. */
export function mergedBlocks(unit: Config, type: string): Merged[] {
  const merged = new Map<string, Merged & { deep: boolean }>();
  for (const { config, deep } of layersOf(unit)) {
    for (const { label, value, start } of blocksIn(config, type)) {
      const earlier = merged.get(label);
      const kept = earlier && (earlier.deep || type === "terraform") ? earlier.attributes : undefined;
      const attributes = new Map([...(kept ?? []), ...(is(value, "object") ? value.entries : [])]);
      const mocks = attributes.get("mock_outputs");
      if (mocks) attributes.set("mock_outputs", mergeDeeply(kept?.get("mock_outputs"), mocks));
      merged.set(label, { label, attributes, reading: config.reading(start), deep });
    }
  }
  return [...merged.values()];
}

function mergeDeeply(weaker: Value | undefined, stronger: Value): Value {
  if (!is(weaker, "object") || !is(stronger, "object")) return stronger;
  const own = [...stronger.entries].map(([key, value]) => [key, mergeDeeply(weaker.entries.get(key), value)] as const);
  return object([...weaker.entries, ...own]);
}

/** A top-level attribute, from the strongest file that sets it. `at` is its `file:line`. */
export function mergedAttribute(unit: Config, name: string): { value: Value; at: string } | undefined {
  for (const { config } of layersOf(unit).reverse()) {
    const attribute = attributeOf(config.outline.body, name);
    if (attribute) return { value: evaluate(attribute.value, config.scope), at: config.reading(attribute.start).at };
  }
  return undefined;
}

/** Terragrunt also takes `remote_state = {…}` and `generate = { name = {…} }` for blocks. */
function blocksIn({ outline, scope }: Config, type: string): { label: string; value: Value; start: number }[] {
  const written = blocksOf(outline.body, type).map(({ labels, body, start }) => ({
    label: labels[0] ?? "",
    value: bodyValue(scope, body),
    start,
  }));
  const value = valueIn(scope, outline.body, type) ?? object([]);
  const start = attributeOf(outline.body, type)?.start ?? 0;
  if (!is(value, "object") || value.entries.size === 0) return written;
  if (type !== "generate") return [...written, { label: "", value, start }];
  return [...written, ...[...value.entries].map(([label, inner]) => ({ label, value: inner, start }))];
}
