/** What the guards make of a plan. All of it is pure. */

import { count, shellCommand } from "../../base/words.ts";
import { healKey, isHealable } from "../../drift/heal/plan.ts";
import { shownKey } from "../../drift/heal/put-back.ts";
import type { Plan, ResourceChange } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import type { StackSettings } from "../../fleet/stack.ts";
import { approvalId } from "../../guard/approval.ts";
import { type ClusterObjection, judgeArrivals, judgeCluster } from "../../guard/cluster.ts";
import { destroyedBy, destroyedIn, judgeDestruction } from "../../guard/destruction.ts";
import { judgeOverwrittenSecrets, judgeRenamedSecrets } from "../../guard/generated-secrets.ts";
import { type Fixable, judgeOwnership, losersOf } from "../../guard/ownership.ts";
import type { CollateralByResource } from "../../guard/protection.ts";
import { judgeRecreation, judgeTaint } from "../../guard/recreation.ts";
import { formerSelf, judgeMoved, judgeRename, judgeTakeover } from "../../guard/rename.ts";
import { judgeHandApplied, judgePutBack, judgeReruns, judgeReverts } from "../../guard/revert.ts";
import { judgeSharedState, judgeState } from "../../guard/state-identity.ts";
import { touchesOf } from "../../guard/touches.ts";
import type { Finding, LiveChange } from "../../ledger/drift-records.ts";
import type { Owner } from "../../ledger/inventory.ts";
import type { Hold, Objection, StackRecord } from "../../ledger/records.ts";
import { basisOf, isOnlyHealing } from "../changes.ts";
import { inputHashes } from "../input-versions.ts";
import type { RunRequest } from "../request.ts";
import type { Surroundings } from "./surroundings.ts";

const MOST_OBJECTIONS = 50;
const FIX = "holdfast fix --from-holds";
const PLAN_CHANGED: Objection = { guard: "approve", reason: "the plan has changed since a person asked for it" };
const RUNS_HOOK: Objection = {
  guard: "approve",
  reason: "the plan has no changes, but its apply would run the unit's hook",
};

/** All that the guards know of one plan. */
export interface Evidence extends Surroundings {
  request: RunRequest;
  record: StackRecord;
  plan: Plan;
  /** For a round: what is known of the changes that it leaves to later ones. */
  later?: ResourceChange[] | undefined;
  changes: boolean;
  /** Whether a plan with no changes is to be applied for the sake of a unit's hook. */
  setsOffHook?: boolean;
  /** Whether all that the plan does is to undo live changes. */
  onlyUndoes?: boolean;
  /** The objects with data that go with a namespace or a definition that the plan deletes. */
  dataWithin?: string[] | undefined;
  state: State | undefined;
  /** The records of the fleet's removed stacks, where this one could be one of them renamed. */
  removed: StackRecord[];
  /** The `apply` mode of the removed stack whose state this is. */
  formerMode?: StackSettings["apply"] | undefined;
  orphans: Objection[];
  live: LiveChange[];
  /** The addresses that the plan deletes, and that git has never had. */
  handApplied?: string[];
  /** From the Helm releases, as their clusters have them. */
  releases: Objection[];
  /** From dry runs against the cluster. */
  conflicts: Objection[];
  /** What would go with the plan's Helm releases and custom resources. */
  collateral: CollateralByResource;
  /** From the user's policy command. */
  vetoes: Objection[];
}

/** With no `hold` the plan may be applied, once `toSpend` has been taken from the destroy budget. */
export type Verdict = { hold: Hold } | Passed;

interface Passed {
  hold?: undefined;
  approvedBy?: string;
  toSpend: number;
  losers?: Owner[];
  /** The hand edits whose fields have to be taken back before the apply. */
  toTake?: Finding[];
}

type Raised = Fixable & ClusterObjection;

/** In the order in which their objections are shown. */
const GUARDS: ((evidence: Evidence) => Raised[])[] = [
  unexpectedPlan,
  ({ orphans }) => orphans,
  wrongState,
  ({ firstSync }) => firstSync?.objections ?? [],
  ({ state, removed, plan, changes, formerMode }) =>
    judgeTakeover(formerSelf(state, removed), { plan, changes, formerMode }),
  ({ record, plan }) => judgeMoved(record.applied, plan),
  wrongCluster,
  ownership,
  ({ request, touches, later }) =>
    judgeRecreation(request.stack.path, [...touches, ...touchesOf({ resource_changes: later })]),
  (evidence) => judgeRenamedSecrets(evidence.request.stack.path, foreseen(evidence), evidence.request.settings.guard),
  (evidence) => judgeOverwrittenSecrets(evidence.request.stack.path, foreseen(evidence)),
  ({ request, plan }) => judgeTaint(request.stack.path, plan),
  destruction,
  ({ releases }) => releases,
  reverts,
  (evidence) => evidence.conflicts.filter(({ finding }) => !finding || !yieldsToGit(evidence, finding)),
  ({ vetoes }) => vetoes,
];

