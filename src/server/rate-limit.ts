const MOST_CALLERS = 10_000;

/** A token bucket for each caller. */
export class RateLimit {
  readonly #burst: number;
  readonly #perMs: number;
  readonly #buckets = new Map<string, { left: number; at: number }>();

  constructor({ burst, perMinute }: { burst: number; perMinute: number }) {
    this.#burst = burst;
    this.#perMs = perMinute / 60_000;
  }

  /** Seconds until the caller may go on, or 0 if it may now. */
  wait(caller: string, now = performance.now()): number {
    return Math.max(0, Math.ceil((1 - this.#left(caller, now)) / this.#perMs / 1000));
  }

  /** As `wait`, and counts the call if it may go on. */
  take(caller: string, now = performance.now()): number {
    const wait = this.wait(caller, now);
    if (wait > 0) return wait;
    const left = this.#left(caller, now) - 1;
    // A Map keeps insertion order, so this leaves the caller not seen for longest at the front.
    this.#buckets.delete(caller);
    this.#buckets.set(caller, { left, at: now });
    if (this.#buckets.size > MOST_CALLERS) this.#buckets.delete(this.#buckets.keys().next().value ?? "");
    return 0;
  }

  #left(caller: string, now: number): number {
    const bucket = this.#buckets.get(caller);
    return bucket ? Math.min(this.#burst, bucket.left + (now - bucket.at) * this.#perMs) : this.#burst;
  }
}
