import { count } from "../../base/words.ts";
import type { Tree } from "../../git/tree.ts";
import { formatDiagnostic } from "../../hcl/position.ts";
import type { CheckResult, Violation } from "../../rules/check.ts";
import type { FixPlan } from "../../rules/fix.ts";
import { color, printable } from "./style.ts";

/** A fix plan, with the extra text that each form of `fix` adds to the report. */
export interface Fix {
  tree: Tree;
  plan: FixPlan;
  json?: object;
  /** Paragraphs to print before (`preface`) and after (`advice`) the list of edits. */
  preface?: string[];
  advice?: string[];
  /** The message to print when there is nothing else to report. */
  idle: string;
  /** Whether the preface lists the edits, so that they need not be counted by rule. */
  listsEdits?: boolean;
  needsPerson?: boolean;
  /** Whether part of the work could not be done at all. */
  failed?: boolean;
  /** Runs once the changes are on disk. */
  afterWrite?(): Promise<void>;
}

/** `plan` suggests the same fixes as `sync`, but they work from the ledger. */
export const UNRECORDED_HOLDS =
  "For a hold that only holdfast plan has shown, run holdfast sync first, which records it.";

export const NO_RULES = "holdfast.yaml has no rules. Add some under rules:, or run holdfast fix --from-drift.";

export function exitOf({ violations, errors }: CheckResult): number {
  if (errors.length > 0) return 1;
  return violations.length > 0 ? 2 : 0;
}

/** Each line starts with `file:line`, which editors and CI logs make a link of. */
export function checkLines({ violations, skipped, errors }: CheckResult): string[] {
  const entry = ({ file, line, rule, address }: Violation, text: string): string =>
    `${printable(file)}:${line}: ${color.bold(rule)}: ${printable(`${address}: ${text}`)}`;
  return [
    ...skipped.map((one) => color.dim(entry(one, `skipped, ${one.reason}`))),
    ...violations.flatMap((one) => [
      entry(one, one.message),
      ...(one.reason ? [`    ${color.yellow("needs a person")}: ${printable(one.reason)}`] : []),
    ]),
    ...errors.map((error) => color.red(printable(formatDiagnostic(error)))),
  ];
}

/** `3 resources in 2 files`. */
export function extentOf(violations: readonly Violation[]): string {
  const resources = new Set(violations.map(({ file, address }) => `${file}\0${address}`));
  const files = new Set(violations.map(({ file }) => file));
  return `${count(resources.size, "resource")} in ${count(files.size, "file")}`;
}

/** What is still wrong, or skipped, and what to do about it. */
export function summaryLines({ violations, skipped, errors }: CheckResult): string[] {
  const fixable = violations.filter((violation) => violation.fixable).length;
  const byHand = violations.length - fixable;
  return [
    fixable > 0 && `${count(fixable, "violation")} that holdfast fix would settle.`,
    byHand > 0 && `${count(byHand, "violation")} to edit by hand, or to excuse with: # holdfast:ignore RULE reason`,
    skipped.length > 0 && `${skipped.length} skipped.`,
    errors.length > 0 && `${count(errors.length, "file")} could not be checked.`,
  ].filter((line) => line !== false);
}