export function objectionsTo(evidence: Evidence): Raised[] {
  const objections = GUARDS.flatMap((guard) => guard(evidence));
  return objections.length > 0 ? objections : needsApproval(evidence);
}

export function verdictOn(evidence: Evidence): Verdict {
  const { record, plan } = evidence;
  const objections = objectionsTo(evidence);
  const hold = holdFor(evidence, objections);
  const handEdits = evidence.conflicts.flatMap(({ finding }) => (finding?.byHand ? finding : []));
  const taking = handEdits.length > 0 && { toTake: handEdits };
  // A fleet's approval of a cluster is no approval of this plan.
  if (record.approval && hold.approval && record.approval.id === approvalFor(evidence))
    return {
      approvedBy: record.approval.by,
      toSpend: 0,
      losers: losersOf(record.path, evidence.touches, evidence.neighbours),
      ...taking,
    };
  if (objections.length > 0) return { hold };
  const toSpend = destroyedIn(plan, record.attempted?.destroyed).length;
  // Each sync has a new budget, so without this a fleet that is synced often would be destroyed in instalments.
  const overBudget = record.lastAttempt?.hold?.objections.filter(({ guard }) => guard === "budget") ?? [];
  return toSpend > 0 && overBudget.length > 0 ? { hold: holdFor(evidence, overBudget) } : { toSpend, ...taking };
}

/**
 * No approval lifts a policy's veto, or lets a removed stack take a live one's objects along, so such a hold has no id.
 * That of a rebuilt cluster has the fleet's.
 */
export function holdFor(evidence: Evidence, raised: Raised[]): Hold {
  const destroying = evidence.request.intent === "destroy";
  const vetoed = raised.some(({ guard }) => guard === "policy" || (destroying && guard === "ownership"));
  const { fleetApproval: approval = approvalFor(evidence), leaves } = raised.find((one) => one.fleetApproval) ?? {};
  const fixes = raised.flatMap((objection) => objection.fixes ?? []);
  const objections = raised
    .slice(0, MOST_OBJECTIONS)
    .map(({ fixes: own, fleetApproval: _id, leaves: _from, ...objection }) =>
      own ? { ...objection, commands: [FIX] } : objection,
    );
  const shown = withKeptReason(evidence.request, objections);
  return {
    approval: vetoed ? undefined : approval,
    objections: shown,
    ...(leaves && { leaves }),
    ...(fixes.length > 0 && { fixes }),
  };
}

/** Someone who reads today's settings would not see why the plan is held. */
function withKeptReason({ stack: { kept } }: RunRequest, objections: Objection[]): Objection[] {
  const last = objections.at(-1);
  if (!kept || !last || last.reason.endsWith(kept.reason)) return objections;
  return objections.with(-1, { ...last, reason: `${last.reason}\n${kept.reason}` });
}

export function approvalFor({ request, record, plan, live, dataWithin = [] }: Evidence): string {
  const stack = { path: request.stack.path, basis: basisOf(request), lastRun: record.applied?.run };
  // The plan shows nothing of a chart's objects.
  const unseen = live.filter(({ release, fate }) => release && fate === "undone").map(healKey);
  return approvalId(stack, plan, [...unseen, ...dataWithin]);
}

/** Some mistakes show only in two changes together, and a round may have just the first. After its apply it is too late. */
function foreseen({ plan, later = [] }: Evidence): Plan {
  return { ...plan, resource_changes: [...(plan.resource_changes ?? []), ...later] };
}

