import { messageOf } from "../../base/errors.ts";
import type { RunRecord } from "../../ledger/records.ts";
import { basisOf } from "../changes.ts";
import type { ClaimedRun, RunContext } from "../context.ts";
import { INPUTS_CHANGED, type Outcome, withoutSecrets } from "../outcome.ts";
import type { RunResult } from "../request.ts";
import { driftCheckFailed, runEnded } from "../transitions.ts";

type Ending = RunContext & Partial<Pick<ClaimedRun, "journal">>;

/** Every run ends here: its outcome goes into the stack's record and the history, and to whoever is watching. */
export async function recordRun(run: Ending, given: Outcome, claimLost?: AbortSignal): Promise<RunResult> {
  const { request, ledger, log, journal } = run;
  log.resume();
  const endedAt = new Date().toISOString();
  let ended = withoutSecrets({ ...given, approvedBy: given.approvedBy ?? journal?.entry.approvedBy }, log.secrets);
  // Whoever has the claim now has taken this run for dead, and the stack's record is theirs to write.
  if (journal && claimLost?.aborted) ended = { outcome: "failed", reasons: [messageOf(claimLost.reason)] };
  else await updateStack(run, ended, endedAt);

  const { id, stack, intent, revision } = request;
  const { outcome, reasons, hold, approvedBy, collected, earlierRounds, deferred, failure } = ended;
  // A hold shows exactly the plan that its approval is for.
  const plan = journal && !hold ? journal.takePlan(ended.plan) : ended.plan;
  const record: RunRecord = {
    ...{ id, stack: stack.path, intent, revision, startedAt: log.startedAt, endedAt },
    ...{ outcome, reasons, plan, hold, approvedBy, collected, earlierRounds, ...request.blame },
    ...(intent === "preview" && !request.flags && { preview: { basis: basisOf(request), plan: ended.planId } }),
  };
  if (!deferred && !request.inventoryOnly) await ledger.putRun(record, log.text());
  if (!claimLost?.aborted) await journal?.dropStartedPlan();
  run.report({ stack: stack.path, run: id, type: "end", record });
  return { record, ran: log.ranEngine, deferred, failure };
}

async function updateStack(run: Ending, outcome: Outcome, at: string): Promise<void> {
  const { request, ledger, journal, refingerprint } = run;
  const { stack, intent } = request;
  if (intent === "drift" && outcome.outcome === "failed") await ledger.updateStack(stack.path, driftCheckFailed);
  if (!journal) return;
  const edited = outcome.applied && refingerprint && refingerprint(stack) !== stack.fingerprint;
  const result = edited ? { ...outcome, unsettled: INPUTS_CHANGED } : outcome;
  await ledger.updateStack(stack.path, (record) => runEnded(record, request, result, { journal: journal.entry, at }));
}
