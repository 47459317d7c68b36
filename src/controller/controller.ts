import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { mkdir, rm } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import type { Logger } from "pino";
import { messageWithHint, UserError } from "../base/errors.ts";
import { lockFile } from "../base/file-lock.ts";
import { bind, listenAddress, originOf } from "../base/listen.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasStatus } from "../kube/errors.ts";
import { type Election, whileLeading } from "../kube/leader-election.ts";
import { keyOf, TERRAFORM } from "./api/terraform.ts";
import type { Context } from "./context.ts";
import { serverFor } from "./endpoints.ts";
import { Informers } from "./informers.ts";
import { createMetrics, type Metrics, type Term } from "./metrics.ts";
import { objectQueue } from "./queue.ts";
import { heldBy } from "./reconcile/dependencies.ts";
import { reconcileObject } from "./reconcile/reconcile-object.ts";
import { jobRunners } from "./runner/jobs.ts";
import { localRunners } from "./runner/local.ts";
import { GitSources } from "./source/git-sources.ts";
import { ArtifactStore } from "./source/store.ts";
import { eventRecorder } from "./status/events.ts";

const LOOK_WORKERS = 4;
const FETCH_WORKERS = 4;
const SCRATCH_LOCK_WAIT_MS = 500;
const REPEAT_WARNING_MS = 5 * 60_000;

export interface ControllerOptions {
  client: KubeClient;
  env: NodeJS.ProcessEnv;
  log: Logger;
  signal: AbortSignal;
  runner: { kind: "local" } | { kind: "job"; image: string };
  /** By default, all. */
  namespace: string | undefined;
  concurrency: number;
  engine: string | undefined;
  sources: "auto" | "flux" | "builtin";
  allowCrossNamespace: boolean;
  eventsAddress: string | undefined;
  listen: string;
  advertise: string | undefined;
  data: string;
  leaseMs: number;
}

/** The state that survives losing and regaining leadership. */
interface Host extends ControllerOptions {
  store: ArtifactStore;
  metrics: Metrics;
  address: string;
  scratch: string;
  term?: Term | undefined;
}

/** Reconciles Terraform objects whenever this process is the leader, until the signal aborts. */
export async function runController(options: ControllerOptions): Promise<void> {
  const { client, log, namespace, data } = options;
  await client.discover(TERRAFORM).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    throw new UserError(error.message, { hint: "Install the CRDs: holdfast crds | kubectl apply --server-side -f -" });
  });
  const { scratch, release } = await claimScratch(data);
  const store = new ArtifactStore(join(scratch, "artifacts"));
  const metrics = createMetrics(() => host.term);
  const host: Host = { ...options, store, metrics, scratch, address: "" };
  // A standby replica reports ready too, or a rolling update could never replace the leader.
  const ready = (): boolean => host.term?.informers.synced ?? true;
  const server = serverFor({ registry: metrics.registry, ready, artifact: (path) => store.fileAt(path) });
  const listen = listenAddress(options.listen);
  const port = await bind(server, listen);
  host.address = options.advertise?.replace(/\/$/, "") ?? originOf({ ...listen, port }, hostname());
  log.info({ address: host.address, runner: options.runner.kind, namespace }, "started");
  if (options.runner.kind === "local") {
    log.warn(
      "the local runner gives tenants no isolation: every object runs on this machine, with the controller's credentials",
    );
  }
  try {
    await whileLeading(electionFor(options), (term) => lead(host, term));
  } finally {
    server.close();
    server.closeAllConnections();
    await release();
  }
}

function electionFor({ client, signal, env, namespace, leaseMs, log }: ControllerOptions): Election {
  return {
    client,
    signal,
    namespace: env.POD_NAMESPACE || namespace || client.namespace || "default",
    name: `holdfast-controller${namespace ? `-${namespace}` : ""}`,
    identity: `${hostname()}_${randomBytes(4).toString("hex")}`,
    duration: leaseMs,
    onError: (error) => log.warn(`cannot update the Lease: ${messageWithHint(error)}`),
  };
}

