/**
 * A Job and whoever follows it talk through one Secret, so neither needs a route to the other and either may restart.
 * The starter writes `assignment`; the runner writes `progress` as it goes, and `ending` last.
 */
import { gunzipSync, gzipSync } from "node:zlib";
import { codeOf, UserError } from "../../base/errors.ts";
import { type ChunkedSecret, MAX_PART_BYTES, type Secret } from "../chunked-secret.ts";

/**
 * By handler, the format of the messages. Raise it for any change that an older image would misread. A runner reads
 * every format up to its own.
 */
export const JOB_FORMATS: Record<HandlerName, number> = { stack: 2, terraform: 1, review: 1 };
/** How long after creating a Job its starter may take to write the status Secret. After that, the starter has died. */
export const DELIVERY_MS = 120_000;

/** The controller reads what a tenant's pod has written. */
const MAX_ENTRY_BYTES = 16 * 2 ** 20;
const ENTRIES = ["assignment", "progress", "ending"] as const;

export type HandlerName = "stack" | "terraform" | "review";

export interface Assignment {
  format: number;
  handler: HandlerName;
  /** Gzipped JSON. */
  payload: ChunkedSecret;
  files?: ChunkedSecret | undefined;
}

/** The latest events. Its presence says that the runner has started. */
export interface Progress {
  /** How many came before these. */
  first: number;
  events: unknown[];
  /** The pod has the only copy of something, which it would lose at the Job's deadline. */
  mustStay?: true;
}

export type Ending<Result = unknown> = { kind: "done"; result: Result } | { kind: "failed"; reason: string };

export interface JobStatus {
  assignment: Assignment;
  progress?: Progress;
  ending?: Ending;
}

export function pack(value: unknown): Buffer {
  return gzipSync(JSON.stringify(value));
}

export function unpack<Value>(bytes: Buffer, maxOutputLength?: number): Value {
  return JSON.parse(gunzipSync(bytes, { maxOutputLength }).toString()) as Value;
}

export function encodeJobStatus(entries: Partial<JobStatus>): Record<string, string> {
  const packed = Object.entries(entries).map(([key, value]) => [key, pack(value)] as const);
  if (packed.reduce((size, [, bytes]) => size + bytes.length, 0) > MAX_PART_BYTES) {
    throw new UserError("the Job finished, but its result is too large for a Secret");
  }
  return Object.fromEntries(packed.map(([key, bytes]) => [key, bytes.toString("base64")]));
}

export function decodeJobStatus({ data = {} }: Secret): JobStatus {
  try {
    const entries = ENTRIES.flatMap((key) =>
      data[key] ? [[key, unpack(Buffer.from(data[key], "base64"), MAX_ENTRY_BYTES)]] : [],
    );
    return Object.fromEntries(entries) as JobStatus;
  } catch (error) {
    if (codeOf(error) !== "ERR_BUFFER_TOO_LARGE") throw error;
    throw new UserError(`the Job's result unpacks to more than the limit of ${MAX_ENTRY_BYTES / 2 ** 20} MiB`);
  }
}
