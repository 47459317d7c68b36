/** Decides when a stack is planned for drift, and when its findings are fresh enough to heal. */
import { type Failing, failedAgain } from "../../base/backoff.ts";
import { UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { planHealing } from "../../drift/heal/plan.ts";
import { mayPatch } from "../../drift/heal/put-back.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { currentWitness, witnessedIn } from "../../reconcile/drift-scan.ts";
import type { Schedule } from "../../reconcile/next-action.ts";
import { isSettled } from "../../reconcile/status.ts";
import { hasSucceeded } from "../../run/outcome.ts";
import type { RunRequest, RunResult } from "../../run/request.ts";
import { type DaemonContext, showProblem } from "./context.ts";
import { DriftWatches } from "./drift-watches.ts";
import { type Check, MovedObjects } from "./moved-objects.ts";
import type { Snapshot } from "./views.ts";

/** A heal that has waited longer than this since its check is checked again first. */
const FRESH_MS = 2 * 60_000;

export class DriftTriggers {
  readonly #context: DaemonContext;
  readonly #review: (stacks: string[]) => void;
  readonly #watches: DriftWatches;
  readonly #moved = new MovedObjects();
  /** By stack, when the witness that the watches compare with was taken. */
  #watched = new Map<string, string | undefined>();
  readonly #asked = new Map<string, Check>();
  readonly #failing = new Map<string, Failing>();
  /** The stacks that have no apply due or held. */
  #applied = new Set<string>();
  /** By stack, when this daemon last checked it. */
  readonly #checkedAt = new Map<string, number>();

  /** `review` is told of the stacks whose schedule has changed. */
  constructor(context: DaemonContext, review: (stacks: string[]) => void) {
    this.#context = context;
    this.#review = review;
    this.#watches = new DriftWatches({
      moved: (stack, object) => this.#moved.add(stack, object) && review([stack]),
      troubled: (reasons) => showProblem(context, "watch", troubleOf(reasons)),
    });
  }

  scheduleOf(stack: Stack, checkout: Checkout, records: Records): Pick<Schedule, "check" | "heal"> {
    const { path } = stack;
    const check = this.#checkToPatch(stack, checkout, records) ?? this.#nextCheck(stack, checkout, records);
    const findings = records.get(path)?.drift?.findings ?? [];
    // A check that is called for comes before a heal, whose findings it may change.
    const unsure = this.#asked.has(path) || this.#failing.has(path) || this.#moved.checkOf(path) !== undefined;
    if (!stack.settings.heal || findings.length === 0 || unsure) return { check };
    const checked = Date.now() - (this.#checkedAt.get(path) ?? 0) < FRESH_MS;
    return { check, heal: { ...planHealing(findings, stack, checkout.fleet.settings), checked } };
  }

  /** A check of the whole fleet is not `urgent`, or it would hold up those that watches call for. */
  ask(stacks: string[], check: Pick<Check, "urgent">): void {
    for (const stack of stacks) this.#add(stack, check);
    this.#review(stacks);
  }

  /** Ends the wait after a check that has failed. */
  retryNow(stack: string): void {
    this.#failing.delete(stack);
    this.#review([stack]);
  }

  runStarts({ stack: { path }, intent }: RunRequest): void {
    if (intent !== "drift") return;
    this.#asked.delete(path);
    this.#moved.planned(path);
  }

  runEnded(
    request: RunRequest,
    { record, deferred }: Pick<RunResult, "record" | "deferred">,
    checkout: Checkout,
  ): void {
    const { path } = request.stack;
    const succeeded = hasSucceeded(record);
    // Only another check tells what a heal has left.
    if ((request.heal || request.targets || request.patch) && succeeded) this.#add(path, { urgent: true });
    if (request.intent !== "drift" || deferred === "paused") return;
    if (deferred === "spare") this.#add(path, { urgent: false });
    else if (!succeeded) this.checkFailed(path, record.reasons[0] ?? record.outcome, checkout);
    else {
      this.#failing.delete(path);
      this.#checkedAt.set(path, Date.now());
    }
  }

  checkFailed(stack: string, why: string, { fleet }: Checkout): void {
    const reason = `cannot check ${stack} for drift: ${why}`;
    this.#failing.set(stack, failedAgain(this.#failing.get(stack), reason, fleet.settings.serve.backoff));
  }

  /** Points the watches at the witnesses in the ledger. */
  update({ checkout: { fleet, env, root }, records, status }: Snapshot): void {
    if (this.#context.signal.aborted) return;
    const witnessed = fleet.settings.serve.watch ? witnessedIn(fleet, records, env) : [];
    const before = this.#watched;
    this.#watched = new Map(witnessed.map(({ stack }) => [stack, records.get(stack)?.drift?.checkedAt]));
    const fresh = [...this.#watched].flatMap(([stack, at]) => (before.get(stack) === at ? [] : [stack]));
    if (fresh.length > 0 || this.#watched.size !== before.size) this.#watches.cover(witnessed, root, new Set(fresh));

    // Only what is applied can drift. A stack that is running may be in a heal, whose check is still to come.
    this.#applied = new Set(
      status.stacks.flatMap((row) => (isSettled(row) || row.state === "running" ? [row.path] : [])),
    );
    for (const waiting of [this.#asked, this.#failing]) {
      for (const stack of waiting.keys()) if (!this.#applied.has(stack)) waiting.delete(stack);
    }
    showProblem(this.#context, "drift", troubleOf([...this.#failing.values()].map(({ reason }) => reason)));
    this.#review([...fresh, ...[...this.#applied].filter((stack) => records.get(stack)?.toPatch)]);
  }

  close(): void {
    this.#watches.close();
  }

  #add(stack: string, { urgent }: Pick<Check, "urgent">): void {
    this.#asked.set(stack, { at: 0, urgent });
  }

  /** Applies come first: what a patch creates may belong in a namespace that only an apply brings back. */
  #checkToPatch(stack: Stack, { fleet }: Checkout, records: Records): Schedule["check"] {
    const { path } = stack;
    const { toPatch: patch, paused } = records.get(path) ?? {};
    if (!patch || paused || !this.#applied.has(path) || !mayPatch(stack, fleet.settings)) return undefined;
    return { at: this.#failing.get(path)?.until ?? 0, urgent: !this.#failing.has(path), patch };
  }

  #nextCheck(stack: Stack, { fleet }: Checkout, records: Records): Check | undefined {
    const { path } = stack;
    const { applied, drift } = records.get(path) ?? {};
    const { watch, fullPlan } = fleet.settings.serve;
    const called = this.#asked.get(path) ?? this.#checkForMoves(path, drift);
    const failing = this.#failing.get(path);
    if (failing) return { at: failing.until, urgent: false, ...called };
    if (called) return called;
    // Where an apply has left no witness, there is nothing to watch until one plan has taken it.
    if (watch && applied?.kubernetes && !currentWitness(stack, fleet, records)) return { at: 0, urgent: false };
    const planned = Math.max(Date.parse(applied?.at ?? "") || 0, Date.parse(drift?.checkedAt ?? "") || 0);
    return fullPlan === false ? undefined : { at: planned + fullPlan, urgent: false };
  }

  /** A change counts once it has been compared with the stack's latest witness, which may have seen it already. */
  #checkForMoves(stack: string, drift: StackRecord["drift"]): Check | undefined {
    const check = this.#moved.checkOf(stack);
    if (!check || !drift?.witness || this.#watched.get(stack) !== drift.checkedAt) return undefined;
    if (this.#watches.hasMoved(stack)) return check;
    this.#moved.forget(stack);
    return undefined;
  }
}

function troubleOf(reasons: string[]): UserError | undefined {
  return reasons.length > 0 ? new UserError(some(reasons, 1)) : undefined;
}
