/** Puts the branch's tip in force and admits it. It waits for no run. */

import { type Failing, failedAgain } from "../../base/backoff.ts";
import { canonicalJson } from "../../base/digest.ts";
import { hintOf, messageOf, UserError } from "../../base/errors.ts";
import { turnsByKey } from "../../base/turns.ts";
import { shortRevision } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { Settings } from "../../fleet/settings/schema.ts";
import { type Commit, revisionOf } from "../../git/repository.ts";
import { contains } from "../../guard/revision-order.ts";
import { admitRevision } from "../../reconcile/admit-revision.ts";
import { withAcceptedForge } from "../pull-requests/repair.ts";
import { Alarm } from "./alarm.ts";
import { type DaemonContext, showProblem } from "./context.ts";
import type { Executor } from "./executor.ts";
import type { FleetCache } from "./fleet-cache.ts";
import type { GitPoller } from "./git-poller.ts";
import type { Pins } from "./pins.ts";
import type { Reconciler } from "./reconciler.ts";
import type { Revisions } from "./revisions.ts";

/** Reading is cheap and harms nothing, so however long the ledger is away, work goes on soon after it is back. */
const LEDGER_RETRY_MS = 10_000;
/** The ledger can change with no push, as by `holdfast approve` in another checkout. */
const LONGEST_SLEEP_MS = 30_000;

interface Parts {
  poller: GitPoller;
  revisions: Revisions;
  pins: Pins;
  executor: Executor;
  reconciler: Reconciler;
  cache: FleetCache;
}

export class Updater {
  readonly #context: DaemonContext;
  readonly #parts: Parts;
  readonly #alarm: Alarm;
  readonly #inTurn = turnsByKey();
  /** A revision whose files could not be put in place. */
  #refused: (Failing & { id: string; error: UserError }) | undefined;
  /** Readings that found a stack unreadable or dirty, which a change on disk may put right. */
  #rereads: Failing | undefined;
  /** What kept the last update from admitting the revision, or from reading the ledger. */
  #trouble: unknown;

  constructor(context: DaemonContext, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
    this.#alarm = new Alarm(context.signal);
    parts.cache.listen(({ status }) => {
      const trouble = this.#trouble ?? parts.reconciler.trouble();
      showProblem(context, "sync", trouble);
      const synced = parts.reconciler.admitted === status.revision && context.live.daemon.activity === "idle";
      if (synced && trouble === undefined) context.metrics.observeSync(status);
    });
  }

  async run(): Promise<void> {
    do await this.update();
    while (await this.#alarm.sleep(this.#trouble === undefined ? LONGEST_SLEEP_MS : LEDGER_RETRY_MS));
  }

  updateSoon(): void {
    this.#alarm.ring();
  }

  /** It never rejects: what goes wrong is shown as a problem. `asked` tries a refused revision again at once. */
  update({ reread = false, asked = false } = {}): Promise<void> {
    const { revisions, pins, reconciler } = this.#parts;
    return this.#inTurn("update", async () => {
      if (this.#context.signal.aborted) return;
      if (asked) this.#refused = undefined;
      const incoming = await this.#incoming();
      const reads = reread || this.#isRereadDue();
      reconciler.frozen = incoming !== undefined || reads || pins.anyReleased;
      try {
        if (incoming) await this.#putInForce(incoming);
        if (revisions.checkout) await this.#admit({ reread: reads && !incoming });
      } finally {
        reconciler.frozen = false;
        reconciler.slots.fill();
      }
    });
  }

  /** The tip, if it is not in force and can be. If it cannot, the last good revision stays. */
  async #incoming(): Promise<Commit | undefined> {
    const { poller, revisions } = this.#parts;
    const { tip } = poller;
    if (!tip) return undefined;
    const fresh = tip.id !== revisions.checkout?.head.id || !revisions.usable ? tip : undefined;
    const refusal = fresh && (await this.#objectionTo(fresh));
    if (!fresh || refusal) this.#showIncoming(fresh, refusal);
    return refusal ? undefined : fresh;
  }

