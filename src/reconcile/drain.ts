/** The loop for a command: it works until nothing is due, and gives a stack that fails no second try. */

import type { Checkout } from "../checkout/in-place.ts";
import type { Healing } from "../drift/heal/plan.ts";
import type { Stack } from "../fleet/stack.ts";
import { changesIn } from "../ledger/outside-inputs.ts";
import type { PlanFlags, StackRecord } from "../ledger/records.ts";
import { workLeftIn } from "../run/changes.ts";
import { waitIsOver } from "../run/guards/awaited-stacks.ts";
import { hasSucceeded } from "../run/outcome.ts";
import type { RunResult } from "../run/request.ts";
import { newId } from "../run/run-id.ts";
import { localRunner } from "../runners/local.ts";
import { environmentIn, type Runner, type Watcher } from "../runners/runner.ts";
import { assessRemoved, assessStack, removedFrom } from "./assess.ts";
import { withBlame } from "./blame/commits.ts";
import { commandSlots, type EngineSlots } from "./engine-slots.ts";
import { following, lookOutside } from "./look-outside.ts";
import { type Driver, Loop, type Task } from "./loop.ts";
import type { Schedule } from "./next-action.ts";
import { overdueAmong } from "./recheck.ts";
import { statusAt } from "./rollout/gate.ts";
import { type WatchOptions, WaveWatch } from "./rollout/wave-watch.ts";
import { type FleetStatus, mergeStatus, type StackStatus, statusAfter, withHealth } from "./status.ts";

/** One heal by apply, and one by patch. */
const MOST_HEALS = 2;
/** A stack can write what another reads, which writes what a third reads. Stacks that feed each other never end. */
const MOST_LOOKS = 5;
/** A record from a machine whose clock is ahead would make a wait seem over again and again. */
const MOST_RESUMPTIONS = 5;

export interface DrainOptions extends Watcher, Pick<WatchOptions, "say"> {
  /** Only these stacks, and only these are reported. Naming a `manual` stack is how a person applies it. */
  stacks?: string[] | undefined;
  /** Those of `stacks` that only a glob has chosen. They are treated as if no stack had been named. */
  globbed?: string[] | undefined;
  /** Run converged stacks too. */
  force?: boolean | undefined;
  /** For the one stack in `stacks`. */
  flags?: PlanFlags | undefined;
  parallelism?: number | undefined;
  /** Slots that are shared with other work, in place of `parallelism`. */
  slots?: EngineSlots;
  runner?: Runner | undefined;
}

/** What to do with the chosen stacks. */
export type Goal =
  | { do: "sync" | "preview" | "destroy-approved" }
  /** Of the stacks in `stateOnly`, plan only those whose state someone else has written. */
  | { do: "check"; stateOnly: ReadonlySet<string> }
  /** Check the `unsure` ones, heal what has drifted, and sync whatever reads the outputs that this changes. */
  | { do: "heal"; unsure: string[]; healingOf(stack: Stack, record: StackRecord): Healing };

export async function drain(checkout: Checkout, goal: Goal, options: DrainOptions): Promise<FleetStatus> {
  const driver = new CommandDriver(checkout, goal, options);
  try {
    do {
      await driver.loop.load(checkout);
      await (goal.do === "sync" ? driver.waves.follow(driver.loop) : driver.loop.idle());
    } while (driver.resumeWaiting() || (await driver.lookAgain()));
  } finally {
    await driver.loop.stop();
  }
  if (driver.errors.length > 0) throw driver.errors[0];
  return withHealth({ revision: checkout.revision.id, stacks: driver.statuses() }, driver.loop.records);
}

class CommandDriver implements Driver {
  readonly slots: EngineSlots;
  readonly parallelism: number;
  readonly loop: Loop;
  readonly waves: WaveWatch;
  readonly errors: unknown[] = [];
  readonly #checkout: Checkout;
  readonly #goal: Goal;
  readonly #options: DrainOptions;
  readonly #chosen: ReadonlySet<string> | undefined;
  readonly #globbed: ReadonlySet<string>;
  readonly #budgetId = newId();
  /** By stack, what each of its turns came to. */
  readonly #results = new Map<string, (RunResult | StackStatus)[]>();
  /** Stacks that get no further turn. */
  readonly #finished = new Set<string>();
  readonly #inventoried = new Set<string>();
  readonly #toCheck: Set<string>;
  readonly #heals = new Map<string, number>();
  #overdue: ReadonlySet<string> | undefined;
  #looks = 0;
  #resumptions = 0;
  #convergedSinceLook = false;

