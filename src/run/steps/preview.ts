/** What a sync would do with a stack: the same plan and guards, with no lock, and nothing spent or applied. */

import { managedCount } from "../../engine/formats/state.ts";
import { unsentIn } from "../../ledger/outside-inputs.ts";
import { NEVER_APPLIED } from "../../ledger/records.ts";
import type { Run } from "../context.ts";
import { withContents } from "../guards/contents.ts";
import { mockedInputs } from "../guards/mock-outputs.ts";
import { gatherEvidence } from "../guards/pass-guards.ts";
import { approvalFor, verdictOn } from "../guards/verdict.ts";
import { withLiveChanges } from "../live/live-changes.ts";
import { held, type Outcome } from "../outcome.ts";
import { refuseUnmatchedFlags } from "../rounds/plan-flags.ts";
import { planRound } from "../rounds/plan-round.ts";
import { withRounds } from "../rounds/rounds.ts";
import { unlessUpstreamIsAwaited } from "./awaited-upstream.ts";
import { init } from "./init.ts";
import { refuseMismatchedOptions } from "./mismatched-options.ts";

const NEVER_SYNCED = "applied before, but not yet synced";
const NOTHING_TO_APPLY = "the plan has no changes, so a sync will only record that";

/** Of a stack that needs several rounds, it shows the first. */
export async function preview(run: Run): Promise<Outcome> {
  return withRounds(run, await unlessUpstreamIsAwaited(run, planAndJudge));
}

async function planAndJudge(run: Run): Promise<Outcome> {
  refuseMismatchedOptions(run);
  await init(run);
  const first = await planRound(run);
  const mistyped = refuseUnmatchedFlags(run, first);
  if (mistyped) return mistyped;
  const planned = await withContents(run, await withLiveChanges(run, first));
  const { summary, saved } = planned;
  const mocked = await mockedInputs(run, saved);
  if (mocked.length > 0) return { outcome: "blocked", reasons: mocked, plan: summary };

  const evidence = await gatherEvidence(run, planned);
  const [{ hold }, planId] = [verdictOn(evidence), approvalFor(evidence)];
  if (hold) {
    // `approve` knows only the holds that a sync has recorded.
    const approval = hold.approval === run.record.lastAttempt?.hold?.approval ? hold.approval : undefined;
    return { ...held({ ...hold, approval }, summary), outcome: "planned", planId };
  }
  const hasResources = planned.state !== undefined && managedCount(planned.state) > 0;
  const reasons = run.request.reasons.map((reason) =>
    reason === NEVER_APPLIED && hasResources ? NEVER_SYNCED : reason,
  );
  if (saved.changes || planned.plan.leftOut) return { outcome: "planned", reasons, plan: summary, planId };
  const unsent = run.request.stack.settings.follow === false ? [] : unsentIn(run.record.applied?.outside);
  const noted = unsent.length > 0 || reasons.length === 0 ? [...reasons, ...unsent] : [...reasons, NOTHING_TO_APPLY];
  return { outcome: "unchanged", reasons: noted, plan: summary, planId };
}