  async #objectionTo(commit: Commit): Promise<UserError | undefined> {
    if (this.#refused?.id === commit.id && Date.now() < this.#refused.until) return this.#refused.error;
    return this.#parts.revisions.vet(commit).then(
      () => undefined,
      (error: unknown) => notInForce(commit, error),
    );
  }

  async #putInForce(commit: Commit): Promise<void> {
    const { revisions, reconciler } = this.#parts;
    const before = revisions.checkout?.fleet.settings;
    try {
      await revisions.moveTo(commit);
    } catch (cause) {
      const error = notInForce(commit, cause);
      const earlier = this.#refused?.id === commit.id ? this.#refused : undefined;
      this.#refused = {
        ...failedAgain(earlier, error.message, before?.serve.backoff ?? { first: 0 }),
        id: commit.id,
        error,
      };
      return this.#showIncoming(commit, error);
    }
    this.#context.log.info({ revision: commit.id, subject: revisionOf(commit).subject }, "revision in force");
    this.#showIncoming(undefined, undefined);
    this.#rereads = undefined;
    reconciler.retryNow({ holds: guardsIn(before) !== guardsIn(revisions.checkout?.fleet.settings) });
  }

  /** The gates are passed at every update, since an approval or another sync can change their verdict. */
  async #admit({ reread }: { reread: boolean }): Promise<void> {
    const { revisions, pins, executor, reconciler, cache } = this.#parts;
    try {
      if (reconciler.frozen && pins.anyReleased) await revisions.releaseFiles();
      if (reread) await revisions.reread();
      const checkout = revisions.required();
      await executor.prepare(checkout);
      const admitted = await admitRevision(checkout, {
        allowDirty: true,
        say: (line) => this.#context.log.warn(line),
        allowOlder: await this.#branchWentBack(checkout),
      });
      revisions.checkout = admitted.hold ? await withAcceptedForge(checkout) : admitted.checkout;
      reconciler.admitted = admitted.hold ? undefined : checkout.head.id;
      this.#trouble = undefined;
    } catch (error) {
      reconciler.admitted = undefined;
      this.#trouble = withoutFlags(error);
    }
    await cache.refresh().catch((error: unknown) => {
      this.#trouble = error;
      showProblem(this.#context, "sync", error);
    });
  }

  #isRereadDue(): boolean {
    const { checkout, dirty } = this.#parts.revisions;
    const faulty = checkout !== undefined && (dirty.size > 0 || checkout.fleet.stacks.some(({ error }) => error));
    const due = faulty && this.#rereads !== undefined && this.#rereads.until <= Date.now();
    if (!faulty) this.#rereads = undefined;
    else if (due || !this.#rereads)
      this.#rereads = failedAgain(this.#rereads, "", checkout.fleet.settings.serve.backoff);
    return due;
  }

  /** A revision that lacks the last synced one is the truth if it is still the tip after that was seen in the ledger. */
  async #branchWentBack({ repo, head, ledger }: Checkout): Promise<boolean> {
    const { poller } = this.#parts;
    const { latest } = await ledger.fleet();
    if (!latest || (await contains(repo, head, latest.id))) return false;
    return (await poller.fetch()) && poller.tip?.id === head.id;
  }

  #showIncoming(commit: Commit | undefined, refusal: UserError | undefined): void {
    showProblem(this.#context, "revision", refusal);
    this.#context.live.describe({
      incoming: commit && revisionOf(commit),
    });
  }
}

function notInForce({ id }: Commit, error: unknown): UserError {
  return new UserError(`${shortRevision(id)} is not in force: ${messageOf(error)}`, { hint: hintOf(error) });
}

/** The gates' advice is for a person in a checkout, and names flags that `serve` does not have. */
function withoutFlags(error: unknown): unknown {
  return hintOf(error)?.includes("--allow-") ? new UserError(messageOf(error)) : error;
}

/** The settings that can decide a hold, as text to compare. */
function guardsIn(settings: Settings | undefined): string {
  const reverting = settings?.stacks.flatMap(({ match, onDrift, heal }) =>
    (onDrift ?? heal) ? [[match, onDrift, heal]] : [],
  );
  return canonicalJson([settings?.guard, reverting]);
}
