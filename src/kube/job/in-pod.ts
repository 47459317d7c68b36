import { mkdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageWithHint, UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import { readChunks, type Secret } from "../chunked-secret.ts";
import type { KubeClient } from "../client.ts";
import { isOutage } from "../errors.ts";
import { SECRET } from "../kinds.ts";
import type { ObjectRef } from "../objects.ts";
import {
  type Assignment,
  DELIVERY_MS,
  decodeJobStatus,
  type Ending,
  encodeJobStatus,
  type HandlerName,
  JOB_FORMATS,
  type JobStatus,
  type Progress,
  unpack,
} from "./job-status.ts";

const REPORT_EVERY_MS = 500;
const MAX_PROGRESS_CHARS = 128 * 1024;
const WRITE_ATTEMPTS = 60;

/** What a handler has in its pod. */
export interface JobSite {
  /** The format that `payload` is in. */
  format: number;
  payload: unknown;
  files: Buffer | undefined;
  /** Empty, and at the same path in every pod. */
  directory: string;
  namespace: string;
  env: NodeJS.ProcessEnv;
  /** Aborts when Kubernetes asks the pod to stop. */
  signal: AbortSignal;
  client: KubeClient;
  /** Passes plain JSON to whoever follows the Job. Events that come too fast for that are dropped, oldest first. */
  emit(event: unknown): void;
  /** Asks whoever follows the Job to take its deadline away. */
  liftDeadline(): void;
}

/** Its result is plain JSON of at most 16 MiB, and must compress to 800 KiB. */
export type JobHandler<Result = unknown> = (site: JobSite) => Promise<Result>;

export type Handlers = Record<HandlerName, () => Promise<JobHandler>>;

type Pod = Pick<JobSite, "client" | "namespace" | "env" | "signal">;

/** Does the work that a status Secret assigns, and leaves the result in it. */
export async function serveJob(pod: Pod, name: string, handlers: Handlers): Promise<Ending> {
  const ref = { ...SECRET, namespace: pod.namespace, name };
  const assignment = await awaitAssignment(pod, ref);
  const reporter = new Reporter(pod.client, ref);
  await reporter.deliver({});
  const finished = new AbortController();
  const reporting = reporter.reportUntil(finished.signal);
  const ending = await carryOut(assignment, pod, handlers, reporter).catch(failure);
  finished.abort();
  await reporting;
  await reporter.deliver({ ending }).catch((error: unknown) => reporter.deliver({ ending: failure(error) }));
  return ending;
}

async function awaitAssignment({ client, signal }: Pod, ref: ObjectRef): Promise<Assignment> {
  const deadline = performance.now() + DELIVERY_MS;
  while (!signal.aborted && performance.now() < deadline) {
    const secret = await client.get<Secret>(ref).catch(ifOutage);
    if (secret) return decodeJobStatus(secret).assignment;
    await pause(REPORT_EVERY_MS, signal);
  }
  throw new UserError(`the Secret ${ref.namespace}/${ref.name} with this Job's work did not arrive`);
}

async function carryOut(assignment: Assignment, pod: Pod, handlers: Handlers, reporter: Reporter): Promise<Ending> {
  const { format } = assignment;
  const newest = JOB_FORMATS[assignment.handler];
  if (!(format <= newest)) {
    throw new UserError(`the Job was given work in format ${format}, but its image reads format ${newest}`, {
      hint: "Use an image with the same version of Holdfast as the one that starts the Jobs.",
    });
  }
  const handler = await handlers[assignment.handler]();
  const payload = unpack(await readChunks(pod.client, assignment.payload));
  const files = assignment.files && (await readChunks(pod.client, assignment.files));
  const directory = join(tmpdir(), "holdfast");
  await mkdir(directory, { mode: 0o700 });
  const reports = { emit: (event: unknown) => reporter.add(event), liftDeadline: () => reporter.askToStay() };
  return { kind: "done", result: await handler({ ...pod, ...reports, format, payload, files, directory }) };
}

function failure(error: unknown): Ending {
  return { kind: "failed", reason: messageWithHint(error) };
}

/** For `.catch()`: an outage of the API server gives `undefined`, and any other error stands. */
function ifOutage(error: unknown): undefined {
  if (isOutage(error)) return undefined;
  throw error;
}

/** Keeps the latest events in the status Secret. */
class Reporter {
  readonly #client: KubeClient;
  readonly #ref: ObjectRef;
  readonly #progress: Progress = { first: 0, events: [] };
  #size = 0;
  #changed = false;

  constructor(client: KubeClient, ref: ObjectRef) {
    this.#client = client;
    this.#ref = ref;
  }

  add(event: unknown): void {
    this.#progress.events.push(event);
    this.#size += JSON.stringify(event).length;
    for (; this.#size > MAX_PROGRESS_CHARS; this.#progress.first++) {
      this.#size -= JSON.stringify(this.#progress.events.shift()).length;
    }
    this.#changed = true;
  }

  askToStay(): void {
    this.#progress.mustStay = true;
    this.#changed = true;
  }

  /** Progress is a courtesy: no failure to report it may disturb the work. */
  async reportUntil(finished: AbortSignal): Promise<void> {
    while (!finished.aborted) {
      if (this.#changed) await this.#write({}).catch(() => undefined);
      await pause(REPORT_EVERY_MS, finished);
    }
  }

  async deliver(entries: Partial<JobStatus>): Promise<void> {
    for (let attempt = 1; attempt < WRITE_ATTEMPTS; attempt++) {
      if (await this.#write(entries).catch(ifOutage)) return;
      await pause(1000);
    }
    await this.#write(entries);
  }

  async #write(entries: Partial<JobStatus>): Promise<object> {
    this.#changed = false;
    const data = encodeJobStatus({ progress: this.#progress, ...entries });
    return this.#client.patch(this.#ref, "merge", { data }, { metadataOnly: true });
  }
}
