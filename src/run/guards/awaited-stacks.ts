/** A delete waits for a stack that may be about to take the object, where only that stack's run can tell. All of it is pure. */
import { waveOf } from "../../fleet/settings/rollout.ts";
import type { Fleet, Stack } from "../../fleet/stack.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { LastAttempt, StackRecord } from "../../ledger/records.ts";
import { timeOf } from "../run-id.ts";

/** Gives a test of whether another stack can run while `path` is held. */
export function runsWithout(path: string, { stacks, settings }: Fleet): (other: Stack, record: StackRecord) => boolean {
  const { waves } = settings.rollout;
  const behind = new Set([path]);
  for (const stack of stacks) if (stack.dependencies.some((one) => behind.has(one.path))) behind.add(stack.path);
  return (other, { paused, lastAttempt }) =>
    !behind.has(other.path) &&
    waveOf(waves, other.path) <= waveOf(waves, path) &&
    other.settings.apply !== "manual" &&
    other.error === undefined &&
    !paused &&
    // Two stacks that both delete would wait for each other.
    !(lastAttempt?.fingerprint === other.fingerprint && onlyWaits(lastAttempt));
}

/** Whether a stack that a hold waits for has converged since, or has turned out to be waiting itself. */
export function waitIsOver({ hold, run }: LastAttempt, records: Records): boolean {
  const parties = hold?.objections.flatMap(({ party, awaitsParty }) => (awaitsParty && party) || []) ?? [];
  return parties.some((party) => {
    const { applied, lastAttempt } = records.get(party) ?? {};
    const ended = lastAttempt && onlyWaits(lastAttempt) ? lastAttempt : applied;
    return Date.parse(ended?.at ?? "") > timeOf(run);
  });
}

function onlyWaits({ hold }: LastAttempt): boolean {
  return hold?.objections.every(({ awaitsParty }) => awaitsParty) === true;
}
