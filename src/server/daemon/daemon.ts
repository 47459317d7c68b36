import { join } from "node:path";
import { z } from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { siteOfRemote } from "../../forge/address.ts";
import type { Audit } from "../auth/audit.ts";
import { EventHub } from "../event-hub.ts";
import { jsonFile } from "../json-file.ts";
import { createMetrics } from "../metrics.ts";
import { fixProposer } from "../pull-requests/drift-fix.ts";
import { Offers } from "../pull-requests/offers.ts";
import { Reviewer } from "../pull-requests/reviewer.ts";
import type { Service } from "../service.ts";
import { createActor } from "./actions.ts";
import { auditCliApprovals } from "./cli-approvals.ts";
import { Clone } from "./clone.ts";
import { attempt, type DaemonContext } from "./context.ts";
import { DriftTriggers } from "./drift-triggers.ts";
import { Executor } from "./executor.ts";
import { FleetCache } from "./fleet-cache.ts";
import { GitPoller } from "./git-poller.ts";
import { HealthWatcher } from "./health-watcher.ts";
import { keepNotifying } from "./notifier.ts";
import { OutsidePoller } from "./outside-poller.ts";
import { Pins } from "./pins.ts";
import { createReader } from "./reads.ts";
import { Reconciler } from "./reconciler.ts";
import { Revisions } from "./revisions.ts";
import { createSettler } from "./settle-actions.ts";
import { Updater } from "./updater.ts";

/** Puts the parts together. `run` resolves once the signal has aborted and every run has ended. */
export function createDaemon(
  given: Omit<DaemonContext, "live" | "metrics">,
  audit: Audit,
): {
  service: Service;
  run(): Promise<void>;
} {
  const { options, signal } = given;
  const { remote, branch, data, runEnv } = options;
  const { version } = manifest;
  const live = new EventHub({
    version,
    repository: remote.url,
    branch,
    activity: "starting",
    problems: [],
    forge: false,
  });
  const pending = jsonFile(join(data, "pending.json"), z.record(z.string(), z.number()));
  const context = { ...given, live, metrics: createMetrics(pending) };

  const clone = new Clone({ top: join(data, "clone"), env: runEnv }, options, signal);
  const pins = new Pins();
  const revisions = new Revisions(context, clone, pins);
  const poller = new GitPoller(context, clone, () => updater.updateSoon());
  const onProgress = (): void => cache.refreshSoon();
  const executor = new Executor(context, {
    clone,
    pins,
    revisions,
    onProgress,
    onFilesReleased: () => updater.updateSoon(),
  });
  const triggers = new DriftTriggers(context, (stacks) => reconciler.loop.review(stacks));
  const reconciler: Reconciler = new Reconciler(context, {
    ...{ revisions, pins, executor, triggers },
    updateClone: (how) => updater.update(how),
    onTurnEnded: onProgress,
    healthIsCurrent: (path) => health.isCurrent(reconciler.loop.records.get(path)),
  });
  const cache = new FleetCache(context, revisions, reconciler);
  const updater: Updater = new Updater(context, { poller, revisions, pins, executor, reconciler, cache });
  const outside = new OutsidePoller(context, cache);
  const health: HealthWatcher = new HealthWatcher(context, cache);
  const reviewer = new Reviewer(context, { clone, revisions, slots: reconciler.slots });
  const offers = new Offers(context, { clone, revisions, reviewer, slots: reconciler.slots });

  let reviewed: string | undefined;
  cache.listen((snapshot) => {
    triggers.update(snapshot);
    live.describe({ site: siteOfRemote(remote.url, snapshot.checkout.fleet.settings.forge, options.env) });
    if (snapshot.checkout.head.id !== reviewed) reviewer.look();
    reviewed = snapshot.checkout.head.id;
  });
  signal.addEventListener("abort", () => void reconciler.loop.stop(), { once: true });

  const resume = async (): Promise<void> => {
    const former = await clone.reopen();
    live.describe({ branch: clone.branch });
    if (!former) return;
    await revisions.resume(former);
    await cache.refresh();
  };
  const follow = async (): Promise<void> => {
    // Nothing is admitted before the first fetch, so as not to apply a revision that has been replaced meanwhile.
    await poller.fetch();
    await Promise.all([poller.run(), updater.run(), reviewer.run(), offers.run()]);
  };

  const parts = { revisions, poller, updater, reconciler, triggers, cache, offers, propose: fixProposer() };
  const look = (): void => {
    poller.look();
    outside.look();
    reviewer.look();
    offers.look();
  };
  return {
    service: {
      live,
      look,
      ...createReader(context, parts),
      ...createActor(parts),
      ...createSettler({ ...parts, executor }),
    },
    async run() {
      const watching = [cache.run(), outside.run(), health.run(), keepNotifying(context, cache)];
      watching.push(auditCliApprovals(context, cache, audit));
      await attempt(context, "revision", resume);
      await Promise.all([follow(), ...watching]);
      await reconciler.loop.stop();
      triggers.close();
      await executor.close();
      await revisions.close();
    },
  };
}
