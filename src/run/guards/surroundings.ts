/** The evidence about a plan that lies beyond it: where its objects are, and who else has them. */

import { setImmediate } from "node:timers/promises";
import { priorResources } from "../../engine/formats/plan.ts";
import { declarationsOf, wordsIn } from "../../fleet/declared.ts";
import { type Arrival, elsewhereIfMissing, isInForce, type Placement } from "../../guard/cluster.ts";
import { judgeOwnership, type Neighbours } from "../../guard/ownership.ts";
import { judgeRecreation } from "../../guard/recreation.ts";
import { lineageOf } from "../../guard/state-identity.ts";
import { type Touch, touchesOf } from "../../guard/touches.ts";
import type { Managed } from "../../ledger/inventory.ts";
import type { Approval } from "../../ledger/records.ts";
import type { Locator } from "../../provider/locator.ts";
import { isInCluster, managedInState, managedOf } from "../../provider/managed.ts";
import type { Run } from "../context.ts";
import { locatorOf } from "../plan-site.ts";
import type { Planned } from "../steps/plan.ts";
import { runsWithout } from "./awaited-stacks.ts";
import { chartTouches } from "./chart-touches.ts";
import { touchesWithin } from "./contents.ts";
import { type FirstSync, firstSyncOf } from "./first-sync.ts";
import { arrivalsOf } from "./routes.ts";
import { unnamedTouches } from "./unnamed-touches.ts";

export interface Surroundings {
  touches: Touch[];
  placements: Placement[];
  arrivals: Arrival[];
  /** The fleet's approvals of moves to rebuilt clusters. */
  clusterApprovals: Approval[];
  neighbours: Neighbours;
  /** The other live stacks that last applied to this plan's state. */
  stateOwners: string[];
  firstSync?: FirstSync | undefined;
}

export async function surroundingsOf(run: Run, planned: Planned): Promise<Surroundings> {
  const { request, ledger } = run;
  const locator = locatorOf(run, planned.plan);
  const own = (await ledger.inventory.of(request.stack.path)).items;
  const touches = await locatedTouches(run, planned, own, locator);
  // The controller is meant to make again whatever is missing, in whichever cluster its spec leads to.
  const pinned = run.readFleet ? own : [];
  const placed = await placementsOf(planned, pinned, locator);
  const placements = run.readFleet && run.record.applied ? elsewhereIfMissing(placed) : placed;
  const arrivals = await arrivalsOf(run, touches, pinned, locator);
  const approvals = placements.length + arrivals.length > 0 ? ((await ledger.fleet()).clusterApprovals ?? []) : [];
  return {
    touches,
    placements,
    arrivals,
    clusterApprovals: approvals.filter((approval) => isInForce(approval, Date.now())),
    neighbours: await neighboursOf(run, touches),
    stateOwners: await stateOwnersOf(run, planned),
    firstSync: await firstSyncOf(run, planned),
  };
}

export async function neighboursOf(run: Run, touches: Touch[]): Promise<Neighbours> {
  const { request, record, ledger, readFleet } = run;
  const { stack, removed } = request;
  const changing = touches.filter(({ verb }) => verb !== "keep");
  if (changing.length === 0) return { owners: new Map(), pending: [], removed };
  const owners = await ledger.inventory.ownersOf(changing.map(({ managed }) => managed));
  // Any stack with work left may be about to take what this plan deletes. Otherwise only the present owners matter.
  const owning = new Set([...owners.values()].flat().map((owner) => owner.stack));
  const deletes = changing.some(({ verb }) => verb === "delete");
  const wanted = new Set(request.pending.filter((path) => path !== stack.path && (deletes || owning.has(path))));
  const pending: Neighbours["pending"] = [];
  const files = wanted.size > 0 ? await readFleet?.() : undefined;
  if (!files) return { owners, pending, removed };
  const canGoFirst = runsWithout(stack.path, files.fleet);
  // To an empty ledger every stack looks new.
  const records = deletes && record.applied ? await ledger.stacks() : undefined;
  for (const other of files.fleet.stacks.filter(({ path }) => wanted.has(path))) {
    const has = (await ledger.inventory.of(other.path)).items;
    const theirs = records?.get(other.path) ?? { path: other.path };
    const hasNewCode = records !== undefined && theirs.applied?.fingerprint !== other.fingerprint;
    // No approval lifts this guard for a destroy, whose plan a person reviews anyway.
    const isSuspect = hasNewCode && (has.length === 0 || request.intent !== "destroy");
    pending.push({
      stack: other.path,
      declares: declarationsOf(other, files.tree, files.fleet, files.env),
      has,
      words: isSuspect ? wordsIn(other, files.tree) : undefined,
      goesFirst: isSuspect && request.intent === "apply" && canGoFirst(other, theirs),
    });
    // Reading a large fleet takes a while, and the claim has to be renewed meanwhile.
    await setImmediate();
  }
  return { owners, pending, removed };
}

