/** Takes a stack through as many rounds of plan and apply as it needs. Only the last, with no targets, converges it. */

import { unlessBug } from "../../base/errors.ts";
import { count, some } from "../../base/words.ts";
import { EngineError } from "../../engine/errors.ts";
import { priorResources, withPriorResources } from "../../engine/formats/plan.ts";
import { instancesInState, type State } from "../../engine/formats/state.ts";
import { lineageOf } from "../../guard/state-identity.ts";
import { goneIn } from "../../ledger/outside-inputs.ts";
import type { RunRecord } from "../../ledger/records.ts";
import type { Run } from "../context.ts";
import type { Outcome } from "../outcome.ts";
import { clustersOf } from "../plan-site.ts";
import { summarizePlan } from "../plan-summary.ts";
import { roundId } from "../run-id.ts";
import { secrecyOf } from "../secrets/remembered.ts";
import type { Planned } from "../steps/plan.ts";
import { partApplied, type StateFacts } from "../transitions.ts";
import { awaitOperator } from "./await-operator.ts";
import { absent } from "./find-obstacles.ts";
import { missingAfterApply } from "./missing-objects.ts";
import { awaitedOf, describeWaits, likelyCause } from "./obstacles.ts";
import { flagsLeft } from "./plan-flags.ts";
import { mayBeCured } from "./plan-round.ts";

export const NEXT_ROUND = "next round";
export type RoundEnd = Outcome | typeof NEXT_ROUND;

export async function inRounds(run: Run, round: (run: Run) => Promise<RoundEnd>): Promise<Outcome> {
  try {
    for (;;) {
      const end = await round(run).catch((error: unknown) => afterEarlyRead(run, error));
      if (end !== NEXT_ROUND) return withRounds(run, end);
      // A provider that is kept running remembers which kinds the cluster serves.
      await run.engine.close();
    }
  } catch (error) {
    if (error instanceof EngineError) error.reasons.push(...goneIn(run.record.applied?.outside), ...earlierRounds(run));
    throw error;
  }
}

/** Ends the apply of a part: a round goes into the history, and a person's `--target` leaves the stack pending. */
export async function finishPart(run: Run, planned: Planned, state: State): Promise<RoundEnd> {
  const { summary, saved, options } = planned;
  const { approvedBy } = run.journal?.entry ?? {};
  await recordPart(run, planned.state, state);
  const outcome = saved.changes ? "applied" : "unchanged";
  if (!options.round) {
    const reason = `only ${some(run.request.flags?.target ?? [])} has been applied, and not the whole stack`;
    return { outcome, reasons: [reason], plan: summary, approvedBy, targeted: true };
  }
  for (const address of options.round.targets) run.rounds.tried.add(address);
  return recordRound(run, { outcome, plan: summary });
}

/** Says which round a run has got to, and what must wait for the plan that is shown. */
export function withRounds(run: Run, ended: Outcome): Outcome {
  const { applied } = run.rounds;
  const { waits } = ended.plan ?? {};
  const notes = waits
    ? [`this plan is round ${applied + 1}, and another follows its apply`, ...waits]
    : earlierRounds(run);
  const outcome = applied > 0 && ended.outcome === "unchanged" ? "applied" : ended.outcome;
  const hold = ended.hold && { ...ended.hold, flags: flagsLeft(run) };
  return { ...ended, outcome, reasons: [...ended.reasons, ...notes], hold, earlierRounds: applied || undefined };
}

function earlierRounds({ rounds: { applied } }: Run): string[] {
  return applied > 0 ? [`after ${count(applied, "earlier round")}`] : [];
}

/** An apply can fail because a data source ran before an operator had written its object. It then counts as a round. */
async function afterEarlyRead(run: Run, error: unknown): Promise<RoundEnd> {
  const { engine, journal, log } = run;
  if (!mayBeCured(run, error) || log.phase !== "apply" || !journal?.changed.size) throw error;
  const plan = (await engine.latestPlan().catch(unlessBug)) ?? {};
  const readsObjects = [...priorResources(plan), ...(plan.resource_changes ?? [])].some(
    ({ mode, type }) => mode === "data" && type.startsWith("kubernetes_"),
  );
  const state = readsObjects ? await engine.state().catch(unlessBug) : undefined;
  if (!state) throw error;

  // A provider may be configured from a resource that only this apply has made.
  const resources = instancesInState(state).map((one) => ({ ...one, name: "", provider_name: "" }));
  const clusters = clustersOf(run, withPriorResources(plan, resources));
  const obstacles = await absent(missingAfterApply(plan, state, error.planErrors()), clusters, []);
  if (!(await awaitOperator(run, obstacles.flatMap(awaitedOf)))) {
    log.phase = "apply";
    error.reasons.push(...obstacles.map(likelyCause));
    throw error;
  }
  await recordPart(run, undefined, state);
  const waits = describeWaits(obstacles).map((wait) => log.secrets.mask(wait));
  return await recordRound(run, { outcome: "interrupted", plan: { ...summarizePlan(plan, log.secrets), waits } });
}

/** The next round is judged by the record as it now is, with its approval spent. */
async function recordPart(run: Run, found: State | undefined, left: State): Promise<void> {
  const { request, ledger, journal, log } = run;
  if (!journal) return;
  const facts = (state: State): StateFacts => ({ lineage: lineageOf(state), serial: state.serial });
  const { secretCopies } = secrecyOf(log, left);
  const states = { before: facts(found ?? left), after: { ...facts(left), secretCopies } };
  run.record = await ledger.updateStack(request.stack.path, (record) => partApplied(record, states, journal.entry));
}

async function recordRound(run: Run, { outcome, plan }: Pick<RunRecord, "outcome" | "plan">): Promise<RoundEnd> {
  const { request, ledger, journal, rounds, log } = run;
  const { stack, intent, revision } = request;
  const number = ++rounds.applied;
  const [startedAt, endedAt] = [rounds.endedAt ?? log.startedAt, new Date().toISOString()];
  rounds.endedAt = endedAt;
  const reasons = plan?.waits?.map((wait) => `round ${number}: ${wait}`) ?? [];
  const record = { id: roundId(request.id, number), stack: stack.path, intent, revision, startedAt, endedAt };
  const made = journal?.takePlan(outcome === "interrupted" ? undefined : plan);
  const ending = {
    outcome,
    reasons,
    plan: made ? { ...made, waits: plan?.waits } : plan,
    approvedBy: journal?.entry.approvedBy,
  };
  await ledger.putRun({ ...record, ...ending, ...request.blame }, log.text());
  journal?.roundEnded();
  return NEXT_ROUND;
}
