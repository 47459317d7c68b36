/** Writes the arguments that make a `helm_release` deploy what git has: a checksum of its chart, or `reset_values`. */
import type { Fleet } from "../../fleet/stack.ts";
import type { Tree } from "../../git/tree.ts";
import type { Block, Expression } from "../../hcl/ast.ts";
import { appendToBlock, isOpen, pageOf } from "../../hcl/insert.ts";
import { indentAt } from "../../hcl/layout.ts";
import { positionOf } from "../../hcl/position.ts";
import { printString } from "../../hcl/print.ts";
import { applySplices, type Splice } from "../../hcl/splice.ts";
import { attributeOf } from "../../hcl/walk.ts";
import type { ArgumentFix } from "../../ledger/hold-fixes.ts";
import type { LastAttempt } from "../../ledger/records.ts";
import type { Violation } from "../check.ts";
import type { FileChange } from "../patch.ts";
import { type SourceFile, sourceFilesOf } from "../sources.ts";
import type { Edits } from "./edit.ts";
import { type Declaration, rootModuleOf } from "./root-module.ts";

type Checksum = Extract<ArgumentFix, { name: "description" }>;
type Refusal = { stack: string; address: string; reason: string };

/** One block can be held in many instances and stacks. */
interface Wanted extends Declaration {
  fix: ArgumentFix;
  askedBy: { stack: string; address: string; isStillHeld: boolean }[];
}

const COMMENTS = {
  description: "# A checksum of the chart, so that an edit of its files shows in the plan.",
  reset_values: "# Given no values, Helm would otherwise keep the earlier ones.",
};

export function argumentsOf({ hold }: LastAttempt): ArgumentFix[] {
  return hold?.objections.flatMap(({ argument }) => argument ?? []) ?? [];
}

/** `taken` are the files that other edits change. */
export function editReleases(
  tree: Tree,
  fleet: Fleet,
  attempts: ReadonlyMap<string, LastAttempt>,
  taken: readonly FileChange[],
): Edits & { unresolved: Refusal[] } {
  const { wanted, unresolved } = wantedBy(tree, fleet, attempts);
  const splices = new Map<SourceFile, Splice[]>();
  const fixed: Violation[] = [];
  for (const one of wanted) {
    const { source, block, fix, askedBy } = one;
    const isTaken = taken.some(({ path }) => path === source.path);
    const edit = isTaken ? `${source.path} has another edit: run this again` : (whyReadOnly(one) ?? spliceFor(one));
    if (typeof edit === "string") {
      for (const { stack, address } of askedBy) unresolved.push({ stack, address, reason: edit });
    } else if (edit.length > 0) {
      splices.set(source, [...(splices.get(source) ?? []), ...edit]);
      const [rule, message] =
        fix.name === "description"
          ? ["checksum", "it has no checksum of its chart"]
          : [fix.name, `it does not set ${fix.name}`];
      const { line } = positionOf(source.file, block.start);
      fixed.push({ rule, file: source.path, line, address: block.labels.join("."), message, fixable: true });
    }
  }
  const changes = [...splices].map(([{ path, file }, edits]) => {
    const after = applySplices(file.text, edits);
    if (after === undefined) throw new Error(`${path} would not parse with the arguments of its releases`);
    return { path, before: file.text, after };
  });
  return { changes, fixed, unresolved };
}

function wantedBy(
  tree: Tree,
  fleet: Fleet,
  attempts: ReadonlyMap<string, LastAttempt>,
): { wanted: Wanted[]; unresolved: Refusal[] } {
  const sources = sourceFilesOf(tree);
  const wanted: Wanted[] = [];
  const unresolved: Refusal[] = [];
  for (const stack of fleet.stacks) {
    const attempt = attempts.get(stack.path);
    for (const fix of attempt ? argumentsOf(attempt) : []) {
      const asker = { stack: stack.path, address: fix.address };
      const [declaration] = rootModuleOf(tree, sources, stack).declarationsOf(fix.address);
      if (!declaration) {
        unresolved.push({ ...asker, reason: `its block is not in this repository: set its ${fix.name} where it is` });
        continue;
      }
      const askedBy = [{ ...asker, isStillHeld: attempt?.fingerprint === stack.fingerprint }];
      const earlier = wanted.find((other) => other.block === declaration.block && other.fix.name === fix.name);
      if (earlier)
        Object.assign(earlier, { fix: forBoth(earlier.fix, fix), askedBy: [...earlier.askedBy, ...askedBy] });
      else wanted.push({ ...declaration, fix, askedBy });
    }
  }
  return { wanted, unresolved };
}

