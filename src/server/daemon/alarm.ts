import { LONGEST_TIMER_MS } from "../../base/deadline.ts";

/** What one loop sleeps on. A ring while it is awake is kept for its next sleep, and many rings count as one. */
export class Alarm {
  readonly #signal: AbortSignal;
  #rung = false;
  #wake: (() => void) | undefined;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.ring(), { once: true });
  }

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }

  /** Until it is rung, or for `ms`. Says whether the loop should go on. */
  async sleep(ms = Number.POSITIVE_INFINITY): Promise<boolean> {
    if (!this.#rung && !this.#signal.aborted) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
        this.#wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
    this.#rung = false;
    return !this.#signal.aborted;
  }
}
