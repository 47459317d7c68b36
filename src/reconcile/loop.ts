/** The one loop: `nextAction` over a keyed work queue. A command drains it, and the daemon feeds it. */
import { type Next, WorkQueue } from "../base/work-queue.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { settingsFor } from "../fleet/settings/strictness.ts";
import type { Stack } from "../fleet/stack.ts";
import type { StackRecord } from "../ledger/records.ts";
import type { RolloutApproval } from "../ledger/rollout-records.ts";
import { consumedBy, healTargets, workLeftIn } from "../run/changes.ts";
import { newRequest, type RunRequest } from "../run/request.ts";
import { healPlanned } from "../run/transitions.ts";
import { blockers, isRemoved, ownStatus, removedFrom, unplannable } from "./assess.ts";
import type { EngineSlots, Lane } from "./engine-slots.ts";
import { type Action, type Facts, nextAction, type Schedule, type Work } from "./next-action.ts";
import type { Gate } from "./rollout/gate.ts";
import { Rollout } from "./rollout/rollout.ts";
import type { StackState } from "./status.ts";
import { isOnlyUpgraded } from "./upgraded-inputs.ts";

/** One stack's turn. */
export type Task = { path: string; checkout: Checkout } & (
  | { kind: "run"; request: RunRequest }
  | { kind: "destroy" }
  | { kind: "recover" }
);

/** A front door, as the loop sees it. */
export interface Driver {
  slots: EngineSlots;
  /** In place of the settings' own. */
  parallelism?: number | undefined;
  /** `stack` is absent if it is gone from git. */
  scheduleOf(stack: Stack | undefined, record: StackRecord): Schedule;
  /** Runs with the same id share one destroy budget. */
  budgetId(checkout: Checkout): string;
  perform(task: Task): Promise<void>;
  /** The state that a stack's dependents go by, where that is not the one in the ledger. */
  stateOf?(path: string): StackState | undefined;
  /** Whether a stack's recorded health is how it is now. A wave goes by no other. */
  healthIsCurrent(path: string): boolean;
  /** A turn threw, as when the ledger is out of reach. */
  onError(path: string, error: unknown): void;
}

interface Decision {
  action: Action;
  state: StackState;
  /** The stack, this one or one upstream, whose apply is due or under way. Dependents wait for it. */
  applying: string | undefined;
  /** The halt or the wave that it waits at. */
  gate: Gate | undefined;
}

/** A fleet, indexed for the walk from a stack to its dependents. */
interface Graph {
  checkout: Checkout;
  stacks: Map<string, Stack>;
  position: Map<string, number>;
  dependents: Map<string, string[]>;
}

