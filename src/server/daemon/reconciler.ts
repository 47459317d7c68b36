/** The loop for the daemon: it says when each stack may run, and keeps at the ones that fail. */

import { type Failing, failedAgain } from "../../base/backoff.ts";
import { messageWithHint, UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { refingerprint } from "../../fleet/load.ts";
import type { Stack } from "../../fleet/stack.ts";
import { hasLostSource } from "../../fleet/terragrunt/stacks/remote.ts";
import type { Hold, StackRecord } from "../../ledger/records.ts";
import { unplannable } from "../../reconcile/assess.ts";
import { daemonAdmits, type EngineSlots, engineSlots } from "../../reconcile/engine-slots.ts";
import { type Driver, Loop, type Task } from "../../reconcile/loop.ts";
import type { Schedule, Sync } from "../../reconcile/next-action.ts";
import { windowsAt } from "../../reconcile/sync-windows.ts";
import { engineAlive } from "../../run/changes.ts";
import { hasSucceeded } from "../../run/outcome.ts";
import type { RunRequest } from "../../run/request.ts";
import { patchAnswered } from "../../run/transitions.ts";
import type { DaemonContext } from "./context.ts";
import type { DriftTriggers } from "./drift-triggers.ts";
import type { Executor } from "./executor.ts";
import type { Pins } from "./pins.ts";
import { RetryTimes } from "./retry-times.ts";
import type { Revisions } from "./revisions.ts";

const NOT_IN_GIT = "it has inputs that are not in git";

interface Parts {
  revisions: Revisions;
  pins: Pins;
  executor: Executor;
  triggers: DriftTriggers;
  /** Moves the files that are no longer pinned, and with `reread` reads the fleet again. */
  updateClone(options: { reread: boolean }): Promise<void>;
  onTurnEnded(): void;
  healthIsCurrent(path: string): boolean;
}

export class Reconciler implements Driver {
  readonly slots: EngineSlots;
  readonly loop: Loop;
  readonly retries = new RetryTimes();
  /** Set while the clone moves, when no run may start. */
  frozen = false;
  /** The revision that has passed `admitRevision`. Until it is the one in force, nothing new starts. */
  admitted: string | undefined;
  readonly #context: DaemonContext;
  readonly #parts: Parts;
  /** By stack, work that came to nothing and left no attempt in its record. `shown` if no run's history tells of it. */
  readonly #failing = new Map<string, Failing & { shown: boolean }>();
  /** Stacks whose last turn only had the fleet read again. */
  readonly #justReread = new Set<string>();
  /** By stack, its turn in flight. */
  readonly #performing = new Map<string, Promise<unknown>>();
  /** Stacks that get no turn, because other work has them. */
  readonly #setAside = new Set<string>();
  /** Stacks that a person has asked to see a plan of. */
  readonly #toPlan = new Set<string>();

  constructor(context: DaemonContext, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
    this.slots = engineSlots((lane, active) => {
      const checkout = this.loop.checkout;
      return (
        checkout !== undefined &&
        this.#isCurrent(checkout) &&
        daemonAdmits(checkout.fleet.settings.parallelism, lane, active)
      );
    });
    this.loop = new Loop(this);
  }

  /** Ends the waits after failures, of these stacks or of all. With `holds`, held plans are made again too. */
  retryNow({ stacks, holds = false }: { stacks?: string[]; holds?: boolean } = {}): void {
    this.retries.reset(stacks, { holds });
    if (stacks === undefined) this.#failing.clear();
    for (const path of stacks ?? []) this.#failing.delete(path);
  }

  /** Throws unless runs may start on this revision. `hold` is the fleet's. */
  requireAdmitted({ head }: Checkout, hold: Hold | undefined): void {
    if (this.admitted === head.id) return;
    throw new UserError(hold ? "the whole fleet is held" : "the revision in force cannot be synced", {
      hint: hold?.objections[0]?.reason ?? "the daemon's problems say why, if it lasts",
    });
  }

  isPerforming(path: string): boolean {
    return this.#performing.has(path);
  }

  /** Does work of another kind on some stacks: after their turns in flight, in a slot, and with no new turn meanwhile. */
  async outsideLoop<Result>(paths: string[], work: () => Promise<Result>): Promise<Result> {
    const taken = paths.find((path) => this.#setAside.has(path));
    if (taken !== undefined) throw new UserError(`${taken} is being moved`);
    for (const path of paths) this.#setAside.add(path);
    try {
      await Promise.allSettled(paths.map((path) => this.#performing.get(path)));
      return await new Promise<Result>((resolve, reject) => {
        this.slots.request("apply", () => (async () => work())().then(resolve, reject));
      });
    } finally {
      for (const path of paths) this.#setAside.delete(path);
      this.retryNow({ stacks: paths });
    }
  }

  /** Plans a stack before anything else is done with it, and applies nothing. */
  plan(path: string): void {
    this.#toPlan.add(path);
    this.loop.review([path]);
  }

  whyNoPlan(stack: Stack): string | undefined {
    if (this.#parts.revisions.dirty.has(stack.path)) return `cannot be planned: ${NOT_IN_GIT}`;
    const { checkout, records } = this.loop;
    if (![...records.values()].some(({ applied }) => applied)) return undefined;
    return unplannable(stack, new Map(checkout?.fleet.stacks.map((one) => [one.path, one])), records)[0];
  }

  /** What keeps stacks from running, where their own state does not tell. */
  trouble(): UserError | undefined {
    const stopped = [...this.#parts.revisions.dirty].filter(([path]) => {
      const action = this.loop.actionOf(path);
      return action?.do === "wait" && action.for === "files";
    });
    if (stopped.length > 0) {
      const files = some([...new Set(stopped.flatMap(([, names]) => names))], 8);
      return new UserError(
        `inputs of ${some(stopped.map(([path]) => path))} differ from git in the daemon's clone: ${files}`,
        {
          hint: "have git ignore the files that runs write, or remove them from the clone",
        },
      );
    }
    const errors = [...this.#failing].filter(([path, { shown }]) => shown && this.loop.actionOf(path)?.do === "wait");
    return errors.length > 0
      ? new UserError(
          some(
            errors.map(([path, { reason }]) => `${path}: ${reason}`),
            1,
          ),
        )
      : undefined;
  }

  scheduleOf(stack: Stack | undefined, record: StackRecord): Schedule {
    const { revisions, executor, triggers } = this.#parts;
    const checkout = this.loop.checkout as Checkout;
    const { path } = record;
    const claimed = record.journal !== undefined && this.loop.claims.has(path);
    if (executor.hasInheritedJob(path) || (stack && !claimed && engineAlive(record)))
      return { inherited: true, sync: { retryAt: this.#failing.get(path)?.until } };
    if (claimed || this.#setAside.has(path) || this.admitted !== checkout.head.id) return {};
    const sync = this.#syncOf(stack, record, checkout);
    if (!stack) return { sync };
    const place = executor.placeFor(checkout, stack);
    const obstacle = revisions.dirty.has(path) ? NOT_IN_GIT : "waits" in place ? place.waits : undefined;
    if (this.#toPlan.has(path) && !obstacle && !this.whyNoPlan(stack)) return { preview: true };
    const inventory = (this.#failing.get(path)?.until ?? 0) <= Date.now();
    return { sync, obstacle, inventory, ...triggers.scheduleOf(stack, checkout, this.loop.records) };
  }

  /** All the runs of one revision share a budget, however many retries and restarts they take. */
  budgetId({ revision }: Checkout): string {
    return revision.id;
  }

  perform(task: Task): Promise<void> {
    const turn = this.#perform(task).finally(() => this.#performing.delete(task.path));
    this.#performing.set(task.path, turn);
    return turn;
  }

  async #perform(task: Task): Promise<void> {
    const { path, checkout } = task;
    const { executor, pins, updateClone, onTurnEnded } = this.#parts;
    // The loop decides again once the clone has moved.
    if (!this.#isCurrent(checkout) || this.#setAside.has(path)) return;
    const failing = this.#failing.get(path);
    this.#failing.delete(path);
    const fail = (reason: string, shown: boolean): void => {
      this.#failing.set(path, { ...failedAgain(failing, reason, checkout.fleet.settings.serve.backoff), shown });
    };
    try {
      if (task.kind === "run") await this.#run(checkout, task.request, fail);
      else if (task.kind === "destroy") await this.#destroy(checkout, path, fail);
      else await executor.recover(checkout, path, this.loop.records);
    } catch (error) {
      const checks = task.kind === "run" && task.request.intent === "drift";
      if (checks) this.#parts.triggers.checkFailed(path, messageWithHint(error), checkout);
      else fail(messageWithHint(error), true);
      if (!(error instanceof UserError)) this.onError(path, error);
    }
    // What ended on an earlier revision, or under an earlier daemon, says nothing of how a run would go now.
    if (task.kind === "recover" || checkout.head.id !== this.admitted)
      this.retries.reset([path], { holds: task.kind === "run" });
    const reread = this.#wasReadMidRun(task);
    if (reread || pins.anyReleased) await updateClone({ reread });
    onTurnEnded();
  }

  healthIsCurrent(path: string): boolean {
    return this.#parts.healthIsCurrent(path);
  }

  onError(path: string, error: unknown): void {
    const { log, mask } = this.#context;
    log.error(
      { stack: path, trace: error instanceof UserError ? undefined : mask((error as Error).stack ?? "") },
      mask(messageWithHint(error)),
    );
  }

  #isCurrent(checkout: Checkout): boolean {
    const { revisions } = this.#parts;
    return !this.frozen && revisions.usable && checkout === revisions.checkout;
  }

  #syncOf(stack: Stack | undefined, record: StackRecord, { fleet }: Checkout): Sync {
    const { path, requested, approval, destroyRequest } = record;
    const { backoff, windows } = fleet.settings.serve;
    // A request is for the stack as it was then. Newer code gets a plan for the person to approve, and no more.
    const named = requested !== undefined && requested.fingerprint === stack?.fingerprint;
    // A destroy that has died is taken up again: its apply is collected, or else what is left is held anew.
    const destroy = !stack && (record.journal?.intent === "destroy" || (!!destroyRequest && !destroyRequest.refused));
    const closed = named || (destroy && !approval) ? undefined : windowsAt(windows, Date.now())(path);
    const recorded = stack ? this.retries.retryAt(stack, this.loop.records, backoff) : 0;
    return {
      asked: named ? "named" : requested || approval ? "approved" : undefined,
      force: requested?.force,
      destroy,
      plan: requested?.plan,
      putBack: requested?.putBack,
      retryAt: Math.max(recorded, this.#failing.get(path)?.until ?? 0),
      windowOpensAt: closed && (closed.until ?? Number.POSITIVE_INFINITY),
    };
  }

  /** A plan that waits for its approval has not failed, and the approval is not to wait for a backoff. */
  async #destroy(checkout: Checkout, path: string, fail: (reason: string, shown: boolean) => void): Promise<void> {
    const { approval } = this.loop.records.get(path) ?? {};
    const status = await this.#parts.executor.destroy(checkout, path, this.loop.records);
    if (status.state !== "held" || (approval && approval.id === status.approval)) fail(status.state, false);
  }

  async #run(checkout: Checkout, request: RunRequest, fail: (reason: string, shown: boolean) => void): Promise<void> {
    const { executor, pins, triggers, updateClone } = this.#parts;
    const { stack, intent } = request;
    const place = executor.placeFor(checkout, stack);
    if ("waits" in place) return;
    // What made the last run fail may have been put right on disk, as in a var file that git does not track.
    if (intent === "apply" && !this.#justReread.delete(stack.path) && isOutdated(checkout, stack)) {
      this.#justReread.add(stack.path);
      return updateClone({ reread: true });
    }

    const isAskedPlan = intent === "preview" && !request.inventoryOnly && this.#toPlan.delete(stack.path);
    triggers.runStarts(request);
    const { record, deferred } = await executor.run(checkout, request, place.in, this.loop.records);
    const { patch } = request;
    if (patch && !deferred && hasSucceeded(record))
      await checkout.ledger.updateStack(stack.path, (before) => patchAnswered(before, patch));
    triggers.runEnded(request, { record, deferred }, checkout);
    if (deferred === "spare" && isAskedPlan) this.#toPlan.add(stack.path);
    if (deferred === "spare") pins.noteUnmovable(stack);
    else if (
      (deferred === "skipped" && intent === "apply") ||
      (request.inventoryOnly && record.outcome !== "unchanged")
    )
      fail(record.reasons.join("\n"), false);
  }

  /** A fleet that was read during a run may include files that the run's hooks have since removed, or the reverse. */
  #wasReadMidRun({ path, checkout: before }: Task): boolean {
    const { checkout, dirty } = this.#parts.revisions;
    const stack = checkout === before ? undefined : checkout?.fleet.stacks.find((one) => one.path === path);
    return checkout !== undefined && stack !== undefined && (dirty.has(path) || isOutdated(checkout, stack));
  }
}

function isOutdated({ tree, fleet, env }: Checkout, stack: Stack): boolean {
  return hasLostSource(tree, stack) || refingerprint(tree, fleet, stack, env) !== stack.fingerprint;
}
