import { setTimeout } from "node:timers/promises";

/** Waits for `ms`, or less if `signal` aborts. It never rejects: the caller looks at the signal. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => {});
}