function wrongState(evidence: Evidence): Objection[] {
  const { request, record, state, removed, stateOwners, firstSync } = evidence;
  if (!state) return [];
  if (stateOwners.length > 0) return judgeSharedState(stateOwners);
  if (record.applied) return judgeState(record.applied, state);
  const former = formerSelf(state, removed);
  const { path, directory } = request.stack;
  if (former) {
    // A rename that is reverted finds the copy that its move left behind.
    const isCopy = former.applied?.state !== request.stack.state;
    const cure = isCopy && { commands: [shellCommand("holdfast", "move", former.path, path)] };
    return judgeState(former.applied, state).map((objection) => ({ ...objection, ...cure }));
  }
  const candidates = removed.filter((one) => !firstSync?.succeeded.includes(one.path));
  return judgeRename(
    { path, directory, inputs: inputHashes(request.stack) },
    { plan: foreseen(evidence), state },
    candidates,
  );
}

function wrongCluster({ placements, arrivals, clusterApprovals }: Evidence): Raised[] {
  const moves = judgeCluster(placements);
  if (moves.length === 0) return judgeArrivals(arrivals, clusterApprovals);
  return moves.filter(({ fleetApproval }) => !clusterApprovals.some(({ id }) => id === fleetApproval));
}

/** With the wrong state every object is someone else's, and handing those over would be the wrong cure. */
function ownership(evidence: Evidence): Raised[] {
  const { request, touches, neighbours } = evidence;
  return wrongState(evidence).length > 0 ? [] : judgeOwnership(request.stack.path, touches, neighbours);
}

function destruction({ request, record, plan, changes, collateral }: Evidence): Objection[] {
  if (!changes) return [];
  if (request.intent !== "destroy")
    return judgeDestruction(plan, request.settings.guard, collateral, record.attempted?.destroyed);
  return [{ guard: "destroy", reason: `destroying the stack deletes ${count(destroyedBy(plan).length, "resource")}` }];
}

function reverts(evidence: Evidence): Objection[] {
  const { request, plan, live, handApplied = [], placements, conflicts } = evidence;
  const { intent, revert, reasons, stack } = request;
  // A sync would not run a stack that has no work left, so nothing would hold it.
  if (revert || (intent === "preview" && reasons.length === 0)) return [];
  // In another cluster or state everything looks changed, and those guards say why.
  if (judgeCluster(placements).length > 0 || wrongState(evidence).length > 0) return [];
  // A conflict has a guard of its own.
  const refused = new Set(conflicts.map(({ finding }) => `${finding?.address} ${finding?.field}`));
  const undoable = live.filter(({ address, field }) => !refused.has(`${address} ${field}`));
  const agreed = agreedIn(evidence);
  const undone = agreed ? judgePutBack(stack, undoable, agreed, conflicts) : judgeReverts(stack, undoable);
  return [...undone, ...judgeReruns(stack, plan), ...judgeHandApplied(stack, handApplied)];
}

/** The limits of a put-back. One that did not finish does not bind a later commit to a stack where git always wins. */
function agreedIn({ request: { stack, heal, consumed }, record }: Evidence): string[] | undefined {
  const hasLapsed = stack.settings.onDrift === "revert" && !heal && !isOnlyHealing(stack, record, consumed);
  return hasLapsed ? undefined : record.drift?.healing?.agreed;
}

/** Whether a conflict is a hand edit that a person or the settings have said is to be undone. */
function yieldsToGit(evidence: Evidence, conflict: Finding): boolean {
  const [{ revert, stack }, { drift }, agreed] = [evidence.request, evidence.record, agreedIn(evidence)];
  if (!conflict.byHand) return false;
  if (revert) return true;
  if (agreed) return agreed.includes(shownKey(conflict));
  const { onDrift, heal, apply } = stack.settings;
  const hasReturned = drift?.healed?.some(({ key }) => key === healKey(conflict));
  return onDrift === "revert" || (heal && apply !== "manual" && isHealable(conflict) && !hasReturned);
}

function unexpectedPlan(evidence: Evidence): Objection[] {
  const { expectedPlan } = evidence.request;
  return evidence.changes && expectedPlan !== undefined && expectedPlan !== approvalFor(evidence) ? [PLAN_CHANGED] : [];
}

function needsApproval({ request, record, changes, setsOffHook, onlyUndoes }: Evidence): Objection[] {
  if (!changes)
    return setsOffHook && (request.approvedOnly || request.stack.settings.apply === "approve") ? [RUNS_HOOK] : [];
  if (request.approvedOnly) return [PLAN_CHANGED];
  if (record.drift?.healing?.agreed && request.heal && request.stack.settings.apply === "manual" && !onlyUndoes)
    return [{ guard: "approve", reason: "the plan does more than put the drift back" }];
  const always = request.stack.settings.apply === "approve";
  return always ? [{ guard: "approve", reason: "every change to this stack needs approval" }] : [];
}
