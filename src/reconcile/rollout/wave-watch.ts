/** A command has no watches. While a wave goes by another's health, it asks the cluster every few seconds. */
import { formatDuration } from "../../base/duration.ts";
import { unlessBug } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { resolveCommit } from "../../git/repository.ts";
import { lookAtHealth } from "../look-at-health.ts";
import { following, lookOutside } from "../look-outside.ts";
import type { Loop } from "../loop.ts";
import type { Gate } from "./gate.ts";
import { ordersIn } from "./waves.ts";

const POLL_MS = 2000;
const CURRENT_FOR_MS = 30_000;

export interface WatchOptions {
  signal: AbortSignal;
  /** Tells a person what the command waits for. */
  say?: ((line: string) => void) | undefined;
}

export class WaveWatch {
  readonly #checkout: Checkout;
  readonly #options: WatchOptions;
  readonly #lookedAt = new Map<string, number>();
  #said: string | undefined;

  constructor(checkout: Checkout, options: WatchOptions) {
    this.#checkout = checkout;
    this.#options = options;
  }

  isCurrent(path: string): boolean {
    return Date.now() - (this.#lookedAt.get(path) ?? 0) < CURRENT_FOR_MS;
  }

  /** Resolves once nothing runs, and no wave is worth waiting for. Each wave has `timeouts.health`. */
  async follow(loop: Loop): Promise<void> {
    const { signal } = this.#options;
    const { settings } = this.#checkout.fleet;
    let deadline: number | undefined;
    const hasWaves = ordersIn(this.#checkout.fleet).length > 0;
    while (hasWaves && !signal.aborted) {
      const wasBusy = !loop.isIdle;
      await untilIdle(loop, POLL_MS);
      // A ledger that is out of reach for a moment must not end the command under its engines.
      const superseded = await this.#isSuperseded().catch(unlessBug);
      if (superseded && loop.isIdle) break;
      if (superseded === false) await this.#look(loop).catch(unlessBug);
      if (wasBusy || !loop.isIdle) {
        deadline = undefined;
        continue;
      }
      deadline ??= Date.now() + settings.timeouts.health;
      if (!this.#isWorthWaiting(loop.gates(), deadline)) break;
      await pause(Math.min(POLL_MS, deadline - Date.now()), signal);
    }
    await loop.idle();
  }

  async #look(loop: Loop): Promise<void> {
    const watched = new Set(loop.watchedForWaves());
    if (watched.size === 0 && loop.gates().length === 0) return;
    const startedAt = Date.now();
    const stacks = this.#checkout.fleet.stacks.filter(({ path }) => watched.has(path));
    // What a wave has just applied may be an outside input of one of its own stacks.
    if (stacks.some(({ path }) => !this.#lookedAt.has(path)))
      await lookOutside(this.#checkout, following(this.#checkout), this.#options.signal);
    await lookAtHealth(this.#checkout, stacks, this.#options.signal);
    // The ledger also brings an approval that was given meanwhile.
    await loop.load(this.#checkout);
    for (const path of watched) this.#lookedAt.set(path, startedAt);
    loop.reviewGated();
  }

  #isWorthWaiting(gates: Gate[], deadline: number): boolean {
    const now = Date.now();
    const reason = gates.find(({ passing, until = now }) => passing && until < deadline)?.reasons[0];
    if (reason !== undefined && reason !== this.#said)
      this.#options.say?.(`${reason} (for up to ${formatDuration(Math.ceil((deadline - now) / 1000) * 1000)})`);
    this.#said = reason;
    return reason !== undefined;
  }

  /** A newer revision ends the wait, whether another sync has brought it or this checkout has moved to it. */
  async #isSuperseded(): Promise<boolean> {
    const { repo, head, ledger } = this.#checkout;
    const [now, { latest = head }] = await Promise.all([resolveCommit(repo, "HEAD"), ledger.fleet()]);
    return now.id !== head.id || latest.id !== head.id;
  }
}

async function untilIdle(loop: Loop, ms: number): Promise<void> {
  const timer = new AbortController();
  await Promise.race([loop.idle(), pause(ms, timer.signal)]);
  timer.abort();
}
