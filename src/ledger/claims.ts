import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UserError } from "../base/errors.ts";
import { identify, livenessOf, type ProcessId } from "../base/process-id.ts";
import { decode } from "./entries.ts";
import type { Claim } from "./ledger.ts";
import type { Entry, Store } from "./store.ts";

export const CLAIM_EXPIRY_MS = 15_000;
const RENEW_EVERY_MS = 3000;
const RETRY_AFTER_MS = 500;
/** Short of the expiry, so that a holder stops before anyone else may start. */
const GIVE_UP_AFTER_MS = 12_000;

export interface ClaimRecord {
  /** Tells one claim from the next by the same holder. */
  token: string;
  holder: string;
  process: ProcessId;
  /** On the store's clock. */
  renewedAt: number;
}

/** A claim as its holder knows it. */
export type Holding = Omit<ClaimRecord, "renewedAt"> & { path: string };

/** The claims on a store's stacks, and the renewal of those that this process holds. */
export class Claims {
  readonly #store: Store;
  readonly #onChange: (held: Holding[]) => void;
  readonly #held = new Map<Holding, Claim>();
  readonly #closed = new AbortController();

  constructor(store: Store, onChange: (held: Holding[]) => void) {
    this.#store = store;
    this.#onChange = onChange;
  }

  async take(path: string, holder: string): Promise<Claim | { heldBy: string }> {
    const holding: Holding = { path, holder, token: randomUUID(), process: identify(process.pid) };
    for (;;) {
      const entry = await this.#store.get("claim", path);
      const current = entry && liveClaim(this.#store, entry);
      // The token is our own if a proxy sent our write twice, and passed on the refusal of the second.
      if (current && current.token !== holding.token) return { heldBy: current.holder };
      const writtenAt = performance.now();
      const taken = await writeClaim(this.#store, holding, entry).catch((error: unknown) => {
        // The write may have gone through, although its answer was lost.
        void this.#dropLater(holding);
        throw error;
      });
      if (taken) return this.#hold(holding, writtenAt);
    }
  }

  async holders(): Promise<Map<string, string>> {
    const holders = new Map<string, string>();
    for (const entry of await this.#store.list("claim")) {
      const claim = liveClaim(this.#store, entry);
      if (claim) holders.set(entry.key, claim.holder);
    }
    return holders;
  }

  /** Releases all that this process holds. */
  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.all([...this.#held.values()].map((claim) => claim.release()));
  }

  #hold(holding: Holding, writtenAt: number): Claim {
    const lost = new AbortController();
    const released = new AbortController();
    const renewal = renewUntil(released.signal, this.#store, holding, writtenAt).catch((error: unknown) =>
      lost.abort(error),
    );
    const release = async (): Promise<void> => {
      released.abort();
      await renewal;
      if (!this.#held.delete(holding)) return;
      this.#onChange([...this.#held.keys()]);
      // The run that held it has its own result to report.
      await dropClaim(this.#store, holding).catch(() => void this.#dropLater(holding));
    };
    const claim = { lost: lost.signal, release };
    this.#held.set(holding, claim);
    this.#onChange([...this.#held.keys()]);
    return claim;
  }

  /** Other processes on this machine respect our claim for as long as we live, so a daemon must not leave one behind. */
  async #dropLater(holding: Holding): Promise<void> {
    while (await idle(RENEW_EVERY_MS, this.#closed.signal)) {
      try {
        return await dropClaim(this.#store, holding);
      } catch {
        // The store is still out of reach.
      }
    }
  }
}

/** False if `signal` ended the wait. It does not keep the process alive. */
function idle(ms: number, signal: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal, ref: false }).catch(() => false);
}

/**
 * The claim, unless its holder has gone. On this machine the process itself is asked. A holder elsewhere is known only
 * by its renewals; so is this process, whose release may have failed, and which renews whatever it still holds.
 */
export function liveClaim(store: Store, entry: Entry): ClaimRecord | undefined {
  const claim = decode<ClaimRecord>(store, "claim", entry);
  const liveness = livenessOf(claim.process);
  if (liveness === "dead") return undefined;
  if (liveness === "alive" && claim.process.pid !== process.pid) return claim;
  return store.now() - claim.renewedAt < CLAIM_EXPIRY_MS ? claim : undefined;
}

export async function writeClaim(store: Store, holding: Holding, over: Entry | undefined): Promise<boolean> {
  const { path, ...rest } = holding;
  const record: ClaimRecord = { ...rest, renewedAt: store.now() };
  return (await store.swap("claim", path, over?.version, JSON.stringify(record))) !== undefined;
}

export async function dropClaim(store: Store, holding: Holding): Promise<void> {
  const entry = await ownEntry(store, holding);
  // A renewal that was given up on can still arrive in between.
  if (entry && !(await store.remove("claim", holding.path, entry.version))) await dropClaim(store, holding);
}

async function ownEntry(store: Store, holding: Holding): Promise<Entry | undefined> {
  const entry = await store.get("claim", holding.path);
  return entry && decode<ClaimRecord>(store, "claim", entry).token === holding.token ? entry : undefined;
}

/** Rejects once the claim is lost. A claim ages from when its write was sent, however long the answer took. */
async function renewUntil(released: AbortSignal, store: Store, holding: Holding, writtenAt: number): Promise<void> {
  let renewed = writtenAt;
  const untilDue = (): number => Math.max(0, renewed + RENEW_EVERY_MS - performance.now());
  let wait = untilDue();
  while (await idle(wait, released)) {
    const started = performance.now();
    const patience = Math.max(RENEW_EVERY_MS, renewed + GIVE_UP_AFTER_MS - started);
    const outcome = await Promise.race([
      renew(store, holding),
      sleep(patience, { failed: "no answer" }, { ref: false }),
    ]);
    if (outcome === "taken") throw new UserError(`the claim on ${holding.path} was removed or taken by someone else`);
    if (outcome === "renewed") renewed = started;
    else if (performance.now() - renewed >= GIVE_UP_AFTER_MS) {
      throw new UserError(`the claim on ${holding.path} could not be renewed in ${store.place}: ${outcome.failed}`);
    }
    wait = outcome === "renewed" ? untilDue() : RETRY_AFTER_MS;
  }
}

async function renew(store: Store, holding: Holding): Promise<"renewed" | "taken" | { failed: string }> {
  try {
    const entry = await ownEntry(store, holding);
    if (!entry) return "taken";
    return (await writeClaim(store, holding, entry)) ? "renewed" : { failed: "someone else wrote to it" };
  } catch (error) {
    return { failed: messageOf(error) };
  }
}