async function locatedTouches(run: Run, planned: Planned, own: Managed[], locator: Locator): Promise<Touch[]> {
  const { path } = run.request.stack;
  const located = async (touches: Touch[]): Promise<Touch[]> => {
    const all: Touch[] = [];
    for (const { verb, managed } of touches)
      all.push({ verb, managed: managed.cluster ? managed : await locator.locate(managed) });
    return all;
  };
  const touches = await located(touchesOf(planned.plan));
  touches.push(...(await unnamedTouches(run, planned.plan, touches)));
  touches.push(...(await touchesWithin(run, touches, locator)));
  // An upgrade that cannot be rendered may drop anything, and the `protected` guard judges that already.
  const withContents = async (ofCharts: Touch[]): Promise<Touch[]> =>
    run.request.intent === "destroy" ? [...ofCharts, ...(await touchesWithin(run, ofCharts, locator))] : ofCharts;
  const isContested = async (ofChart: Touch[]): Promise<boolean> => {
    const deletes = await withContents(ofChart);
    return (
      judgeRecreation(path, [...touches.filter(({ verb }) => verb !== "delete"), ...deletes]).length > 0 ||
      judgeOwnership(path, deletes, await neighboursOf(run, deletes)).length > 0
    );
  };
  return [...touches, ...(await withContents(await located(await chartTouches(run, planned, own, isContested))))];
}

async function placementsOf({ plan, state }: Planned, own: Managed[], locator: Locator): Promise<Placement[]> {
  const clusters = new Map(own.map(({ address, cluster }) => [address, cluster]));
  const refreshed = new Map(
    priorResources(plan).map(({ address, type, values }) => [address, managedOf(address, type, values)]),
  );
  const movedTo = new Map(plan.resource_changes?.map(({ previous_address, address }) => [previous_address, address]));
  const leftOut = new Set(plan.leftOut);
  const placements: Placement[] = [];
  for (const managed of state ? managedInState(state).filter(({ type }) => isInCluster(type)) : []) {
    // Neither the inventory nor the plan says anything about it.
    if (leftOut.has(managed.address) && !clusters.get(managed.address)) continue;
    const address = movedTo.get(managed.address) ?? managed.address;
    const facing = (await locator.clusterOf({ ...managed, address }))?.id;
    placements.push({
      recorded: { ...managed, cluster: clusters.get(managed.address) },
      facing,
      found: refreshed.get(address),
    });
  }
  return placements;
}

/** Asked only of a state that is new to the stack: two states that were split from one share their lineage for good. */
async function stateOwnersOf({ request, record, ledger, readFleet }: Run, { state }: Planned): Promise<string[]> {
  const lineage = state && lineageOf(state);
  if (!readFleet || lineage === undefined || lineage === record.applied?.lineage) return [];
  const stacks = await ledger.inventory.stacksWithState(lineage);
  return stacks.filter((path) => path !== request.stack.path && !request.removed.includes(path));
}
