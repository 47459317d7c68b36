/** The API's ways to settle a removed stack, a collapse and a hold that has a fix. Each runs the code of the CLI's command. */
import { UserError } from "../../base/errors.ts";
import { count } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { approvedBy } from "../../reconcile/assess.ts";
import { forgetStack, refuseDestroy, removedRecord } from "../../reconcile/removed-stacks.ts";
import { engineAlive } from "../../run/changes.ts";
import { destroyRequested } from "../../run/transitions.ts";
import { holdsPatch, offerHoldFixes } from "../pull-requests/holds-fix.ts";
import type { Offers } from "../pull-requests/offers.ts";
import { offerRepair } from "../pull-requests/repair.ts";
import type { Settler } from "../service.ts";
import type { Executor } from "./executor.ts";
import type { FleetCache } from "./fleet-cache.ts";
import type { GitPoller } from "./git-poller.ts";
import type { Reconciler } from "./reconciler.ts";
import type { Revisions } from "./revisions.ts";

interface Parts {
  revisions: Revisions;
  poller: GitPoller;
  reconciler: Reconciler;
  executor: Executor;
  cache: FleetCache;
  offers: Offers;
}

export function createSettler({ revisions, poller, reconciler, executor, cache, offers }: Parts): Settler {
  /** After a collapse every stack looks removed. */
  const admitted = (): Checkout => {
    const checkout = revisions.required();
    reconciler.requireAdmitted(checkout, cache.snapshot?.status.hold);
    return checkout;
  };
  /** An engine that has outlived its daemon has no claim, and a Job may be yet to take its own. */
  const atRest = async (checkout: Checkout, path: string): Promise<StackRecord> => {
    const record = await removedRecord(checkout, path);
    if (engineAlive(record) || executor.hasInheritedJob(path) || reconciler.isPerforming(path))
      throw new UserError(`${path} is being run`, { hint: "wait until that has ended" });
    return record;
  };

  return {
    async destroy(path, by) {
      const checkout = admitted();
      const record = await atRest(checkout, path);
      if (record.paused) throw new UserError(`paused: ${path}`, { hint: "resume first" });
      await refuseDestroy(checkout, path);
      const request = { by, at: new Date().toISOString() };
      await checkout.ledger.updateStack(path, (now) => destroyRequested(now, request));
      reconciler.retryNow({ stacks: [path] });
      await cache.refresh();
      const approver = approvedBy(record);
      return approver === undefined
        ? `planning the destroy of ${path}; nothing is deleted until that plan is approved`
        : `destroying ${path}, as ${approver} has approved`;
    },
    async forget(path) {
      const checkout = admitted();
      await atRest(checkout, path);
      await forgetStack(checkout, path);
      await cache.refresh();
      return `forgot ${path}; its state and resources are as they were`;
    },
    async move(from, to) {
      await atRest(admitted(), from);
      const work = (): Promise<{ copied: number }> => executor.move(admitted(), from, to, reconciler.loop.records);
      const { copied } = await reconciler.outsideLoop([from, to], work).finally(() => cache.refresh());
      const state =
        copied > 0
          ? `copied its state, with ${count(copied, "resource")}, and left the old copy`
          : "it had the state already";
      return `${from} is now ${to}: ${state}`;
    },
    holdsFix: (stack) => holdsPatch(revisions.required(), stack),
    openHoldsFix: (stacks, by) => offers.open((base) => offerHoldFixes(base, stacks, by)),
    openRepair: (by) => offers.open((base) => offerRepair(base, (poller.tip ?? base.head).id, by)),
  };
}
