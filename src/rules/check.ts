import type { RuleSettings } from "../fleet/settings/rules.ts";
import type { Tree } from "../git/tree.ts";
import type { Diagnostic } from "../hcl/ast.ts";
import { positionOf } from "../hcl/position.ts";
import { evaluateRules } from "./evaluate.ts";
import { addressOf, type Resource, resourcesOf } from "./resource.ts";
import { compileRule, type Rule } from "./rule.ts";
import { type SourceFile, sourceFilesOf } from "./sources.ts";
import type { Verdict } from "./verdict.ts";

/** A resource that a rule finds something missing from. */
export interface Violation {
  rule: string;
  file: string;
  line: number;
  address: string;
  message: string;
  /** Whether `fix` can correct all of it. */
  fixable: boolean;
  /** Why it is not fixable, or why the resource is skipped. */
  reason?: string;
}

export interface CheckResult {
  violations: Violation[];
  /** What a rule leaves alone on purpose: a field that the resource declares, or a resource that opts out. */
  skipped: Violation[];
  /** Files that cannot be read or do not parse, and so could not be checked. */
  errors: Diagnostic[];
}

/** Equal for the same violation in two versions of a file, wherever its lines have moved. */
export function violationKey({ rule, file, address }: Pick<Violation, "rule" | "file" | "address">): string {
  return JSON.stringify([rule, file, address]);
}

/** Checks every tracked configuration file of a tree. */
export function checkTree(tree: Tree, rules: readonly RuleSettings[]): CheckResult {
  if (rules.length === 0) return check([], []);
  const sources = sourceFilesOf(tree);
  return check(sources.each(sources.tracked), rules.map(compileRule));
}

export function check(sources: Iterable<SourceFile>, rules: readonly Rule[]): CheckResult {
  const result: CheckResult = { violations: [], skipped: [], errors: [] };
  for (const source of sources) {
    const relevant = rules.filter((rule) => rule.matchesFile(source.names));
    if (relevant.length === 0) continue;
    result.errors.push(...source.file.diagnostics.map((diagnostic) => ({ ...diagnostic, file: source.path })));
    for (const resource of resourcesOf(source)) {
      for (const { rule, verdicts } of evaluateRules(relevant, resource)) {
        const skipped = verdicts.filter((verdict) => verdict.kind === "skipped");
        const broken = verdicts.filter((verdict) => verdict.kind !== "skipped");
        if (skipped.length > 0) result.skipped.push(summarize(rule, resource, skipped));
        if (broken.length > 0) result.violations.push(summarize(rule, resource, broken));
      }
    }
  }
  return result;
}

function summarize(rule: Rule, resource: Resource, verdicts: readonly Verdict[]): Violation {
  const reasons = new Set(verdicts.flatMap((verdict) => (verdict.kind === "fixable" ? [] : [verdict.reason])));
  return {
    rule: rule.id,
    file: resource.source.path,
    line: positionOf(resource.source.file, resource.block.start).line,
    address: addressOf(resource),
    message: verdicts.map((verdict) => verdict.subject).join("; "),
    fixable: reasons.size === 0,
    ...(reasons.size > 0 && { reason: [...reasons].join("; ") }),
  };
}
