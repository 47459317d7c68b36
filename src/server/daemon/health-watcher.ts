/**
 * Keeps each stack's health current in the ledger. A watch only says where to look, and each look reads afresh: a cache
 * could still hold the revision before an apply.
 */
import { pollAfter } from "../../health/look.ts";
import type { Targets } from "../../health/targets.ts";
import { changeOf, healthOf, isJudgeable } from "../../ledger/health.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { HealthView } from "../../reconcile/look-at-health.ts";
import { Alarm } from "./alarm.ts";
import { attempt, type DaemonContext } from "./context.ts";
import { ExpiringView } from "./expiring-view.ts";
import type { FleetCache } from "./fleet-cache.ts";
import { HealthWatches } from "./health-watches.ts";
import { restAfter } from "./rest.ts";
import type { Snapshot } from "./views.ts";

/** For `forMs` after a check has failed, it reads credentials anew and looks at every stack this often. */
const WHILE_BLIND = { everyMs: 60_000, forMs: 10 * 60_000 };
const SHORTEST_REST_MS = 500;

interface Look {
  change: string | undefined;
  at: number;
  /** The stack's record as the look left it. */
  health: ReturnType<typeof healthOf>;
}

export class HealthWatcher {
  readonly #context: DaemonContext;
  readonly #cache: FleetCache;
  readonly #alarm: Alarm;
  readonly #watches: HealthWatches;
  readonly #targets = new Map<string, Targets & { run: string | undefined }>();
  readonly #looks = new Map<string, Look>();
  /** Stacks with an object that has changed since their last look. */
  readonly #changed = new Set<string>();
  readonly #view = new ExpiringView<HealthView>();
  #watching = false;
  #failed = false;

  constructor(context: DaemonContext, cache: FleetCache) {
    this.#context = context;
    this.#cache = cache;
    this.#alarm = new Alarm(context.signal);
    this.#watches = new HealthWatches((stacks) => {
      for (const stack of stacks) this.#changed.add(stack);
      this.#alarm.ring();
    });
    cache.listen(() => this.#alarm.ring());
  }

  /**
   * Whether a record has what this process last found, and the process goes on looking. Any other may be from before a
   * restart, or from before that look.
   */
  isCurrent(record: StackRecord | undefined): boolean {
    const look = record && this.#looks.get(record.path);
    return !this.#failed && record !== undefined && look !== undefined && isAsLeft(record, look);
  }

  async run(): Promise<void> {
    const { signal } = this.#context;
    while (await this.#alarm.sleep(pollAfter(0))) {
      const { snapshot } = this.#cache;
      if (!snapshot) continue;
      const started = performance.now();
      const wasFailing = this.#failed;
      this.#failed = !(await attempt(this.#context, "health", () => this.#round(snapshot)));
      if (wasFailing && !this.#failed) this.#cache.refreshSoon();
      await restAfter(started, SHORTEST_REST_MS, signal);
    }
    this.#watches.cover(new Map());
    await this.#view.latest?.close();
  }

  async #round(snapshot: Snapshot): Promise<void> {
    const { records, checkout } = snapshot;
    const view = await this.#follow(snapshot);
    const unwatched = this.#watches.unwatched();
    const due = new Map(
      [...this.#targets].filter(([path]) => this.#isDue(records.get(path), !this.#watching || unwatched.has(path))),
    );
    if (due.size === 0) return;
    for (const path of due.keys()) this.#changed.delete(path);
    const written = await view.look(due, records, checkout.ledger);
    const after = new Map(written.map((record) => [record.path, record]));
    const isNews = written.length > 0 || [...due.keys()].some((path) => !this.isCurrent(records.get(path)));
    for (const path of due.keys()) {
      const record = records.get(path) as StackRecord;
      this.#looks.set(path, { change: changeOf(record), at: Date.now(), health: healthOf(after.get(path) ?? record) });
    }
    if (isNews) this.#cache.refreshSoon();
  }

  #isDue(record: StackRecord | undefined, polled: boolean): boolean {
    if (!record || !isJudgeable(record)) return false;
    const look = this.#looks.get(record.path);
    if (!look || this.#failed || this.#changed.has(record.path) || !isAsLeft(record, look)) return true;
    const [now, { status, since = "" }] = [Date.now(), look.health];
    if (status === "healthy") return polled && now - look.at >= this.#context.options.pollMs;
    return now - look.at >= pollAfter(now - Date.parse(since));
  }

  /** Brings the targets and the watches into line with what has been applied. */
  async #follow({ checkout, records }: Snapshot): Promise<HealthView> {
    const isBlind = [...this.#looks.values()].some(
      ({ health: { status, since = "" } }) =>
        status === "unknown" && Date.now() - Date.parse(since) < WHILE_BLIND.forMs,
    );
    const kept = this.#view.unlessExpired(isBlind ? WHILE_BLIND.everyMs : undefined);
    const view = kept ?? new HealthView(checkout, this.#context.signal);

    const stacks = checkout.fleet.stacks.filter(({ path }) => records.get(path)?.applied?.kubernetes);
    const runOf = (path: string): string => {
      const { run, inventory } = records.get(path)?.applied ?? {};
      return `${run} ${inventory === true}`;
    };
    const stale = stacks.filter(({ path }) => !kept || this.#targets.get(path)?.run !== runOf(path));
    for (const [path, targets] of await view.targetsOf(stale, records, checkout.ledger)) {
      this.#targets.set(path, { ...targets, run: runOf(path) });
      this.#changed.add(path);
    }
    const present = new Set(stacks.map(({ path }) => path));
    const gone = [...this.#targets.keys()].filter((path) => !present.has(path));
    for (const path of gone) for (const known of [this.#targets, this.#looks, this.#changed]) known.delete(path);

    const { watch } = checkout.fleet.settings.serve;
    if (stale.length + gone.length > 0 || watch !== this.#watching)
      this.#watches.cover(watch ? this.#targets : new Map());
    this.#watching = watch;
    if (!kept) await this.#view.replace(view);
    return view;
  }
}

/** It is not after a new apply, or once someone else has looked, perhaps with other rights. */
function isAsLeft(record: StackRecord, look: Look): boolean {
  const { status, since } = healthOf(record);
  return look.change === changeOf(record) && status === look.health.status && since === look.health.since;
}
