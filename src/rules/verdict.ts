import type { Block } from "../hcl/ast.ts";
import { isOpen, type Page, unfold } from "../hcl/insert.ts";
import { printComment } from "../hcl/print.ts";
import type { Splice } from "../hcl/splice.ts";
import type { Resource } from "./resource.ts";
import type { Rule } from "./rule.ts";

/** One thing that a resource lacks. `subject` says what, as a sentence. */
export type Verdict =
  /** The splices may be only a first step, such as giving a block its own lines. */
  | { kind: "fixable"; subject: string; splices: Splice[] }
  | { kind: "unfixable"; subject: string; reason: string }
  /** The rule leaves it alone on purpose. */
  | { kind: "skipped"; subject: string; reason: string };

/** An edit inside `block`, which is unfolded first if it is written on one line. */
export function editInside(page: Page, block: Block, subject: string, edit: () => Splice[]): Verdict {
  const splices = isOpen(page, block) ? edit() : unfold(page, block);
  if (splices) return { kind: "fixable", subject, splices };
  return {
    kind: "unfixable",
    subject,
    reason: `the ${block.type} block starts and ends on the lines of its attribute`,
  };
}

/** The rule's marker, unless the resource has it already. */
export function markerFor(rule: Rule, { source, block }: Resource): string[] {
  const lines = printComment(rule.comment);
  const written = source.file.text.slice(block.start, block.end).split("\n");
  return lines.every((line) => written.some((other) => other.trimEnd().endsWith(line))) ? [] : lines;
}
