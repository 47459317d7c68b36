/** `fix --keep`: finds live changes, drafts edits for them, and keeps those that a plan bears out. */
import { count, shorten, some } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { redactFinding } from "../../drift/finding.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import type { StackRecord } from "../../ledger/records.ts";
import {
  type Candidate,
  candidatesIn,
  changesOf,
  type Edit,
  ignoredValueMovedBy,
  type Refused,
  type StackChange,
} from "../../rules/keep/candidates.ts";
import { type Place, Refusal } from "../../rules/keep/source/origin.ts";
import { flawsInKeeping } from "../../rules/keep/verdict.ts";
import type { FileChange } from "../../rules/patch.ts";
import type { Observation } from "../../rules/proof/observation.ts";
import { outputsMoved } from "../../rules/proof/side-effects.ts";
import { type ProofOptions, Prover } from "./prover.ts";

/** Each further stack that reads an edited file costs two plans. */
const MOST_BYSTANDERS = 10;
const LONGEST_REASON = 600;

/** A live change that the edits write down. Its values are masked as a finding's are. */
export type Kept = { stack: string } & Place &
  Pick<Finding, "address" | "path" | "cause" | "actor" | "object" | "field" | "wanted" | "found">;

export interface NotKept extends Place {
  stack: string;
  address: string;
  path: string;
  reason: string;
}

/** What `fix --keep` would do. The files are as they were. */
export interface Keeping {
  changes: FileChange[];
  kept: Kept[];
  unresolved: NotKept[];
  /** The stacks that could not be planned. */
  failed: { stack: string; reason: string }[];
  /** Other stacks that read an edited file. Their plans are the same with the edits, but they will be run again. */
  alsoRead: string[];
  /** A commit message for the changes. Empty if there are none. */
  message: string;
}

interface Choice {
  changes: StackChange[];
  edit: Edit;
}

interface Bench {
  checkout: Checkout;
  prover: Prover;
  /** The stacks that were asked about, as they are. */
  observed: Map<string, Observation>;
}

/** Whether the ledger knows of something in a stack that may be a live change. */
export function mayHaveLiveChanges({ drift, lastAttempt }: StackRecord): boolean {
  const isHeld = lastAttempt?.hold?.objections.some(({ guard }) => guard === "revert" || guard === "conflict");
  return isHeld === true || (drift?.findings.length ?? 0) > 0;
}

/** With `only`, other live changes are kept only where one edit writes them down too. */
export async function keepLiveChanges(
  checkout: Checkout,
  stacks: Stack[],
  { only = () => true, ...options }: ProofOptions & { only?: ((change: StackChange) => boolean) | undefined },
): Promise<Keeping> {
  const { tree, fleet } = checkout;
  const prover = new Prover(checkout, options);
  const looked = await prover.asTheyAre(stacks, () => ({ live: true }));
  const failed = [...looked].flatMap(([stack, reason]) => (typeof reason === "string" ? [{ stack, reason }] : []));
  const planned = stacks.flatMap((stack) => {
    const observation = looked.get(stack.path);
    return typeof observation === "object" ? [[stack, observation] as const] : [];
  });
  const bench = { checkout, prover, observed: new Map(planned.map(([{ path }, one]) => [path, one])) };

  const all = candidatesIn(tree, fleet, new Map(planned));
  const candidates = all.candidates.filter(({ changes }) => changes.some(only));
  const refused = all.refused.filter(only);
  const chosen: Choice[] = [];
  refused.push(...(await choose(bench, chosen, candidates)));

  const changes = changesOf(
    tree,
    chosen.map(({ edit }) => edit),
  ) as FileChange[];
  const kept = chosen.flatMap(({ changes: own, edit }) => own.map((one) => keptOf(bench, one, edit.at)));
  const moved = changes.length > 0 ? prover.movedBy(changes) : [];
  return {
    changes,
    kept,
    unresolved: refused.map((one) => notKeptOf(bench, one)),
    failed,
    alsoRead: moved.map(({ path }) => path).filter((path) => !kept.some(({ stack }) => stack === path)),
    message: commitMessage(kept),
  };
}

/** Adds to `chosen` all that can be proved beside it. One plan proves many edits, so they are halved only if it fails. */
async function choose(bench: Bench, chosen: Choice[], candidates: Candidate[]): Promise<Refused[]> {
  const [only, ...others] = candidates;
  if (only === undefined) return [];
  if (others.length === 0) {
    const flaws: { at: Place; reason: string }[] = [];
    for (const edit of only.edits) {
      const flaw = await flawOf(bench, [...chosen, { changes: only.changes, edit }]);
      if (flaw === undefined) {
        chosen.push({ changes: only.changes, edit });
        return [];
      }
      flaws.push({ at: edit.at, reason: `an edit here ${flaw}` });
    }
    return flaws.slice(0, 1).flatMap((flaw) => only.changes.map((one) => ({ ...one, ...flaw })));
  }
  const all = candidates.map(({ changes, edits }) => ({ changes, edit: edits[0] as Edit }));
  if ((await flawOf(bench, [...chosen, ...all])) === undefined) {
    chosen.push(...all);
    return [];
  }
  const half = candidates.length >> 1;
  const first = await choose(bench, chosen, candidates.slice(0, half));
  return [...first, ...(await choose(bench, chosen, candidates.slice(half)))];
}

