import { randomBytes } from "node:crypto";
import { withDeadline } from "../../base/deadline.ts";
import { pause } from "../../base/pause.ts";
import {
  type ChunkedSecret,
  describeChunks,
  MAX_CHUNKED_BYTES,
  partsOf,
  tooLargeToSend,
  writeChunks,
} from "../chunked-secret.ts";
import type { KubeClient } from "../client.ts";
import { ifConflict } from "../errors.ts";
import { SECRET } from "../kinds.ts";
import { MANAGED_BY_HOLDFAST } from "../names.ts";
import type { HasMetadata } from "../objects.ts";
import { JobFollower, type JobOutcome, type JobWatch, refOf } from "./follow.ts";
import { type Assignment, encodeJobStatus, type HandlerName, JOB_FORMATS, pack } from "./job-status.ts";
import { JOB, JOB_LABEL, type Job, type JobKey, type JobShape, jobManifest, jobRef, WORK_NOTE } from "./manifest.ts";
import { grantOwnSecrets } from "./own-secrets.ts";

/** How long the starter of a finished Job has to read its result, before whoever wants the name removes it. */
const COURTESY_MS = 3000;

export interface JobRequest extends JobShape {
  handler: HandlerName;
  /** Plain JSON. It travels in Secrets. */
  payload: unknown;
  files?: Buffer | undefined;
  /** For an account with no rights of its own: it is allowed the Secrets of this Job, and no others. */
  grantOwnSecrets?: boolean;
  /** How long to wait for other work under the same key, before giving `busy`. By default, until it ends. */
  patienceMs?: number | undefined;
}

interface Parcel {
  bytes: Buffer;
  chunks: ChunkedSecret;
}

/** With `keep`, a finished Job and its result stay until `remove`, so that a crash before that loses nothing. */
type Watch<Event> = JobWatch<Event> & { keep?: boolean };

/** Runs work as Kubernetes Jobs, at most `limit` at once. The Jobs do not depend on this process. */
export class JobPool {
  readonly #client: KubeClient;
  readonly #limit: number;
  readonly #waiting = new Set<() => void>();
  #active = 0;

  constructor(client: KubeClient, limit = Number.POSITIVE_INFINITY) {
    this.#client = client;
    this.#limit = limit;
  }

