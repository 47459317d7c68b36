/** `setTimeout` fires at once if it is asked to wait longer than this, which is about 25 days. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Deadline {
  signal: AbortSignal;
  /** Call it when the work is over. */
  clear(): void;
}

/**
 * A signal that aborts after `ms`, or when `outer` does. `AbortSignal.any` will not do on Node 20: the garbage collector
 * can take a timeout that only it refers to, which then never fires, and each call leaves a reference on `outer`.
 */
export function startDeadline(ms: number, outer?: AbortSignal): Deadline {
  const stop = new AbortController();
  const expire = (): void => stop.abort(new DOMException("The operation timed out", "TimeoutError"));
  const passOn = (): void => stop.abort(outer?.reason);
  const timer = setTimeout(expire, Math.min(ms, LONGEST_TIMER_MS));
  outer?.addEventListener("abort", passOn);
  if (outer?.aborted) passOn();
  return {
    signal: stop.signal,
    clear() {
      clearTimeout(timer);
      outer?.removeEventListener("abort", passOn);
    },
  };
}

/** Runs `work` with a signal that aborts after `ms`, or when `outer` does. */
export async function withDeadline<Result>(
  ms: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const deadline = startDeadline(ms, outer);
  try {
    return await work(deadline.signal);
  } finally {
    deadline.clear();
  }
}
