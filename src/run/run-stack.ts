/** One stack, once. The same code runs on this machine, in a Kubernetes Job and for the controller. */

import { afterFailedApply, recordInventory, takeInventory, tellLosers } from "./aftermath/inventory.ts";
import type { Run, RunContext, Steps } from "./context.ts";
import { refuseFeedbackLoop } from "./feedback-loops.ts";
import { withContents } from "./guards/contents.ts";
import { mockedInputs } from "./guards/mock-outputs.ts";
import { passGuards } from "./guards/pass-guards.ts";
import { openJournal } from "./journal.ts";
import { recordBaseline } from "./live/baseline.ts";
import { withLiveChanges } from "./live/live-changes.ts";
import { held, type Outcome, outcomeOfError } from "./outcome.ts";
import { refuseEndlessRuns } from "./own-changes.ts";
import { prepare, Teardown } from "./prepare/prepare.ts";
import { collectFinishedApply, recoverDeadRun } from "./recovery/dead-run.ts";
import { restoreLocalState } from "./recovery/local-state.ts";
import { replanLostUpdates } from "./recovery/lost-updates.ts";
import { adoptOrphans } from "./recovery/orphans.ts";
import { repairReleases } from "./recovery/releases.ts";
import { withRetries } from "./recovery/retry.ts";
import { keepUnsavedState, pushUnsavedState } from "./recovery/unsaved-state.ts";
import type { RunEnvironment, RunRequest, RunResult } from "./request.ts";
import { refuseUnmatchedFlags } from "./rounds/plan-flags.ts";
import { planRound } from "./rounds/plan-round.ts";
import { finishPart, inRounds, NEXT_ROUND, type RoundEnd } from "./rounds/rounds.ts";
import { RunLog } from "./run-log.ts";
import { apply, finishApply } from "./steps/apply.ts";
import { claimStack, whyRunIsMoot } from "./steps/claim.ts";
import { needsEmptyApply } from "./steps/empty-apply.ts";
import { init } from "./steps/init.ts";
import { refuseMismatchedOptions } from "./steps/mismatched-options.ts";
import { preview } from "./steps/preview.ts";
import { recordRun } from "./steps/record.ts";

/** Claims, recovers, prepares, takes the `steps`, and records. It rejects only if the ledger fails. */
export async function runStack(
  request: RunRequest,
  environment: RunEnvironment,
  steps: Steps = stepsFor(request),
): Promise<RunResult> {
  const unclaimed: RunContext = { ...environment, request, log: new RunLog(request, environment) };
  const claim = await claimStack(unclaimed);
  if ("outcome" in claim) return recordRun(unclaimed, claim);
  try {
    const context = { ...unclaimed, signal: claim.signal };
    const record = await recoverDeadRun(context);
    const moot = await whyRunIsMoot(context, record);
    if (moot) return await recordRun(context, moot);

    const claimed = { ...context, record, journal: await openJournal(context) };
    const teardown = new Teardown(claimed);
    let outcome: Outcome;
    try {
      refuseEndlessRuns(record, request);
      await refuseFeedbackLoop(claimed);
      outcome = await withRetries(await prepare(claimed, teardown), steps);
    } catch (error) {
      claimed.journal?.noteFailure(error);
      outcome = await keepUnsavedState(claimed, outcomeOfError(claimed, error));
    }
    return await recordRun(claimed, await teardown.run(outcome), claim.lost);
  } finally {
    await claim.release();
  }
}

/** A destroy takes the same steps. */
async function planAndApply(run: Run): Promise<Outcome> {
  refuseMismatchedOptions(run);
  await restoreLocalState(run);
  await init(run);
  await pushUnsavedState(run);
  const collected = await collectFinishedApply(run);
  if (collected) {
    await recordInventory(run, collected.state);
    await recordBaseline(run, collected.state);
    return finishApply(run, collected.state, collected.outcome);
  }
  return inRounds(run, takeRound);
}

/** One plan and its apply, which is all that most stacks need. What is applied is the plan file that the guards have seen. */
async function takeRound(run: Run): Promise<RoundEnd> {
  const first = await planRound(run);
  const mistyped = refuseUnmatchedFlags(run, first);
  if (mistyped) return mistyped;
  const recovered = await repairReleases(run, await adoptOrphans(run, first));
  const compared = await withLiveChanges(run, await replanLostUpdates(run, recovered));
  const planned = await withContents(run, compared);
  const mocked = await mockedInputs(run, planned.saved);
  if (mocked.length > 0) return { outcome: "blocked", reasons: mocked, plan: planned.summary };

  const verdict = await passGuards(run, planned);
  if (verdict === "stale") return NEXT_ROUND;
  if (verdict.hold) return held(verdict.hold, planned.summary);

  const { approvedBy, losers = [], toTake } = verdict;
  const isPart = planned.plan.leftOut !== undefined;
  const evenIfEmpty = !planned.saved.changes && !isPart && (await needsEmptyApply(run));
  const state = await apply(run, planned, { approvedBy, evenIfEmpty, toTake })
    .catch((error: unknown) => afterFailedApply(run, planned, error))
    .finally(() => tellLosers(run, losers));
  await recordInventory(run, state, planned.plan);
  if (isPart) return finishPart(run, planned, state);
  const outcome = planned.saved.changes ? "applied" : "unchanged";
  return finishApply(run, state, { outcome, reasons: run.request.reasons, plan: planned.summary, approvedBy }, planned);
}

function stepsFor({ intent, inventoryOnly }: RunRequest): Steps {
  if (inventoryOnly) return takeInventory;
  if (intent === "drift") return async (run) => (await import("./steps/drift-check.ts")).checkDrift(run);
  return intent === "apply" || intent === "destroy" ? planAndApply : preview;
}