  /** Starts the work, or picks up the Job that is already doing it. Other work under its key is waited for first. */
  async run<Result, Event = unknown>(request: JobRequest, watch: Watch<Event>): Promise<JobOutcome<Result>> {
    if ((request.files?.length ?? 0) > MAX_CHUNKED_BYTES) throw tooLargeToSend();
    await this.#takeTurn(watch.signal);
    try {
      while (!watch.signal.aborted) {
        const job = (await this.#client.get<Job>(jobRef(request))) ?? (await this.#launch(request));
        if (!job) continue;
        if (typeof job === "string") return { kind: "failed", reason: job };
        if (job.metadata.annotations?.[WORK_NOTE] === request.work) return await this.#follow(job, watch);
        if (!(await this.#outwait(job, request, watch)) && !watch.signal.aborted) {
          return { kind: "busy", reason: `the Job ${request.namespace}/${job.metadata.name} is still at work on it` };
        }
      }
      return { kind: "detached" };
    } finally {
      this.#endTurn();
    }
  }

  /** Follows whatever Job there is under a key. It counts against the limit, but does not wait: it runs already. */
  async attach<Result, Event = unknown>(key: JobKey, watch: Watch<Event>): Promise<JobOutcome<Result> | undefined> {
    const job = await this.#client.get<Job>(jobRef(key));
    if (!job) return undefined;
    this.#active++;
    return this.#follow<Result, Event>(job, watch).finally(() => this.#endTurn());
  }

  async remove(key: JobKey): Promise<void> {
    const job = await this.#client.get<Job>(jobRef(key));
    if (job) await this.#delete(job);
  }

  async #follow<Result, Event>(job: Job, watch: Watch<Event>): Promise<JobOutcome<Result>> {
    const outcome = await new JobFollower<Result, Event>(this.#client, job, watch).outcome();
    // A Job that cannot be deleted now is replaced by the next, or expires; its result matters more.
    if (outcome.kind !== "detached" && !watch.keep) await this.#delete(job).catch(() => undefined);
    return outcome;
  }

  /** Creating the Job is what settles a race for the key, so it comes first, and owns the Secrets that follow. */
  async #launch(request: JobRequest): Promise<Job | string | undefined> {
    const { namespace, pod } = request;
    const account = {
      apiVersion: "v1",
      kind: "ServiceAccount",
      plural: "serviceaccounts",
      namespace,
      name: pod.serviceAccount,
    };
    // Kubernetes would accept the Job and never make its pod. The right to look is optional.
    if (!(await this.#client.get(account, { metadataOnly: true }).catch(() => true))) {
      return `the service account ${namespace}/${pod.serviceAccount} does not exist`;
    }
    const statusName = `${jobRef(request).name}-${randomBytes(4).toString("hex")}`;
    const parcel = (suffix: string, bytes: Buffer): Parcel => ({
      bytes,
      chunks: describeChunks(namespace, `${statusName}-${suffix}`, bytes),
    });
    const payload = parcel("payload", pack(request.payload));
    const files = request.files && parcel("files", request.files);
    const parcels = files ? [payload, files] : [payload];
    if (request.grantOwnSecrets) {
      const others = parcels.flatMap(({ chunks }) => partsOf(chunks).map(({ name }) => name));
      await grantOwnSecrets(this.#client, request, { status: statusName, others });
    }
    const { handler } = request;
    const assignment = { format: JOB_FORMATS[handler], handler, payload: payload.chunks, files: files?.chunks };
    const job = await this.#client.create<Job>(JOB, jobManifest(request, statusName)).catch(ifConflict);
    try {
      if (job) await this.#deliver(job, statusName, assignment, parcels);
      return job;
    } catch (error) {
      if (job) await this.#delete(job).catch(() => undefined);
      throw error;
    }
  }

  async #deliver(job: Job, statusName: string, assignment: Assignment, parcels: Parcel[]): Promise<void> {
    const { namespace } = job.metadata;
    const metadata = {
      labels: { ...MANAGED_BY_HOLDFAST, [JOB_LABEL]: statusName },
      ownerReferences: [
        { apiVersion: JOB.apiVersion, kind: JOB.kind, name: job.metadata.name, uid: job.metadata.uid ?? "" },
      ],
    };
    for (const { chunks, bytes } of parcels) await writeChunks(this.#client, chunks, bytes, metadata);
    const body = { metadata: { ...metadata, namespace, name: statusName }, data: encodeJobStatus({ assignment }) };
    await this.#client.create(SECRET, body, { metadataOnly: true });
  }

  /** Waits for someone else's Job and clears it away. False if it outlasted our patience. */
  async #outwait(
    job: Job,
    { patienceMs = Number.POSITIVE_INFINITY }: JobRequest,
    { signal, onWait }: Watch<never>,
  ): Promise<boolean> {
    onWait?.(`the Job ${job.metadata.namespace}/${job.metadata.name} came first`);
    // The first look always takes place, so that even with no patience a finished Job is cleared.
    const outcome = await withDeadline(patienceMs, signal, (waiting) =>
      new JobFollower(this.#client, job, { signal: waiting, onAbort: "detach" }).outcome(),
    );
    if (outcome.kind === "detached") return false;
    await pause(COURTESY_MS, signal);
    await this.#delete(job);
    return true;
  }

  /** The Secrets would go with their owner, but they may hold credentials, so they are not left to wait for that. */
  async #delete(job: Job): Promise<void> {
    const { namespace, uid, labels } = job.metadata;
    const options = { preconditions: { uid }, propagationPolicy: "Background" } as const;
    await this.#client.delete(refOf(job), options).catch(ifConflict);
    const selector = { namespace, labelSelector: `${JOB_LABEL}=${labels?.[JOB_LABEL]}`, metadataOnly: true };
    for (const { metadata } of (await this.#client.list<HasMetadata>(SECRET, selector)).items) {
      await this.#client.delete({ ...SECRET, namespace, name: metadata.name });
    }
  }

  /** An abort ends the wait too. The caller then has a turn, and only to give it back. */
  async #takeTurn(signal: AbortSignal): Promise<void> {
    if (this.#active < this.#limit || signal.aborted) {
      this.#active++;
      return;
    }
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        this.#active++;
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
    });
  }

  #endTurn(): void {
    this.#active--;
    const [next] = this.#waiting;
    if (this.#active < this.#limit) next?.();
  }
}
