/** Runs each stack as a Kubernetes Job, in the ledger's namespace. */
import { messageWithHint, UserError } from "../base/errors.ts";
import { count } from "../base/words.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import { dropMovedSources } from "../fleet/terragrunt/stacks/remote.ts";
import { cacheDirectoryOf } from "../git/revision-tree.ts";
import type { KubeClient } from "../kube/client.ts";
import type { JobOutcome, JobWatch } from "../kube/job/follow.ts";
import { JOB, type JobKey, KEY_NOTE, WORK_NOTE } from "../kube/job/manifest.ts";
import { JobPool, type JobRequest } from "../kube/job/pool.ts";
import { labelValue } from "../kube/names.ts";
import type { HasMetadata } from "../kube/objects.ts";
import type { KubernetesAddress, Ledger } from "../ledger/ledger.ts";
import type { Intent, RunRecord } from "../ledger/records.ts";
import { INPUTS_CHANGED } from "../run/outcome.ts";
import { moveToSecrets } from "../run/recovery/unsaved-state.ts";
import type { RunEvent, RunRequest, RunResult } from "../run/request.ts";
import { runnerFailed } from "../run/transitions.ts";
import type { StackPayload } from "./job-main.ts";
import { type JobSource, JobSources, SOURCE_LABEL } from "./job-source.ts";
import type { Runner, RunnerEnvironment, Watcher } from "./runner.ts";

/** A stack may read these, but they describe the machine, and the pod has its own. */
const OF_THE_MACHINE = /^(PATH|HOME|PWD|USER|HOSTNAME|TMPDIR|KUBECONFIG|KUBE_CONFIG_PATHS?|KUBERNETES_\w+)$/;
const RECORDING_MS = 30_000;
/** On the Jobs of a daemon: the name of its ledger. */
const DAEMON_LABEL = "holdfast.dev/daemon";
const INTENT_LABEL = "holdfast.dev/intent";

/** A Job that an earlier daemon started, and whose result nobody has collected. */
export interface InheritedJob {
  stack: string;
  run: string;
  intent: Intent;
}

interface Cluster {
  client: KubeClient;
  address: KubernetesAddress;
}

/** `outdated`: the stack's files changed before its Job was made. */
type Attempt = JobOutcome<RunResult> | { kind: "outdated"; reason: string };

/** Throws unless these settings let Jobs run. */
export function requireJobSettings(settings: Settings, ledger: Ledger, env: NodeJS.ProcessEnv): void {
  clusterOf(ledger);
  jobImage(settings, env);
}

export function jobImage(settings: Settings, env: NodeJS.ProcessEnv): string {
  const image = settings.jobs.image ?? env.HOLDFAST_IMAGE;
  if (image) return image;
  throw new UserError("a Job needs an image that has holdfast, git and the engines", {
    hint: "Build one from Holdfast's Dockerfile, and name it as jobs.image in holdfast.yaml or in HOLDFAST_IMAGE.",
  });
}

export class JobRunner implements Runner {
  readonly #sources = new JobSources();
  readonly #daemon: boolean;

  /** When a command is interrupted, it stops its Jobs. A `daemon` leaves them running, for the next one to pick up. */
  constructor({ daemon }: { daemon: boolean }) {
    this.#daemon = daemon;
  }

