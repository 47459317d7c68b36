/** Plans the edits that settle the fleet's holds. Nothing is written. */
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Fleet, Stack } from "../../fleet/stack.ts";
import type { Tree } from "../../git/tree.ts";
import type { Diagnostic } from "../../hcl/ast.ts";
import type { HoldFix } from "../../ledger/hold-fixes.ts";
import type { LastAttempt } from "../../ledger/records.ts";
import type { FixPlan } from "../fix.ts";
import { type SourceFile, sourceFilesOf } from "../sources.ts";
import { instanceAddress } from "./address.ts";
import { decide, type Facts, whyRefused } from "./decide.ts";
import { type Edits, editFiles, movesFileOf } from "./edit.ts";
import { editReleases } from "./release-arguments.ts";
import { readersByDirectory, rootModuleOf } from "./root-module.ts";
import { type Statement, statementsIn, subjectOf } from "./statements.ts";

export interface Evidence {
  /** By stack, the last attempts that still speak of the present files. */
  attempts: ReadonlyMap<string, LastAttempt>;
  /** By stack, the instance addresses in its inventory. */
  managed: ReadonlyMap<string, readonly string[]>;
}

export interface Unresolved {
  stack: string;
  address: string;
  reason: string;
}

export interface HoldsPlan extends FixPlan {
  unresolved: Unresolved[];
}

/** A stack, with all that is needed to edit it. */
interface Target {
  stack: Stack;
  files: SourceFile[];
  facts: Omit<Facts, "wanted">;
  /** Why a file of this name must not be edited for this stack. */
  whyReadOnly(path: string): string | undefined;
  /** The other deployments of its directory, which get every block that it gets. */
  siblings: string[];
}

type Outcome = Edits | { refused: { wanted: Statement; reason: string }[] };

export function fixesOf(attempt: LastAttempt): HoldFix[] {
  return [...(attempt.hold?.fixes ?? []), ...(attempt.fixes ?? [])];
}

/**
 * A hold gets all of its blocks or none, since half of them can do harm: an `import` without its `removed` leaves the old
 * address to destroy the object. So each round drops the holds that name a refused block, until none is refused.
 */
export function planFromHolds(tree: Tree, fleet: Fleet, evidence: Evidence): HoldsPlan {
  const targetOf = targetsIn(tree, fleet, evidence);
  const holds = new Map([...evidence.attempts].map(([path, attempt]) => [path, fixesOf(attempt).map(respelled)]));
  const unresolved: Unresolved[] = [];
  const errors = new Map<string, Diagnostic>();
  for (;;) {
    const edits: Edits[] = [];
    const refused: HoldFix[] = [];
    const wantedBy = wantedByStack(holds);
    const outcomes = new Map<string, Outcome>();
    const outcomeOf = (path: string): Outcome => {
      const [target, wanted] = [targetOf(path), wantedBy.get(path) ?? []];
      const outcome =
        outcomes.get(path) ?? (target ? settle(target, wanted) : refuseAll(wanted, "there is no such stack any more"));
      outcomes.set(path, outcome);
      return outcome;
    };
    const edited = new Set<string | undefined>();
    for (const [path, wanted] of wantedBy) {
      const target = targetOf(path);
      const outcome = unlessSiblingsDiffer(outcomeOf(path), wanted, target?.siblings ?? [], outcomeOf);
      if (!("refused" in outcome) && outcome.changes.length > 0 && !edited.has(target?.stack.directory)) {
        edits.push(outcome);
        edited.add(target?.stack.directory);
      }
      for (const { wanted: one, reason } of "refused" in outcome ? outcome.refused : []) {
        refused.push({ stack: path, ...one });
        unresolved.push({ stack: path, address: subjectOf(one), reason });
      }
      for (const { path: file, file: parsed } of wanted.length > 0 ? (target?.files ?? []) : []) {
        for (const diagnostic of parsed.diagnostics) errors.set(file, { ...diagnostic, file });
      }
    }
    if (refused.length === 0) {
      const taken = edits.flatMap(({ changes }) => changes);
      const releases = editReleases(tree, fleet, evidence.attempts, taken);
      return toPlan([...edits, releases], [...errors.values()], [...unresolved, ...releases.unresolved]);
    }
    dropHolds(holds, refused);
  }
}

function settle({ stack, files, facts: known, whyReadOnly }: Target, wanted: Statement[]): Outcome {
  const facts = { ...known, wanted };
  const refused = wanted.flatMap((one) => {
    const isValid = addressesOf(one).every((address) => instanceAddress(address) !== undefined);
    const reason = isValid ? whyRefused(one, facts) : "this is not the address of a resource";
    return reason === undefined ? [] : [{ wanted: one, reason }];
  });
  if (refused.length > 0) return { refused };
  const broken = files.find(({ file }) => file.diagnostics.length > 0);
  if (broken) return refuseAll(wanted, `${broken.path} does not parse`);

  const decision = decide(facts);
  const path = movesFileOf(stack);
  const touched = [
    ...decision.takeOut.map(({ written }) => written.source.path),
    ...(decision.add.length > 0 ? [path] : []),
  ];
  for (const name of touched) {
    const why = whyReadOnly(name);
    if (why !== undefined) return refuseAll(wanted, `${name} would have to change, but ${why}`);
  }
  const edits = editFiles(path, files, decision);
  return typeof edits === "string" ? refuseAll(wanted, edits) : edits;
}

