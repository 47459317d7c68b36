import { formatDuration } from "../../base/duration.ts";
import { pause } from "../../base/pause.ts";
import type { Secret } from "../chunked-secret.ts";
import type { KubeClient } from "../client.ts";
import { ifNotFound, isOutage } from "../errors.ts";
import { SECRET } from "../kinds.ts";
import type { ObjectRef } from "../objects.ts";
import { DELIVERY_MS, decodeJobStatus, type Ending, type JobStatus } from "./job-status.ts";
import { JOB, JOB_LABEL, type Job, START_TIMEOUT_NOTE } from "./manifest.ts";
import { hasLivePod, troubleOf } from "./pods.ts";

const POLL_MS = 500;
const ASK_WHY_EVERY_MS = 5000;
const OUTAGE_MS = 5 * 60_000;

/**
 * `failed`: the handler threw, or the pod never started, so trying again will not help. `lost`: the runner went away
 * without a word, perhaps in the middle of an apply. `detached`: the Job goes on, or was never created.
 */
export type JobOutcome<Result> = Ending<Result> | { kind: "lost" | "busy"; reason: string } | { kind: "detached" };

export interface JobWatch<Event = unknown> {
  signal: AbortSignal;
  /** `stop` has the runner interrupt its engine, and waits for its result. `detach` leaves it running. */
  onAbort: "stop" | "detach";
  onEvent?(event: Event): void;
  /** Events came faster than they could be passed on. */
  onGap?(missed: number): void;
  /** Why the work has not started yet. */
  onWait?(reason: string): void;
}

export function refOf({ metadata }: Job): ObjectRef {
  return { ...JOB, namespace: metadata.namespace, name: metadata.name };
}

/** Follows one Job to its end, whoever started it. */
export class JobFollower<Result, Event> {
  readonly #client: KubeClient;
  readonly #job: Job;
  readonly #watch: JobWatch<Event>;
  #seen = 0;
  #started = false;
  #askedAt = performance.now();

  constructor(client: KubeClient, job: Job, watch: JobWatch<Event>) {
    this.#client = client;
    this.#job = job;
    this.#watch = watch;
  }

  async outcome(): Promise<JobOutcome<Result>> {
    const { signal, onAbort } = this.#watch;
    let answered = performance.now();
    while (!(signal.aborted && onAbort === "detach")) {
      try {
        const outcome = await this.#look();
        if (outcome) return outcome;
        answered = performance.now();
      } catch (error) {
        if (!isOutage(error) || performance.now() - answered > OUTAGE_MS) throw error;
      }
      await pause(POLL_MS, signal.aborted ? undefined : signal);
    }
    return { kind: "detached" };
  }

  async #look(): Promise<JobOutcome<Result> | undefined> {
    const found = await this.#client.get<Job>(refOf(this.#job));
    const job =
      found?.metadata.uid === this.#job.metadata.uid && !found?.metadata.deletionTimestamp ? found : undefined;
    // The status Secret is read after the end is seen, since a runner writes its result just before it exits.
    const end = job ? await this.#endOf(job) : "was deleted";
    const status = await this.#readStatus();
    if (status?.ending) return status.ending as Ending<Result>;
    const problem = end ?? (await this.#failureToStart(status));
    if (problem) {
      const { namespace, name } = this.#job.metadata;
      const reason = `the Job ${namespace}/${name} ${problem}`;
      return { kind: this.#started || !status ? "lost" : "failed", reason };
    }
    if (status?.progress?.mustStay && job?.spec.activeDeadlineSeconds) {
      await this.#client.patch(refOf(job), "merge", { spec: { activeDeadlineSeconds: null } }).catch(ifNotFound);
    }
    if (this.#watch.signal.aborted && this.#watch.onAbort === "stop" && !job?.spec.suspend) {
      // Kubernetes ends the pods of a suspended Job gracefully, and keeps the Job, and with it the status Secret.
      await this.#client.patch(refOf(this.#job), "merge", { spec: { suspend: true } }).catch(ifNotFound);
    }
    return undefined;
  }

  async #endOf(job: Job): Promise<string | undefined> {
    const has = (...types: string[]): { reason?: string } | undefined =>
      job.status?.conditions?.find(({ type, status }) => types.includes(type) && status === "True");
    const ending = has("Failed", "FailureTarget", "Complete", "Suspended");
    if (!ending || (await hasLivePod(this.#client, job))) return undefined;
    if (job.spec.suspend) return "was stopped";
    if (ending.reason === "DeadlineExceeded") return "passed its deadline";
    return `lost its pod: ${(await troubleOf(this.#client, job)) ?? "it was deleted"}`;
  }

  async #readStatus(): Promise<JobStatus | undefined> {
    const { namespace, labels } = this.#job.metadata;
    const secret = await this.#client.get<Secret>({ ...SECRET, namespace, name: labels?.[JOB_LABEL] ?? "none" });
    const status = secret && decodeJobStatus(secret);
    if (!status?.progress) return status;
    const { first, events } = status.progress;
    if (first > this.#seen) this.#watch.onGap?.(first - this.#seen);
    for (const event of events.slice(Math.max(0, this.#seen - first))) this.#watch.onEvent?.(event as Event);
    this.#seen = first + events.length;
    this.#started = true;
    return status;
  }

  async #failureToStart(status: JobStatus | undefined): Promise<string | undefined> {
    if (this.#started) return undefined;
    const { creationTimestamp = "", annotations } = this.#job.metadata;
    const age = this.#client.now() - Date.parse(creationTimestamp);
    if (!status && age > DELIVERY_MS) return "was never given its work";
    const limit = Number(annotations?.[START_TIMEOUT_NOTE]);
    if (age <= limit && performance.now() - this.#askedAt < ASK_WHY_EVERY_MS) return undefined;
    this.#askedAt = performance.now();
    const trouble = await troubleOf(this.#client, this.#job);
    if (age > limit) return `did not start within ${formatDuration(limit)}${trouble ? `: ${trouble}` : ""}`;
    if (trouble) this.#watch.onWait?.(trouble);
    return undefined;
  }
}