  constructor(checkout: Checkout, goal: Goal, options: DrainOptions) {
    const { parallelism = checkout.fleet.settings.parallelism, stacks } = options;
    this.#checkout = checkout;
    this.#goal = goal;
    this.#options = options;
    this.#chosen = stacks && new Set(stacks);
    this.#globbed = new Set(options.globbed);
    this.#toCheck = new Set(goal.do === "heal" ? goal.unsure : []);
    this.slots = options.slots ?? commandSlots(parallelism);
    this.parallelism = parallelism;
    this.loop = new Loop(this);
    this.waves = new WaveWatch(checkout, options);
  }

  scheduleOf(stack: Stack | undefined, record: StackRecord): Schedule {
    const { path } = record;
    const [goal, chosen, { force }] = [this.#goal, this.#chosen?.has(path), this.#options];
    const named = chosen && !this.#globbed.has(path);
    // The guards of the chosen stacks need the inventory of all the others too.
    const inventory = goal.do === "sync" && !this.#inventoried.has(path);
    if (chosen === false || this.#finished.has(path)) return { inventory };
    if (!stack) return goal.do === "destroy-approved" ? { sync: {} } : {};
    const check = { at: 0, urgent: true };
    const isFirst = !this.#results.has(path);
    const flags = isFirst ? this.#options.flags : undefined;
    switch (goal.do) {
      case "sync":
        return {
          inventory,
          flags,
          sync: { asked: named ? "named" : undefined, force: force && isFirst },
          check: isFirst && this.#isOverdue(path) ? check : undefined,
        };
      case "preview":
        return {
          flags,
          preview: named || force || workLeftIn(stack, this.loop.records).length > 0,
        };
      case "check":
        return { check: { ...check, firstContact: true, stateOnly: goal.stateOnly.has(path) } };
      case "heal": {
        if (this.#toCheck.has(path)) return { sync: {}, check };
        const mayHeal = (this.#heals.get(path) ?? 0) < MOST_HEALS;
        return { sync: {}, heal: mayHeal ? { ...goal.healingOf(stack, record), checked: true } : undefined };
      }
      case "destroy-approved":
        return {};
    }
  }

  budgetId(): string {
    return this.#budgetId;
  }

  async perform(task: Task): Promise<void> {
    const { path } = task;
    const { signal, runner = localRunner } = this.#options;
    const inventoryOnly = task.kind === "run" && task.request.inventoryOnly;
    (inventoryOnly ? this.#inventoried : this.#finished).add(path);
    if (signal.aborted) return;
    if (task.kind !== "run") return this.#note(path, await this.#destroy(path));
    const request = await withBlame(task.checkout, task.request, this.loop.records.get(path));
    const result = await runner.run(request, environmentIn(task.checkout, this.#options));
    if (inventoryOnly) return;
    this.#note(path, result);
    this.#convergedSinceLook ||= hasConverged(result);
    // A check may have found that someone else wrote the state, or an upstream stack may yet change its outputs.
    if (this.#goal.do === "sync" && request.intent === "drift") this.#finished.delete(path);
    if (this.#goal.do !== "heal") return;

    // Healing takes several turns: check, heal, and check what the heal has left.
    const { heal, intent } = task.request;
    if (heal) this.#heals.set(path, (this.#heals.get(path) ?? 0) + 1);
    if (heal) this.#toCheck.add(path);
    else if (intent === "drift") this.#toCheck.delete(path);
    const succeeded = hasSucceeded(result.record);
    if (succeeded && !(await task.checkout.ledger.stack(path)).lastAttempt) this.#finished.delete(path);
  }

  /** Gives another turn to the stacks whose deletes waited for a stack that has now had its own. Says whether there are any. */
  resumeWaiting(): boolean {
    const { records } = this.loop;
    if (this.#goal.do !== "sync" || this.#options.signal.aborted || this.#resumptions === MOST_RESUMPTIONS)
      return false;
    const resumed = [...this.#results].filter(([path, results]) => {
      const [last, attempt] = [results.at(-1), records.get(path)?.lastAttempt];
      return last && "record" in last && last.record.id === attempt?.run && waitIsOver(attempt, records);
    });
    for (const [path, results] of resumed) {
      results.pop();
      if (results.length === 0) this.#results.delete(path);
      this.#finished.delete(path);
    }
    if (resumed.length > 0) this.#resumptions++;
    return resumed.length > 0;
  }

  /** Whether the applies of this sync have changed an outside input. Stacks that have converged may then run again. */
  async lookAgain(): Promise<boolean> {
    const { signal, stacks: named } = this.#options;
    if (this.#goal.do !== "sync" || !this.#convergedSinceLook || signal.aborted) return false;
    this.#convergedSinceLook = false;
    const stacks = following(this.#checkout, named);
    const changed = await lookOutside(this.#checkout, stacks, signal);
    const { records } = this.loop;
    const isLast = ++this.#looks > MOST_LOOKS;
    for (const { path } of stacks) {
      const last = this.#results.get(path)?.at(-1);
      if (isLast) this.#finished.add(path);
      else if (last && hasConverged(last) && !records.get(path)?.lastAttempt) this.#finished.delete(path);
    }
    return changed.length > 0 || stacks.some(({ path }) => changesIn(records.get(path)?.applied?.outside).length > 0);
  }

  /** The ledger knows nothing of a run that never had the claim. */
  stateOf(path: string): "locked" | "blocked" | undefined {
    const last = this.#results.get(path)?.at(-1);
    const outcome = last && "record" in last && last.deferred ? last.record.outcome : undefined;
    return outcome === "locked" || outcome === "blocked" ? outcome : undefined;
  }

  healthIsCurrent(path: string): boolean {
    return this.waves.isCurrent(path);
  }

  onError(path: string, error: unknown): void {
    this.#finished.add(path);
    this.errors.push(error);
  }

  statuses(): StackStatus[] {
    const { fleet } = this.#checkout;
    const present = new Set(fleet.stacks.map(({ path }) => path));
    const removed = new Map(
      removedFrom(fleet, this.loop.records).map((record) => [record.path, assessRemoved(record)]),
    );
    for (const [path, [destroy]] of this.#results) if (!present.has(path)) removed.set(path, destroy as StackStatus);
    const isChosen = ({ path }: { path: string }): boolean => this.#chosen?.has(path) ?? true;
    return [
      ...fleet.stacks.filter(isChosen).map((stack) => this.#statusOf(stack)),
      ...[...removed.values()].filter(isChosen),
    ];
  }

  #statusOf(stack: Stack): StackStatus {
    const { path } = stack;
    const { records, claims } = this.loop;
    const results = (this.#results.get(path) ?? []) as RunResult[];
    const recorded = assessStack(stack, records, results.length > 0 ? new Map() : claims);
    if (results.length > 0) return results.map((result) => statusAfter(result, recorded)).reduce(mergeStatus);
    const gate = this.loop.gateOf(path);
    if (gate) return { ...recorded, ...statusAt(gate), run: undefined };
    const action = this.loop.actionOf(path);
    const waits = action?.do === "wait" && action.for === "dependency" && recorded.state !== "drifted";
    if (waits)
      return {
        path,
        directory: stack.directory,
        state: "blocked",
        ran: false,
        reasons: action.reasons,
        findings: recorded.findings,
      };
    const unstarted = this.#options.signal.aborted && this.#finished.has(path) && recorded.state !== "converged";
    return unstarted ? { ...recorded, reasons: [...recorded.reasons, "not started: interrupted"] } : recorded;
  }

  #isOverdue(path: string): boolean {
    const { stacks, force, flags } = this.#options;
    const { settings } = this.#checkout.fleet;
    if (force || flags) return false;
    this.#overdue ??= overdueAmong(following(this.#checkout, stacks), this.loop.records, settings.drift, Date.now());
    return this.#overdue.has(path);
  }

  #note(path: string, result: RunResult | StackStatus): void {
    this.#results.set(path, [...(this.#results.get(path) ?? []), result]);
  }

  async #destroy(path: string): Promise<StackStatus> {
    return (await import("./removed-stacks.ts")).destroyOrFail(this.#checkout, path, this.#options);
  }
}

function hasConverged(result: RunResult | StackStatus): boolean {
  return "record" in result && result.ran && ["applied", "unchanged"].includes(result.record.outcome);
}