export class Loop {
  /** The ledger as last read. */
  records = new Map<string, StackRecord>();
  claims: ReadonlyMap<string, string> = new Map();
  readonly #driver: Driver;
  readonly #queue: WorkQueue<Lane>;
  #graph: Graph | undefined;
  #removed: string[] = [];
  /** With an empty ledger, as in a new clone, nothing is known about what has been applied. */
  #anyApplied = false;
  #decisions = new Map<string, Decision>();
  /** The stacks that had work left when the ledger was last read. */
  #pending: string[] = [];
  /** Stacks whose first inventory is due. No apply starts before it is taken, since the guards would not see their objects. */
  readonly #uninventoried = new Set<string>();
  #approvals: RolloutApproval[] = [];
  /** Dropped whenever a record changes. */
  #rollout: Rollout | undefined;
  /** The stacks that wait for the rollout. The end of any run may let them go. */
  readonly #gated = new Set<string>();
  readonly #turns = new Map<string, Lane>();
  /** The stacks that have been read back after a turn since the latest reading of the whole ledger began. */
  #readBack = new Set<string>();

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#queue = new WorkQueue({
      slots: driver.slots,
      triage: (path) => nextFor(this.#decide(path).action),
      work: (path, lane) => this.#turn(path, lane),
      onError: (path, error) => driver.onError(path, error),
    });
  }

  /** The fleet that it last loaded. */
  get checkout(): Checkout | undefined {
    return this.#graph?.checkout;
  }

  /** Reads the ledger, and decides anew for every stack. Calls must not overlap. */
  async load(checkout: Checkout): Promise<void> {
    this.#readBack = new Set();
    const { ledger } = checkout;
    const [records, claims, fleet] = await Promise.all([ledger.stacks(), ledger.claims(), ledger.fleet()]);
    for (const path of this.#readBack) records.set(path, this.#recordOf(path));
    const graph = this.#graph?.checkout === checkout ? this.#graph : graphOf(checkout);
    const before = this.#decisions.keys();
    this.#graph = graph;
    this.records = records;
    this.claims = claims;
    this.#approvals = fleet.rolloutApprovals ?? [];
    this.#rollout = undefined;
    this.#removed = removedFrom(checkout.fleet, records).map(({ path }) => path);
    this.#anyApplied = [...records.values()].some(({ applied }) => applied);
    this.#pending = checkout.fleet.stacks.filter((stack) => this.#changesOf(stack).length > 0).map(({ path }) => path);
    this.#decisions = new Map();
    this.#decideAll(new Set([...graph.stacks.keys(), ...this.#removed, ...before]));
  }

  /** Decides anew for stacks whose schedule has changed, and for all that are downstream of them. */
  review(paths: Iterable<string>): void {
    if (!this.#graph) return;
    const { dependents, position } = this.#graph;
    const affected = new Set(paths);
    for (const path of affected) for (const dependent of dependents.get(path) ?? []) affected.add(dependent);
    const last = Number.MAX_SAFE_INTEGER;
    const inOrder = [...affected].sort((a, b) => (position.get(a) ?? last) - (position.get(b) ?? last));
    this.#decideAll([...inOrder, ...this.#removed]);
  }

  actionOf(path: string): Action | undefined {
    return this.#decisions.get(path)?.action;
  }

  reviewGated(): void {
    this.review(this.#gated);
  }

  gateOf(path: string): Gate | undefined {
    return this.#decisions.get(path)?.gate;
  }

  gates(): Gate[] {
    return [...this.#gated].flatMap((path) => this.gateOf(path) ?? []);
  }

  /** The stacks whose health a later wave goes by, as long as that has applies to come. */
  watchedForWaves(): string[] {
    const toCome = [...this.#decisions].flatMap(([path, { action }]) => (action.do === "rest" ? [] : path));
    return this.#rolloutNow().watchedBy(toCome);
  }

  /** Whether its apply is due, and other applies have every slot. */
  waitsForSlot(path: string): boolean {
    const action = this.actionOf(path);
    const due = action?.do === "run" && action.lane === "apply" && !this.#turns.has(path);
    return due && this.#driver.slots.load("apply").active > 0;
  }

  get isIdle(): boolean {
    return this.#queue.isIdle;
  }

  /** Resolves once nothing runs or is due. */
  idle(): Promise<void> {
    return this.#queue.idle();
  }

  /** Starts nothing more, and waits for what has started. */
  stop(): Promise<void> {
    return this.#queue.stop();
  }

  #decideAll(inOrder: Iterable<string>): void {
    for (const path of inOrder) this.#queue.schedule(path, nextFor(this.#decide(path).action));
  }

  async #turn(path: string, lane: Lane): Promise<Next<Lane>> {
    // Things may have changed while the stack waited for a slot.
    const { action } = this.#decide(path);
    const { checkout } = this.#graph as Graph;
    try {
      if (action.do !== "run" || action.lane !== lane) return undefined;
      this.#turns.set(path, lane);
      await this.#driver.perform(await this.#taskFor(path, action.work, checkout));
      await this.#readBackAfter(path);
      return undefined;
    } finally {
      const gated = this.#turns.delete(path) ? this.#gated : [];
      const lastInventory = this.#uninventoried.delete(path) && this.#uninventoried.size === 0;
      const { stacks } = this.#graph as Graph;
      // Stacks that are not downstream wait for these two as well.
      this.review([path, ...(lastInventory || (!stacks.has(path) && action.do === "run") ? stacks.keys() : gated)]);
    }
  }

  #decide(path: string): Decision {
    const { stacks } = this.#graph as Graph;
    const [stack, record] = [stacks.get(path), this.#recordOf(path)];
    const schedule = this.#driver.scheduleOf(stack, record);
    const changes = stack ? this.#changesOf(stack) : [];
    const upstream = stack?.dependencies.map((one) => this.#decisions.get(one.path)?.applying).find(Boolean);
    const waitsFor = stack ? this.#waitsFor(stack, schedule, upstream) : this.#possibleHeirs(schedule);
    const takesChange = stack && schedule.sync && changes.length > 0 && !this.#turns.has(path);
    const { gate, rollout } = takesChange ? this.#inRollout(stack) : {};
    const action = nextAction({ stack, record, changes, waitsFor, rollout, schedule }, Date.now());
    const isGated = action.do === "wait" && action.for === "rollout";
    if (isGated) this.#gated.add(path);
    else this.#gated.delete(path);

    const firstInventory = action.do === "run" && "inventoryOnly" in action.work && !record.applied?.inventory;
    if (firstInventory) this.#uninventoried.add(path);
    else if (!this.#turns.has(path)) this.#uninventoried.delete(path);

    const own =
      this.#driver.stateOf?.(path) ?? (stack ? ownStatus(stack, record, changes, this.claims).state : "removed");
    const blocked = changes.length > 0 && action.do === "wait" && action.for === "dependency";
    const isDue = action.do === "run" ? action.lane === "apply" : isGated && !gate;
    const decision: Decision = {
      action,
      state: blocked ? "blocked" : isGated && gate ? gate.state : own,
      applying: isDue || this.#turns.get(path) === "apply" ? path : upstream,
      gate: isGated ? gate : undefined,
    };
    if (stack || action.do !== "rest") this.#decisions.set(path, decision);
    else this.#decisions.delete(path);
    return decision;
  }

  #inRollout(stack: Stack): Pick<Facts, "rollout"> & { gate?: Gate } {
    const gate = this.#rolloutNow().gateOf(stack, Date.now());
    if (gate) return { gate, rollout: gate };
    const { parallelism = (this.#graph as Graph).checkout.fleet.settings.parallelism } = this.#driver;
    const applying = [...this.#turns].flatMap(([path, lane]) => (lane === "apply" ? path : []));
    const reason = this.#rolloutNow().whyNoRoom(stack, applying, parallelism);
    return reason === undefined ? {} : { rollout: { reasons: [reason] } };
  }

  #rolloutNow(): Rollout {
    const { fleet, revision } = (this.#graph as Graph).checkout;
    this.#rollout ??= new Rollout({
      ...{ fleet, revision: revision.id, records: this.records, approvals: this.#approvals },
      healthIsCurrent: (path) => this.#driver.healthIsCurrent(path),
      isAskedFor: (stack) =>
        this.#turns.get(stack.path) === "apply" ||
        this.#driver.scheduleOf(stack, this.#recordOf(stack.path)).sync?.asked !== undefined,
    });
    return this.#rollout;
  }

  #waitsFor(stack: Stack, { preview }: Schedule, applying: string | undefined): string[] {
    const { stacks } = this.#graph as Graph;
    if (preview) return this.#anyApplied ? unplannable(stack, stacks, this.records) : [];
    const [uninventoried] = this.#uninventoried;
    if (uninventoried !== undefined) return [`waits for the inventory of ${uninventoried}`];
    // A new stack may be a removed one under a new name, and the guards can tell only once that one's run has ended.
    const former = this.#recordOf(stack.path).applied
      ? undefined
      : [...this.#turns.keys()].find((path) => !stacks.has(path));
    if (former !== undefined) return [`waits for ${former}, which left git during its run`];
    const blocking = blockers(stack, stacks, this.#decisions);
    // An apply further upstream can still change the outputs that a converged dependency reads.
    return blocking.length === 0 && applying !== undefined ? [`waits for ${applying} (running)`] : blocking;
  }

  /** A destroy waits for the first apply of any other stack, which could be the removed one under a new name. */
  #possibleHeirs({ sync }: Schedule): string[] {
    if (!sync) return [];
    if (this.#uninventoried.size > 0) return ["waits for the inventory of other stacks"];
    const { stacks } = this.#graph as Graph;
    const isFirstApply = (path: string): boolean =>
      !this.#recordOf(path).applied && !!this.#decisions.get(path)?.applying;
    return [...stacks.keys()].filter(isFirstApply).map((path) => `waits for the first apply of ${path}`);
  }

  async #taskFor(path: string, work: Work, checkout: Checkout): Promise<Task> {
    if (work.kind !== "run") return { path, checkout, kind: work.kind };
    const { kind, healing, ...asked } = work;
    const stack = this.#graph?.stacks.get(path) as Stack;
    const record = healing ? healPlanned(this.#recordOf(path), healing) : this.#recordOf(path);
    const consumed = consumedBy(stack, this.records);
    const request = newRequest({
      ...asked,
      stack,
      consumed,
      revision: checkout.revision,
      settings: settingsFor(stack, checkout.fleet.settings),
      sync: this.#driver.budgetId(checkout),
      removed: this.#removed,
      pending: this.#pending,
      answers: record.requested?.at,
      onlyUpgraded: (await isOnlyUpgraded(checkout, stack, record.applied)) || undefined,
      // A run that takes up an unfinished heal keeps to its limits.
      targets: asked.force && !healing ? undefined : healTargets(stack, record, consumed),
    });
    if (healing) await checkout.ledger.updateStack(path, (now) => healPlanned(now, healing));
    return { path, checkout, kind, request };
  }

  /** A run also forgets any removed stack that has its state. */
  async #readBackAfter(path: string): Promise<void> {
    const { stacks, checkout } = this.#graph as Graph;
    const read = async (one: string): Promise<void> => {
      const record = await checkout.ledger.stack(one);
      this.records.set(one, record);
      this.#readBack.add(one);
      this.#rollout = undefined;
    };
    await read(path);
    const lineage = this.#recordOf(path).applied?.lineage;
    for (const other of this.#removed)
      if (lineage && this.#recordOf(other).applied?.lineage === lineage) await read(other);
    this.#removed = this.#removed.filter((other) => isRemoved(this.#recordOf(other), stacks));
  }

  #changesOf(stack: Stack): string[] {
    return workLeftIn(stack, this.records);
  }

  #recordOf(path: string): StackRecord {
    return this.records.get(path) ?? { path };
  }
}

function nextFor(action: Action): Next<Lane> {
  if (action.do === "run") return { lane: action.lane };
  const at = action.do === "wait" ? action.until : undefined;
  return at !== undefined && Number.isFinite(at) ? { at } : undefined;
}

function graphOf(checkout: Checkout): Graph {
  const { stacks } = checkout.fleet;
  const dependents = new Map<string, string[]>(stacks.map(({ path }) => [path, []]));
  for (const { path, dependencies } of stacks)
    for (const upstream of dependencies) dependents.get(upstream.path)?.push(path);
  return {
    checkout,
    stacks: new Map(stacks.map((stack) => [stack.path, stack])),
    position: new Map(stacks.map(({ path }, index) => [path, index])),
    dependents,
  };
}
