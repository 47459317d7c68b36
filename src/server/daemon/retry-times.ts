import { type Backoff, backoff } from "../../base/backoff.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Records } from "../../ledger/ledger.ts";
import { approvedBy } from "../../reconcile/assess.ts";
import { waitIsOver } from "../../run/guards/awaited-stacks.ts";
import { timeOf } from "../../run/run-id.ts";

/** Attempts from before these times cause no wait. */
interface Resets {
  /** A restart, a new revision or a person's request, any of which may have put the cause right. */
  failures: number;
  /** A person's request, or a change of the guards. Otherwise a hold that can be approved stays as it was shown. */
  holds: number;
}

/** When a stack whose last attempt did not converge is run again. */
export class RetryTimes {
  #fleet: Resets;
  readonly #byStack = new Map<string, Resets>();

  constructor(now = Date.now()) {
    this.#fleet = { failures: now, holds: 0 };
  }

  /** Ends the present waits of these stacks, or of all. */
  reset(stacks: string[] | undefined, { holds }: { holds: boolean }, now = Date.now()): void {
    const reset = (before: Resets | undefined): Resets => ({
      failures: now,
      holds: holds ? now : (before?.holds ?? 0),
    });
    if (stacks === undefined) this.#fleet = reset(this.#fleet);
    for (const path of stacks ?? []) this.#byStack.set(path, reset(this.#byStack.get(path)));
  }

  /** 0 if it need not wait, and `Infinity` while it waits for a person. */
  retryAt(stack: Stack, records: Records, settings: Required<Backoff>): number {
    const record = records.get(stack.path);
    const last = record?.lastAttempt;
    const { outside, at: appliedAt = "" } = record?.applied ?? {};
    // An input that changes during every run, as one that the stack itself writes may, must not keep it running.
    const restless =
      !last && !record?.requested && record?.applied?.fingerprint === stack.fingerprint
        ? Math.max(0, ...(outside?.inputs ?? []).map(({ unsureRuns = 0 }) => unsureRuns))
        : 0;
    if (restless > 1) return Date.parse(appliedAt) + backoff(settings, restless - 1);
    if (!record || !last || record.journal || last.fingerprint !== stack.fingerprint || approvedBy(record)) return 0;
    // The stack came back into git while its destroy was running.
    if (last.destroy) return 0;
    // A run that comes to any end answers the request, so only an interrupted one can leave it standing.
    if (record.requested && last.state !== "pending") return 0;
    if (stack.dependencies.some(({ path }) => (records.get(path)?.applied?.at ?? "") > last.at)) return 0;
    if (stack.settings.follow !== false && (outside?.changedAt ?? "") > last.at) return 0;
    // The other stack may have let go of the object, or turned out not to want it.
    const parties = last.hold?.objections.flatMap(({ party }) => party ?? []) ?? [];
    if (parties.some((path) => Date.parse(records.get(path)?.applied?.at ?? "") > timeOf(last.run))) return 0;
    if (waitIsOver(last, records)) return 0;

    const at = Date.parse(last.at);
    const isReset = (kind: keyof Resets): boolean =>
      at <= Math.max(this.#fleet[kind], this.#byStack.get(stack.path)?.[kind] ?? 0);
    // Whoever made a live change may take it back, and nothing tells of that.
    const mayLapse = last.hold?.objections.some(({ guard }) => guard === "revert");
    if (last.hold?.approval !== undefined && !mayLapse) return isReset("holds") ? 0 : Number.POSITIVE_INFINITY;
    if (isReset("failures")) return 0;
    const refused = last.state === "held" || last.state === "blocked";
    return at + (refused ? settings.longest : backoff(settings, last.failures));
  }
}