/** Deployments share their code, so it is edited only where each of them calls for the same edit. */
function unlessSiblingsDiffer(
  own: Outcome,
  wanted: Statement[],
  siblings: string[],
  outcomeOf: (path: string) => Outcome,
): Outcome {
  if ("refused" in own || own.changes.length === 0) return own;
  // A `moved` block is right for every state that the code has, but an import's id belongs to one.
  const onlyMoves = own.fixed.every(({ rule }) => rule === "moved");
  const other = siblings.find((path) => {
    const theirs = outcomeOf(path);
    if ("refused" in theirs) return true;
    return theirs.changes.length === 0 ? !onlyMoves : !isDeepStrictEqual(theirs.changes, own.changes);
  });
  if (other === undefined) return own;
  return refuseAll(wanted, `${other} has the same code, and no hold of its own asks for the same blocks`);
}

function refuseAll(wanted: Statement[], reason: string): Outcome {
  return { refused: wanted.map((one) => ({ wanted: one, reason })) };
}

function targetsIn(tree: Tree, fleet: Fleet, { attempts, managed }: Evidence): (path: string) => Target | undefined {
  const sources = sourceFilesOf(tree);
  const readers = readersByDirectory(fleet.stacks);
  const stacks = new Map(fleet.stacks.map((stack) => [stack.path, stack]));
  return (path) => {
    const stack = stacks.get(path);
    if (!stack) return undefined;
    const { files, declares } = rootModuleOf(tree, sources, stack);
    const attempt = attempts.get(path);
    const facts: Target["facts"] = {
      declares,
      written: statementsIn(files),
      managed: new Set(managed.get(path)?.flatMap((address) => instanceAddress(address) ?? [])),
      failure: attempt?.state === "failed" ? attempt.reasons.join("\n") : undefined,
      isOurs: ({ source }) => source.path === movesFileOf(stack),
    };
    const siblings = fleet.stacks.flatMap((one) =>
      one.directory === stack.directory && one !== stack ? one.path : [],
    );
    const whyReadOnly = (name: string): string | undefined => {
      const source = files.find((one) => one.path === name);
      const other = [...(readers.get(stack.directory) ?? [])].find(
        (reader) => reader !== path && !siblings.includes(reader),
      );
      if (other !== undefined) return `${other} loads that directory too`;
      if (posix.dirname(name) !== stack.directory || (source?.names.length ?? 0) > 1) return "the file is shared";
      if (!source && tree.entry(name)) return "it is a link, or git ignores it";
      if (tree.entry(stack.directory)?.status === "ignored") return "git ignores that directory";
      const submodule = files.find((one) => posix.dirname(one.path) === stack.directory)?.submodule;
      return submodule ? `it is in the submodule ${submodule}` : source?.readOnlyReason;
    };
    return { stack, files, facts, whyReadOnly, siblings };
  };
}

/** Each block once, however many holds name it. A stack that asks for nothing may still have outdated blocks. */
function wantedByStack(holds: ReadonlyMap<string, HoldFix[]>): Map<string, Statement[]> {
  const wanted = new Map([...holds.keys()].map((path): [string, Statement[]] => [path, []]));
  const distinct = new Map([...holds.values()].flat().map((fix) => [keyOf(fix), fix]));
  for (const { stack, ...statement } of distinct.values()) {
    if (!wanted.get(stack)?.push(statement)) wanted.set(stack, [statement]);
  }
  return wanted;
}

/** Drops the holds that name one of these blocks, and then those that share a block with a dropped hold. */
function dropHolds(holds: Map<string, HoldFix[]>, blocks: HoldFix[]): void {
  const keys = new Set(blocks.map(keyOf));
  const dropped = [...holds].filter(([, fixes]) => fixes.some((fix) => keys.has(keyOf(fix))));
  for (const [path] of dropped) holds.delete(path);
  if (dropped.length > 0)
    dropHolds(
      holds,
      dropped.flatMap(([, fixes]) => fixes),
    );
}

function addressesOf(statement: Statement): string[] {
  return statement.block === "moved" ? [statement.from, statement.to] : [subjectOf(statement)];
}

function keyOf(fix: HoldFix): string {
  return JSON.stringify([fix.stack, fix.block, ...addressesOf(fix), fix.block === "import" && fix.id]);
}

function respelled(fix: HoldFix): HoldFix {
  const spell = (address: string): string => instanceAddress(address) ?? address;
  if (fix.block === "moved") return { ...fix, from: spell(fix.from), to: spell(fix.to) };
  return fix.block === "removed" ? { ...fix, from: spell(fix.from) } : { ...fix, to: spell(fix.to) };
}

function toPlan(edits: Edits[], errors: Diagnostic[], unresolved: Unresolved[]): HoldsPlan {
  const fixed = edits.flatMap((one) => one.fixed);
  return {
    changes: edits.flatMap((one) => one.changes),
    fixed,
    before: { violations: fixed, skipped: [], errors },
    after: { violations: [], skipped: [], errors },
    unresolved,
  };
}