/** A file is left out of a shared checksum only if each chart ignores it. */
function forBoth(a: ArgumentFix, b: ArgumentFix): ArgumentFix {
  if (a.name !== "description" || b.name !== "description") return a;
  return { ...a, skip: a.skip.filter((pattern) => b.skip.includes(pattern)) };
}

function whyReadOnly({ source, block }: Wanted): string | undefined {
  if (source.file.diagnostics.length > 0) return `${source.path} does not parse`;
  const [override] = source.module.overrides(block);
  if (override) return `${override.path} overrides the resource`;
  const why = source.submodule ? `it is in the submodule ${source.submodule}` : source.readOnlyReason;
  return why && `${source.path} would have to change, but ${why}`;
}

/** Gives the reason if it cannot be done. */
function spliceFor({ source: { file }, block, fix, askedBy }: Wanted): Splice[] | string {
  const page = pageOf(file.text, block);
  const old = attributeOf(block.body, fix.name)?.value;
  const written = old ? file.text.slice(old.start, old.end) : "";
  if (fix.name === "reset_values" ? written === "true" : written.includes("filesha1(")) {
    const isStillHeld = askedBy.some((asker) => asker.isStillHeld);
    return isStillHeld
      ? `its ${fix.name} is set, and the plan does not show the change: see what it leaves out, and ignore_changes`
      : [];
  }
  const lines = fix.name === "description" ? checksumOf(fix, file.text, block, page.unit) : ["true"];
  if (!lines) return "its chart is not given by an expression on one line";
  if (!old) {
    if (!isOpen(page, block)) return "its block is on one line";
    return appendToBlock(page, block, between(`${fix.name} = `, lines, ""), [COMMENTS[fix.name]]);
  }
  // Any other expression may be null.
  if (fix.name === "description" ? !/^".*"$/.test(written) : written !== "false")
    return `its ${fix.name} comes from an expression, which has to be changed by hand`;
  const value = fix.name === "description" ? between(`join(" ", [${written}, `, lines, "])") : lines;
  return [{ start: old.start, end: old.end, text: value.join(page.newline + indentAt(file.text, old.start)) }];
}

/** File names are relative to the chart, so every checkout has the same checksum. */
function checksumOf(
  { form, inRepository, skip }: Checksum,
  text: string,
  block: Block,
  unit: string,
): string[] | undefined {
  const parts = (inRepository ? ["repository", "chart"] : ["chart"]).map((name) =>
    inTemplate(text, attributeOf(block.body, name)?.value),
  );
  if (parts.includes(undefined)) return undefined;
  const chart = parts.join("/");
  const path = /^\$\{[^{}]*\}$/.test(chart) ? chart.slice(2, -1) : `"${chart}"`;
  if (form === "archive") return [`try(filesha1(${path}), "")`];
  return [
    "sha1(jsonencode({",
    `${unit}for name in fileset(${path}, "**") : name => filesha1("${chart}/\${name}")`,
    `${unit}if !can(regex(${printString(skip.join("|"))}, name))`,
    "}))",
  ];
}

/** An expression as it is written inside a quoted string. */
function inTemplate(text: string, expression: Expression | undefined): string | undefined {
  const written = expression && text.slice(expression.start, expression.end);
  if (!written || written.includes("\n")) return undefined;
  const isQuoted = (expression.kind === "template" || expression.kind === "literal") && written.startsWith('"');
  return isQuoted ? written.slice(1, -1) : `\${${written}}`;
}

function between(opener: string, lines: string[], closer: string): string[] {
  return (opener + lines.join("\n") + closer).split("\n");
}
