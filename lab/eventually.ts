import { setTimeout as sleep } from "node:timers/promises";

/**
 * Repeats `attempt` until it neither throws nor returns `false`, and returns its result.
 * At the deadline it throws the last error.
 */
export async function eventually<T>(
  attempt: () => T | Promise<T>,
  { timeout = 120_000, interval = 100 }: { timeout?: number; interval?: number } = {},
): Promise<Exclude<T, false>> {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const result = await attempt();
      if (result !== false) return result as Exclude<T, false>;
      throw new Error(`still false after ${timeout} ms: ${attempt}`);
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await sleep(interval);
  }
}
