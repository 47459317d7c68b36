/** Reads and writes what the ledger knows of the values that a stack was last applied with. */
import { settled, withAttempt } from "../../drift/live/baseline.ts";
import { Hasher } from "../../drift/live/hasher.ts";
import type { LastApply } from "../../drift/live/live-changes.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import { lineageOf } from "../../guard/state-identity.ts";
import type { Baseline } from "../../ledger/baseline.ts";
import type { Run } from "../context.ts";
import { settledInPart } from "../rounds/partial-plan.ts";

interface Loaded extends Pick<LastApply, "baseline" | "hasher"> {
  /** The plan whose attempt it has. */
  attempt?: Plan;
}

/** Only the run that has a stack's claim writes its baseline, so a run reads it once. */
const loaded = new WeakMap<Run, Loaded>();

export async function lastApplyOf(run: Run, state: State): Promise<LastApply> {
  const { baseline, hasher } = await load(run, state);
  return { baseline, hasher, at: run.record.applied?.at, stateUntouched: isUntouched(run, state) };
}

/** Written before the apply, so that what a failed or killed one has done is not taken for a live change. */
export async function recordAttempt(run: Run, plan: Plan, state: State | undefined): Promise<void> {
  if (!state?.lineage) return;
  const { baseline, hasher } = await load(run, state);
  await store(run, { baseline: withAttempt(baseline, plan, hasher), hasher, attempt: plan });
}

/** With no `plan`, the apply was a dead run's, which had recorded its attempt. */
export async function recordBaseline(run: Run, state: State, plan?: Plan): Promise<void> {
  const { baseline, hasher, attempt } = await load(run, state);
  const attempted = plan && attempt !== plan ? withAttempt(baseline, plan, hasher) : baseline;
  const isWhole = plan !== undefined && !plan.leftOut && !run.request.targets;
  const now = settled(attempted, state, hasher, isWhole);
  await store(run, { baseline: settledInPart({ before: baseline, settled: now }, plan ?? {}, hasher), hasher });
}

async function load(run: Run, state: State): Promise<Loaded> {
  const lineage = lineageOf(state);
  const known = loaded.get(run);
  if (known && known.baseline.lineage === lineage) return known;
  const stored = await storedBaseline(run, lineage);
  // Another ledger's sync has applied a commit that is reverted now. What that left is no live change, and the state knows it.
  const outdated = run.record.applied?.changedBack && !isUntouched(run, state);
  const baseline = stored && !outdated ? stored : { lineage, applied: {}, declared: stored?.declared };
  const fresh = { baseline, hasher: new Hasher(state.lineage ?? "", baseline) };
  loaded.set(run, fresh);
  return fresh;
}

function isUntouched({ record: { applied } }: Run, { serial }: State): boolean {
  return applied?.serial !== undefined && applied.serial === serial;
}

/** A stack that was renamed with its state has the baseline of its old self. */
async function storedBaseline(run: Run, lineage: string | undefined): Promise<Baseline | undefined> {
  const { request, record, ledger } = run;
  for (const path of lineage ? [request.stack.path, ...(record.applied ? [] : request.removed)] : []) {
    const baseline = await ledger.baseline(path);
    if (baseline.lineage === lineage) return baseline;
  }
  return undefined;
}

async function store(run: Run, now: Loaded): Promise<void> {
  await run.ledger.putBaseline(run.request.stack.path, now.baseline);
  loaded.set(run, now);
}