/** What is wrong with these edits together, if anything is. */
async function flawOf({ checkout, prover, observed }: Bench, choices: Choice[]): Promise<string | undefined> {
  const { tree, fleet } = checkout;
  const edits = choices.map(({ edit }) => edit);
  const changes = changesOf(tree, edits);
  if (changes instanceof Refusal) return `does not go with the others: ${changes.message}`;
  const kept = choices.flatMap((choice) => choice.changes);
  const keptIn = (path: string): StackChange["change"][] =>
    kept.flatMap(({ stack, change }) => (stack === path ? [change] : []));

  const moved = prover.movedBy(changes);
  const untouched = kept.find(({ stack }) => !moved.some(({ path }) => path === stack));
  if (untouched) return `is to a file that is no input of ${untouched.stack}`;
  const bystanders = fleet.stacks.filter(({ path }) => !observed.has(path) && moved.some((one) => one.path === path));
  if (bystanders.length > MOST_BYSTANDERS) {
    return `is shared with ${count(bystanders.length, "other stack")}: ${some(bystanders.map(({ path }) => path))}`;
  }
  const before = new Map([...observed, ...(await prover.asTheyAre(bystanders))]);
  const after = await prover.withChanges(changes, moved, ({ path }) => {
    const addresses = (type: string): string[] => keptIn(path).flatMap((one) => (one.type === type ? one.address : []));
    return { charts: addresses("helm_release"), applies: addresses("kubernetes_manifest") };
  });

  for (const [path, now] of after) {
    const earlier = before.get(path);
    if (typeof earlier !== "object") return `is read by ${path} too, which cannot be planned: ${earlier}`;
    if (typeof now === "string") return whyPlanFails(path, now);
    const [flaw] = flawsInKeeping(earlier, now, keptIn(path));
    if (flaw) return choices.at(-1)?.changes[0]?.stack === path ? flaw.reason : `${flaw.reason} in ${path}`;
    const planned = fleet.stacks.find((stack) => stack.path === path);
    const ignored = planned && ignoredValueMovedBy(checkout, planned, edits, [earlier, now]);
    if (ignored) return `would also change ${ignored} in ${path}, which ignore_changes hides until it is replaced`;
    for (const output of outputsMoved(earlier, now)) {
      const reader = fleet.stacks.find((stack) => consumes(stack, path, output));
      if (reader) return `would also change the output ${output}, which ${reader.path} reads`;
    }
  }
  return undefined;
}

function whyPlanFails(stack: string, error: string): string {
  // Some providers report a deleted object as one whose arguments are empty.
  return error.includes("Missing required argument")
    ? `would take out an argument that the provider requires. If the object was deleted, take its block out by hand: ${error}`
    : `makes the plan of ${stack} fail: ${error}`;
}

function consumes({ dependencies }: Stack, upstream: string, output: string): boolean {
  return dependencies.some(
    ({ path, consumes: read }) => path === upstream && (read === "all" || read.includes(output)),
  );
}

function keptOf({ observed }: Bench, { stack, change }: StackChange, at: Place): Kept {
  const { secrets } = observed.get(stack) as Observation;
  const { address, path, cause, actor, object, field, wanted, found } = redactFinding(change, secrets, "");
  return { stack, address, path, ...at, cause, actor, object, field, wanted, found };
}

function notKeptOf({ observed }: Bench, { stack, change: { address, path }, at, reason }: Refused): NotKept {
  const { secrets } = observed.get(stack) as Observation;
  return { stack, address, path, ...at, reason: shorten(secrets.mask(reason), LONGEST_REASON) };
}

/** `spec[0].replicas of kubernetes_deployment_v1.web is 0 (set by kubectl)`. */
export function describeKept({ address, path, found, actor }: Kept): string {
  if (path === "") return `${address} is gone`;
  const value = found === undefined ? "was removed" : `is ${shorten(found, 80)}`;
  return `${path} of ${address} ${value}${actor ? ` (set by ${actor})` : ""}`;
}

function commitMessage(kept: Kept[]): string {
  if (kept.length === 0) return "";
  const stacks = [...new Set(kept.map(({ stack }) => stack))];
  const lines = kept.map((one) => `- ${stacks.length > 1 ? `${one.stack}: ` : ""}${describeKept(one)}`);
  const where = stacks.length === 1 ? stacks[0] : count(stacks.length, "stack");
  return `Keep ${count(kept.length, "live change")} in ${where}\n\n${lines.join("\n")}\n`;
}