/** Locks the first scratch directory that no running controller uses, and clears what a killed one left in it. */
async function claimScratch(data: string): Promise<{ scratch: string; release(): Promise<void> }> {
  await mkdir(data, { recursive: true, mode: 0o700 });
  for (let slot = 0; ; slot++) {
    const scratch = join(data, `sources-${slot}`);
    const lock = await lockFile(`${scratch}.in-use`, AbortSignal.timeout(SCRATCH_LOCK_WAIT_MS));
    if (!lock) continue;
    const clear = (): Promise<void> => rm(scratch, { recursive: true, force: true, maxRetries: 3 });
    await clear();
    await mkdir(scratch);
    return { scratch, release: () => clear().finally(() => lock.release()) };
  }
}

async function lead(host: Host, signal: AbortSignal): Promise<void> {
  const { client, log, metrics, namespace } = host;
  log.info("leading");
  setMaxListeners(0, signal);
  const onError = (key: string, error: unknown): void => {
    if (signal.aborted) return;
    metrics.onError();
    log.error(
      { object: key, stack: error instanceof UserError ? undefined : (error as Error).stack },
      messageWithHint(error),
    );
  };
  const git = await gitSources(host, signal);
  const context = contextFor(host, {
    signal,
    git,
    dependenciesAt: (key) => informers.objects.get(key)?.dependencies ?? [],
    heldBy: (key) => heldBy(key, informers.objects),
    neighboursOf: (key) => informers.neighboursOf(key),
  });
  const workers = { look: LOOK_WORKERS, run: host.concurrency };
  const { queue, slots } = objectQueue(workers, { onError, work: (key, lane) => reconcileObject(context, key, lane) });
  const fetches = objectQueue(
    { look: FETCH_WORKERS, run: 0 },
    { onError, work: async (key) => git?.reconcile(key) },
  ).queue;
  const warned = new Map<string, number>();
  const informers: Informers = new Informers({
    client,
    namespace,
    signal,
    // Queue runs that are already active straight into the run lane, so that they get their slots before new runs.
    wake: (key, resumes) => queue.schedule(key, { lane: resumes ? "run" : "look" }),
    wakeGitRepository: (key) => fetches.wake(key),
    onError(kind, error) {
      // A cluster need not have every kind of source.
      if (hasStatus(error, 404) || Date.now() - (warned.get(kind) ?? 0) < REPEAT_WARNING_MS) return;
      warned.set(kind, Date.now());
      log.warn(`cannot watch ${kind}: ${messageWithHint(error)}`);
    },
  });
  host.term = { slots, informers };
  await informers.run();
  await Promise.all([queue.stop(), fetches.stop()]);
  git?.close();
  host.term = undefined;
  log.info("no longer leading");
}

function contextFor(
  host: Host,
  term: Pick<Context, "signal" | "git" | "dependenciesAt" | "heldBy" | "neighboursOf">,
): Context {
  const { client, env, log, store, engine, data, runner, address, concurrency, allowCrossNamespace } = host;
  const record = eventRecorder(client, host.eventsAddress, (error) =>
    log.warn(`an Event was lost: ${messageWithHint(error)}`),
  );
  return {
    ...term,
    client,
    store,
    engine,
    policy: { runner: runner.kind, allowCrossNamespace },
    runners:
      runner.kind === "job"
        ? jobRunners({ client, image: runner.image, limit: concurrency, address })
        : localRunners({ client, env, data, log: (object, line) => log.info({ object }, line) }),
    recordEvent(object, event) {
      log[event.type === "Normal" ? "info" : "warn"]({ object: keyOf(object), reason: event.reason }, event.message);
      return record(object, event);
    },
    onRun(run) {
      log.info({ object: run.key, goal: run.goal, outcome: run.outcome, seconds: run.seconds }, "run ended");
      host.metrics.onRun(run);
    },
  };
}

/** Every installation of Flux has a Service called source-controller. */
async function gitSources(host: Host, signal: AbortSignal): Promise<GitSources | undefined> {
  const { client, store, scratch, address, env, sources, log } = host;
  const services = { apiVersion: "v1", kind: "Service", plural: "services" };
  const search = { fieldSelector: "metadata.name=source-controller", metadataOnly: true, signal };
  const hasFlux = (): Promise<boolean> =>
    client.list(services, search).then(
      ({ items }) => items.length > 0,
      () => false,
    );
  if (sources === "flux" || (sources === "auto" && (await hasFlux()))) return undefined;
  log.info("serving GitRepository objects in place of source-controller");
  return new GitSources({ client, store, scratch, address, env, signal, takeOver: sources === "builtin" });
}