  /** A pod that is lost is followed by another, which finds the dead run in the ledger and recovers as any run would. */
  async run(first: RunRequest, environment: RunnerEnvironment): Promise<RunResult> {
    const { ledger, signal, report } = environment;
    const { client, address } = clusterOf(ledger);
    const startedAt = new Date().toISOString();
    const source = this.#sources.use(client, address.namespace, environment.repo);
    const inputs = copyInputs(source.packed, first, environment).finally(environment.onFilesCopied);
    try {
      for (let attempt = 1; ; attempt++) {
        const request = attempt === 1 ? first : { ...first, id: `${first.id}-${attempt}` };
        const from = { stack: request.stack.path, run: request.id };
        const outcome = await this.#launch(request, environment, inputs).catch(failure);
        const known = await resultOf(outcome, request.id, ledger);
        if (!known && outcome.kind === "lost" && attempt < request.settings.retry.attempts && !signal.aborted) {
          report({ ...from, type: "phase", phase: "waiting", detail: `${outcome.reason}; starting another` });
          continue;
        }
        const result = known ?? (await recordWithoutResult(outcome, request, environment, startedAt));
        await dropMovedSources(cacheDirectoryOf(environment.repo), request.stack, result.record.reasons);
        // A daemon's Job that goes on without it has not ended.
        if (!(this.#daemon && outcome.kind === "detached")) report({ ...from, type: "end", record: result.record });
        return result;
      }
    } finally {
      source.release();
    }
  }

  async inherited(ledger: Ledger): Promise<InheritedJob[]> {
    const { client, address } = clusterOf(ledger);
    const labelSelector = `${DAEMON_LABEL}=${labelValue(address.name)}`;
    const jobs = await client.list<HasMetadata>(JOB, {
      namespace: address.namespace,
      labelSelector,
      metadataOnly: true,
    });
    return jobs.items.map(({ metadata: { annotations = {}, labels = {} } }) => ({
      stack: annotations[KEY_NOTE]?.slice(address.name.length + 1) ?? "",
      run: annotations[WORK_NOTE] ?? "",
      intent: labels[INTENT_LABEL] as Intent,
    }));
  }

  /** Follows an inherited Job to its end. Should its pod be lost, the stack's next run recovers. */
  async pickUp({ stack, run }: InheritedJob, ledger: Ledger, watcher: Watcher): Promise<void> {
    const { client, address } = clusterOf(ledger);
    const watch = this.#watch({ stack, run }, watcher);
    const outcome = await new JobPool(client).attach<RunResult, RunEvent>(keyOf(address, stack), watch);
    const result = outcome && (await resultOf(outcome, run, ledger));
    if (result) watcher.report({ stack, run, type: "end", record: result.record });
    this.#sources.sweepSoon(client, address.namespace);
  }

  close(): Promise<void> {
    return this.#sources.sweep();
  }

  async #launch(
    request: RunRequest,
    environment: RunnerEnvironment,
    inputs: Promise<Inputs | undefined>,
  ): Promise<Attempt> {
    const copied = await inputs;
    if (!copied) return { kind: "outdated", reason: INPUTS_CHANGED };
    const { client, address } = clusterOf(environment.ledger);
    const job = jobFor(request, environment, copied);
    if (this.#daemon) job.labels = { ...job.labels, [DAEMON_LABEL]: labelValue(address.name) };
    await copied.source.send(client);
    return new JobPool(client).run(job, this.#watch({ stack: request.stack.path, run: request.id }, environment));
  }

  #watch(from: { stack: string; run: string }, { signal, report }: Watcher): JobWatch<RunEvent> {
    return {
      signal,
      onAbort: this.#daemon ? "detach" : "stop",
      onEvent: report,
      onGap: (missed) =>
        report({
          ...from,
          type: "log",
          line: `(${count(missed, "line")} left out: the run's log has them once it ends)`,
        }),
      onWait: (detail) => report({ ...from, type: "phase", phase: "waiting", detail }),
    };
  }
}

function clusterOf({ cluster, address }: Ledger): Cluster {
  if (cluster && address.kind === "kubernetes") return { client: cluster, address };
  throw new UserError("--runner job needs the Kubernetes ledger: a Job cannot reach the embedded one", {
    hint: "Add to holdfast.yaml:\nledger: { kubernetes: { namespace: holdfast } }",
  });
}

/** One Job for a stack at a time, so that a pod which starts late cannot come after that of a later sync. */
function keyOf({ namespace, name }: KubernetesAddress, stack: string): JobKey {
  return { namespace, key: `${name}:${stack}` };
}

interface Inputs {
  source: JobSource;
  untracked: Buffer | undefined;
}

/** All that a Job needs from this disk. `undefined` if the stack's files are no longer those of the request. */
async function copyInputs(
  packed: Promise<JobSource>,
  request: RunRequest,
  environment: RunnerEnvironment,
): Promise<Inputs | undefined> {
  const { stack } = request;
  const source = await packed;
  const untracked = await source.untrackedInputs(stack);
  // A local run that was killed may have left a state here, which the pod must find.
  const { journal, interrupted = [] } = await environment.ledger.stack(stack.path);
  await moveToSecrets({ ...environment, request }, [...interrupted, ...(journal ? [journal] : [])]);
  const current = environment.refingerprint?.(stack) ?? stack.fingerprint;
  return current === stack.fingerprint ? { source, untracked } : undefined;
}

function jobFor(
  request: RunRequest,
  { ledger, repo, env }: RunnerEnvironment,
  { source, untracked }: Inputs,
): JobRequest {
  const { stack, settings } = request;
  const { address } = clusterOf(ledger);
  const names = stack.inputs.filter(({ kind, name }) => kind === "variable" && !OF_THE_MACHINE.test(name));
  const payload: StackPayload = {
    order: request,
    ledger: { ...address, context: undefined },
    source: source.chunks,
    prefix: repo.prefix,
    variables: Object.fromEntries(names.map(({ name }) => [name, env[name]])),
  };
  const { serviceAccount, podTemplate, startTimeout } = settings.jobs;
  const image = jobImage(settings, env);
  return {
    ...keyOf(address, stack.path),
    work: request.id,
    handler: "stack",
    payload,
    files: untracked,
    pod: { image, serviceAccount, template: podTemplate, graceMs: settings.timeouts.stop + RECORDING_MS },
    labels: { [SOURCE_LABEL]: source.chunks.name, [INTENT_LABEL]: request.intent },
    deadlineMs: deadlineOf(request),
    startTimeoutMs: startTimeout,
    patienceMs: settings.lockTimeout,
  };
}

/** A backstop: each step has a deadline of its own, which the runner enforces. */
function deadlineOf({ stack, settings: { timeouts, lockTimeout, retry } }: RunRequest): number {
  const commands = Object.values(stack.settings.hooks).flat().length + Object.keys(stack.settings.envFrom).length + 1;
  return 2 * lockTimeout + commands * timeouts.hook + retry.attempts * (timeouts.init + timeouts.plan + timeouts.apply);
}

function failure(error: unknown): Attempt {
  if (!(error instanceof UserError)) throw error;
  return { kind: "failed", reason: messageWithHint(error) };
}

/** A Job may be lost after its run is over, and then the ledger says how that went. */
async function resultOf(outcome: Attempt, run: string, ledger: Ledger): Promise<RunResult | undefined> {
  if (outcome.kind === "done") return outcome.result;
  const stored = outcome.kind === "lost" ? await ledger.run(run) : undefined;
  return stored && { record: stored.run, ran: true };
}

/** Records a run that no pod finished. */
async function recordWithoutResult(
  attempt: Attempt,
  request: RunRequest,
  { ledger, signal }: RunnerEnvironment,
  startedAt: string,
): Promise<RunResult> {
  const { id, stack, intent, revision } = request;
  const reasons = ["reason" in attempt ? attempt.reason : "not started: interrupted"];
  const interrupted = attempt.kind === "outdated" || signal.aborted;
  const outcome = attempt.kind === "busy" ? "locked" : interrupted ? "interrupted" : "failed";
  const endedAt = new Date().toISOString();
  const record: RunRecord = {
    id,
    stack: stack.path,
    intent,
    revision,
    startedAt,
    endedAt,
    outcome,
    reasons,
    ...request.blame,
  };
  const ran = attempt.kind === "lost";
  if (outcome !== "failed") return { record, ran, deferred: "skipped" };
  await ledger.putRun(record, "");
  await ledger.updateStack(stack.path, (now) => runnerFailed(now, request, reasons, endedAt));
  return { record, ran };
}
