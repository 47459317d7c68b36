import { z } from "zod";
import { parsePath } from "../../hcl/attribute-path.ts";
import { strings } from "./strings.ts";

const PRESET_NAMES = [
  "kyverno-ndots",
  "goldilocks",
  "keel",
  "external-secrets",
  "reloader",
  "rollout-restart",
  "volume-autoresizer",
  "autoscaled-replicas",
  "metallb",
] as const;

const PATH_HELP = 'expected a path such as metadata[0].labels["tier"] or $pod.container[*].image';

function isPath(text: string): boolean {
  return parsePath(text.replace(/^\$(?=(pod|template)\b)/, "")) !== undefined;
}

function checkKeys(context: z.core.ParsePayload<Record<string, unknown>>): void {
  for (const key of Object.keys(context.value).filter((candidate) => !isPath(candidate))) {
    context.issues.push({ code: "custom", input: key, path: [key], message: PATH_HELP });
  }
}

const path = z.string().refine(isPath, PATH_HELP);
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const structure = z.union([scalar, z.array(z.unknown()), z.record(z.string(), z.unknown())]);
const globs = strings.refine((list) => list.length > 0 && !list.includes(""), "expected at least one glob, none empty");

const match = z.strictObject({
  type: globs.optional().describe("Globs over resource types. `workload` is every type that owns a pod template."),
  name: globs.optional().describe("Globs over resource names, the second label of the block."),
  files: globs.optional().describe("Globs over files or their directories. One that starts with `!` takes some out."),
  where: z
    .record(z.string(), z.union([scalar, z.array(scalar)]))
    .check(checkKeys)
    .optional()
    .describe('Paths, each with the value or one of the values that it must have. `"*"` is any value.'),
});

const rule = z
  .strictObject({
    id: z
      .string()
      .regex(/^[\p{L}\p{N}_]([\p{L}\p{N}_./-]*[\p{L}\p{N}_])?$/u, "expected letters, digits, and . _ / - between them")
      .optional()
      .describe("The rule's name in reports, `--rule` and opt-out comments. By default its preset's."),
    preset: z.enum(PRESET_NAMES).optional().describe("A ready-made rule. The keys beside it replace the preset's own."),
    match: match.optional().describe("Which resources the rule is about. All that is given must hold."),
    ignoreChanges: z
      .union([path.transform((one) => [one]), z.array(path)])
      .optional()
      .describe("Paths that `ignore_changes` must cover. `$pod` is the pod spec, `$template` the pod template."),
    set: z
      .record(z.string(), structure)
      .check(checkKeys)
      .optional()
      .describe("Paths of attributes or map keys, each with the value that it must have."),
    declared: z
      .boolean()
      .optional()
      .describe("Ignore a field even where the resource declares it, so that later edits to it are not applied."),
    comment: z.string().trim().min(1).optional().describe("A marker that `fix` writes above what it adds."),
  })
  .check(({ value, issues }) => {
    const refuse = (message: string): number => issues.push({ code: "custom", input: value, message });
    const { type, name, files, where } = value.match ?? {};
    if (value.preset === "autoscaled-replicas" && !name && !files && !where) {
      refuse("say with match.files, match.name or match.where which workloads are autoscaled");
    }
    if (value.preset !== undefined) return;
    if (value.id === undefined) refuse("a rule needs an id, or a preset");
    if (type === undefined) refuse("a rule needs match.type, or a preset");
    if (!value.ignoreChanges?.length && Object.keys(value.set ?? {}).length === 0) {
      refuse("a rule needs ignoreChanges or set, or a preset");
    }
  });

export const rulesSettings = z
  .array(rule)
  .check(({ value, issues }) => {
    const ids = value.map((entry) => entry.id ?? entry.preset);
    for (const [index, id] of ids.entries()) {
      if (id === undefined || ids.indexOf(id) === index) continue;
      issues.push({ code: "custom", input: id, path: [index], message: `another rule has the id ${id}` });
    }
  })
  .default([])
  .describe("Conventions about HCL, which `check` verifies and `fix` establishes.");

export type RuleSettings = z.output<typeof rule>;
export type PresetName = (typeof PRESET_NAMES)[number];
