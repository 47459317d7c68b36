/** What the API's `POST` routes ask of the daemon. Whatever has to outlast a wait or a restart goes into the ledger. */

import { UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import { count, shortRevision, some } from "../../base/words.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Selection } from "../../fleet/stack-name.ts";
import { approve } from "../../reconcile/approve.ts";
import { pauseStacks, resumeStacks, updateStacks } from "../../reconcile/pause.ts";
import { rolloutIn } from "../../reconcile/rollout/rollout.ts";
import { isSettled } from "../../reconcile/status.ts";
import { patchRequested, syncRequested } from "../../run/transitions.ts";
import type { Actions } from "../api-types.ts";
import { offerRules } from "../pull-requests/drift-fix.ts";
import { offerToKeep } from "../pull-requests/keep.ts";
import type { Offers } from "../pull-requests/offers.ts";
import type { Actor } from "../service.ts";
import { runsOf } from "./current-runs.ts";
import type { DriftTriggers } from "./drift-triggers.ts";
import { restorationsFor } from "./drift-view.ts";
import type { FleetCache } from "./fleet-cache.ts";
import type { GitPoller } from "./git-poller.ts";
import type { Reconciler } from "./reconciler.ts";
import type { Revisions } from "./revisions.ts";
import { selectionIn, stacksToSync } from "./sync-requests.ts";
import type { Updater } from "./updater.ts";
import type { Snapshot } from "./views.ts";

/** How long a sync request waits for the remote, before it is taken to mean the revision in force. */
const FETCH_PATIENCE_MS = 15_000;

interface Parts {
  revisions: Revisions;
  poller: GitPoller;
  updater: Updater;
  reconciler: Reconciler;
  triggers: DriftTriggers;
  cache: FleetCache;
  offers: Offers;
}

export function createActor(parts: Parts): Actor {
  const { revisions, updater, reconciler, triggers, cache, offers } = parts;
  // A stack that was paused when it left git has to be resumed before it can be destroyed.
  const select = (names: string[]): Selection =>
    selectionIn(revisions.required().fleet, names, [...(cache.snapshot?.records.keys() ?? [])]);

  return {
    async approve(id, by) {
      const checkout = revisions.required();
      const gates = (await rolloutIn(checkout)).gates(Date.now());
      const { stack, approved } = await approve(checkout.ledger, id, by, { gates });
      if (stack === undefined) {
        await updater.update();
        return { message: `approved the hold on ${approved.subject}`, approved };
      }
      reconciler.retryNow({ stacks: [stack] });
      const later = (await cache.refresh()).records.get(stack)?.paused
        ? ", which is paused: it runs once it is resumed"
        : "";
      return { message: `approved the hold on ${stack}${later}`, approved };
    },
    sync: (request, by) => requestSync(parts, request, by),
    async pause(names, by, reason) {
      const selection = select(names);
      await pauseStacks(revisions.required().ledger, selection, { by, reason });
      await cache.refresh();
      return `paused ${some(selection.stacks)}`;
    },
    async resume(names) {
      const { stacks } = select(names);
      await resumeStacks(revisions.required().ledger, stacks);
      reconciler.retryNow({ stacks });
      await cache.refresh();
      return `resumed ${some(stacks)}`;
    },
    async checkDrift(named) {
      const { fleet } = revisions.required();
      const paths = named ? selectionIn(fleet, named).stacks : fleet.stacks.map(({ path }) => path);
      const settled = new Set((await cache.refresh()).status.stacks.filter(isSettled).map(({ path }) => path));
      const due = paths.filter((path) => settled.has(path));
      const skipped = paths.filter((path) => !settled.has(path));
      triggers.ask(due, { urgent: named !== undefined });
      const rest = skipped.length > 0 ? `; not applied yet, so left out: ${some(skipped)}` : "";
      return `checking ${count(due.length, "stack")} for drift${rest}`;
    },
    plan: (path) => requestPlan(parts, path),
    apply: (request, by) => requestApply(parts, request, by),
    putBack: (request, by) => requestPutBack(parts, request, by),
    openDriftFix: (rules, by) => offers.openFromCopy((copy, proof) => offerRules(copy, { rules, by }, proof)),
    openKeep({ stacks: named, group }, by) {
      const stacks = named && selectionIn(revisions.required().fleet, named).stacks;
      return offers.openFromCopy((copy, proof) => offerToKeep(copy, { stacks, group, by }, proof));
    },
  };
}

/** Fetches, and throws if no run can start on the revision that is then in force. */
async function latestSnapshot({ poller, updater, reconciler, cache }: Parts): Promise<Snapshot> {
  const fetched = new AbortController();
  await Promise.race([poller.fetch().finally(() => fetched.abort()), pause(FETCH_PATIENCE_MS, fetched.signal)]);
  await updater.update({ reread: true, asked: true });
  const snapshot = await cache.refresh();
  reconciler.requireAdmitted(snapshot.checkout, snapshot.status.hold);
  return snapshot;
}

/** What a stack waits for, as an addition to a message. */
function waitOf({ loop }: Reconciler, path: string): string {
  const action = loop.actionOf(path);
  return action?.do === "wait" && "reasons" in action ? `; ${path} ${action.reasons[0]}` : "";
}

function oneStack({ checkout: { fleet } }: Snapshot, name: string): Stack {
  const { stacks, globbed } = selectionIn(fleet, [name]);
  const stack = fleet.stacks.find(({ path }) => path === stacks[0]);
  if (!stack || globbed.length > 0) throw new UserError(`${name} is not the id of one stack`);
  if (stack.error !== undefined) throw new UserError(`${stack.path} cannot be read: ${stack.error}`);
  return stack;
}

async function requestPlan(parts: Parts, name: string): Promise<string> {
  const { reconciler, cache } = parts;
  const snapshot = await latestSnapshot(parts);
  const stack = oneStack(snapshot, name);
  const why = reconciler.whyNoPlan(stack);
  if (why !== undefined) throw new UserError(`${stack.path} ${why}`);
  reconciler.plan(stack.path);
  await cache.refresh();
  return `planning ${stack.path} at ${shortRevision(snapshot.checkout.revision.id)}`;
}

async function requestApply(parts: Parts, request: Actions["/api/apply"]["body"], by: string): Promise<string> {
  const { reconciler, cache } = parts;
  const snapshot = await latestSnapshot(parts);
  const { path, fingerprint } = oneStack(snapshot, request.stack);
  const { preview } = await runsOf(snapshot, path);
  const plan = preview?.id === request.run && preview.current ? preview.preview?.plan : undefined;
  if (plan === undefined) throw new UserError(`that is not the current plan of ${path}`, { hint: "plan it again" });
  // With nothing new in git, all that the plan does is to undo live changes.
  const force = isSettled(snapshot.status.stacks.find((row) => row.path === path));
  stacksToSync(snapshot, { stacks: [path], force }, Date.now());
  const requested = { by, at: new Date().toISOString(), force, fingerprint, plan };
  await snapshot.checkout.ledger.updateStack(path, (record) => syncRequested(record, requested));
  reconciler.retryNow({ stacks: [path] });
  await cache.refresh();
  return `applying the plan of ${path}${waitOf(reconciler, path)}`;
}

async function requestPutBack(
  parts: Parts,
  request: Actions["/api/drift/put-back"]["body"],
  by: string,
): Promise<string> {
  const { reconciler, triggers, cache } = parts;
  const snapshot = await latestSnapshot(parts);
  const restorations = restorationsFor(snapshot, request);
  const at = new Date().toISOString();
  for (const { stack, apply } of restorations.filter(({ apply }) => apply.agreed.length > 0)) {
    const requested = { by, at, force: true, fingerprint: stack.fingerprint, putBack: apply };
    await snapshot.checkout.ledger.updateStack(stack.path, (record) => syncRequested(record, requested));
  }
  const patches = restorations.filter(({ patch }) => patch.length > 0);
  for (const { stack, patch } of patches)
    await snapshot.checkout.ledger.updateStack(stack.path, (record) => patchRequested(record, patch));
  const paths = restorations.map(({ stack }) => stack.path);
  reconciler.retryNow({ stacks: paths });
  await cache.refresh();
  for (const { stack } of patches) triggers.retryNow(stack.path);
  return `putting back ${count(request.findings.length, "finding")} in ${some(paths)}`;
}

async function requestSync(parts: Parts, request: Actions["/api/sync"]["body"], by: string): Promise<string> {
  const { reconciler, triggers, cache } = parts;
  const { stacks: names, force = false } = request;
  const snapshot = await latestSnapshot(parts);
  const { checkout } = snapshot;
  const { stacks: named, globbed = [] } = names ? selectionIn(checkout.fleet, names) : ({} as Partial<Selection>);
  const stacks = stacksToSync(snapshot, { stacks: named, globbed, force }, Date.now());
  const at = new Date().toISOString();
  const fingerprints = new Map(stacks.map(({ path, fingerprint }) => [path, fingerprint]));
  await updateStacks(checkout.ledger, [...fingerprints.keys()], (record) =>
    syncRequested(record, { by, at, force, fingerprint: fingerprints.get(record.path) as string }),
  );
  reconciler.retryNow({ stacks: named, holds: named === undefined });
  reconciler.retryNow({ stacks: globbed, holds: true });
  // As the command does, a sync looks for what there is to heal.
  const healable = checkout.fleet.stacks.filter(({ path, settings }) => settings.heal && named?.includes(path));
  triggers.ask(
    healable.map(({ path }) => path),
    { urgent: true },
  );
  await cache.refresh();

  if (named && globbed.length > 0) {
    const manual = checkout.fleet.stacks.filter(
      ({ path, settings }) => settings.apply === "manual" && globbed.includes(path),
    );
    const left = manual.length > 0 ? `; manual, so applied only if named: ${some(manual.map(({ path }) => path))}` : "";
    return `syncing ${some(named)}${force ? ", by force" : ""}${left}`;
  }
  if (named && stacks.length === 0) return `nothing to apply in ${some(named)}`;
  const waits = (named ? stacks : []).flatMap(({ path }) => waitOf(reconciler, path) || []);
  return `syncing ${named ? some(stacks.map(({ path }) => path)) : "the fleet"}${force ? ", by force" : ""}${waits.slice(0, 3).join("")}`;
}
