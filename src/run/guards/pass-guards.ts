/** The guards gather evidence, decide from it alone, and only then reserve objects and spend from the destroy budget. */

import { UserError } from "../../base/errors.ts";
import { predictConflicts } from "../../drift/conflicts/predict.ts";
import { lastModeOf } from "../../fleet/settings/strictness.ts";
import { spendBudget } from "../../guard/budget.ts";
import { judgeFormerPolicies, judgePolicy } from "../../guard/policy.ts";
import { formerSelf } from "../../guard/rename.ts";
import type { Objection } from "../../ledger/records.ts";
import { recordInventory, reserve } from "../aftermath/inventory.ts";
import type { Run } from "../context.ts";
import { isStale } from "../live/stale-plan.ts";
import { needsTheClone, stopIfPaused } from "../outcome.ts";
import { planSiteOf } from "../plan-site.ts";
import { shellOptions } from "../prepare/hooks.ts";
import { changesAfter } from "../rounds/partial-plan.ts";
import { setsOffHook } from "../steps/empty-apply.ts";
import type { Planned } from "../steps/plan.ts";
import { collateralOf } from "./collateral.ts";
import { findHandApplied } from "./hand-applied.ts";
import { objectionsToReleases } from "./releases.ts";
import { neighboursOf, surroundingsOf } from "./surroundings.ts";
import { type Evidence, holdFor, type Verdict, verdictOn } from "./verdict.ts";

/** `stale`: the plan has passed, but an object that it writes to has changed meanwhile. */
export async function passGuards(run: Run, planned: Planned): Promise<Verdict | "stale"> {
  const evidence = await gatherEvidence(run, planned);
  const verdict = verdictOn(evidence);
  // A backend's path can depend on the checkout's, so what looks like a lost state may be there in the usual one.
  if (run.spare && verdict.hold?.objections.some(({ guard }) => guard === "state"))
    throw needsTheClone("its state may lie at a path that depends on it");
  if (verdict.hold) {
    // A stack that is held from its first run on may have objects all the same, which others must keep off.
    const misplaced = verdict.hold.objections.some(({ guard }) => guard === "state" || guard === "cluster");
    if (planned.state && !run.record.applied && !misplaced)
      await recordInventory(run, planned.state, planned.plan, { held: true });
    return verdict;
  }

  if (await isStale(run, planned)) return "stale";
  const reservation = await reserve(run, evidence.touches);
  // Another stack may have reserved the same object since the evidence was gathered.
  const final = reservation.contested
    ? verdictOn({ ...evidence, neighbours: await neighboursOf(run, evidence.touches) })
    : verdict;
  const overBudget = final.hold ? [] : await spend(run, final.toSpend);
  const hold = overBudget.length > 0 ? holdFor(evidence, overBudget) : final.hold;
  if (!hold) return final;
  await reservation.undo();
  return { hold };
}

async function spend(run: Run, amount: number): Promise<Objection[]> {
  const { request, ledger, budgetSpent } = run;
  if (amount <= budgetSpent) return [];
  // The apply would stop at a pause too, but the budget would be gone.
  await stopIfPaused(run);
  const objections = await spendBudget(
    ledger,
    request.sync,
    amount - budgetSpent,
    request.settings.guard.destroyBudget,
  );
  if (objections.length === 0) run.budgetSpent = amount;
  return objections;
}

export async function gatherEvidence(run: Run, planned: Planned): Promise<Evidence> {
  const { saved, plan, state, orphans, live } = planned;
  const { request, record, ledger, signal, log } = run;
  const { changes } = saved;
  const { policy } = request.settings.guard;
  log.enter("judge");
  const removed = state && !record.applied ? await Promise.all(request.removed.map((path) => ledger.stack(path))) : [];
  const former = formerSelf(state, removed);
  const formerMode = former && lastModeOf(former.path, (await ledger.fleet()).strictness);
  const note = (line: string): void => log.write(line);
  const { manualManagers } = request.settings.drift;
  const site = { ...planSiteOf(run), secrets: log.secrets, manualManagers, log: note };
  const conflicts = changes ? await predictConflicts(request.stack.path, plan, site) : [];
  const collateral = await collateralOf(run, plan);
  const releases = await objectionsToReleases(run, planned);
  const handApplied = await findHandApplied(run, planned);
  const vetoes = changes && policy !== undefined ? await judgePolicy(policy, plan, shellOptions(run)) : [];
  if (changes) vetoes.push(...(await judgeFormerPolicies(request.stack, plan, shellOptions(run))));
  const surroundings = await surroundingsOf(run, planned);
  // A policy that was cut short has vetoed nothing.
  if (changes && signal.aborted) throw new UserError("interrupted before the apply");
  return {
    request,
    record,
    plan,
    dataWithin: planned.dataWithin,
    onlyUndoes: planned.summary.asked?.length === 0,
    later: planned.options.round && changesAfter(plan, planned.options.round.whole),
    changes,
    setsOffHook: !changes && !plan.leftOut && setsOffHook(run),
    state,
    removed,
    formerMode,
    orphans,
    live,
    handApplied,
    releases,
    conflicts,
    collateral,
    vetoes,
    ...surroundings,
  };
}
