import { canonicalJson } from "../../base/digest.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import { shortRevision } from "../../base/words.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Commit } from "../../git/repository.ts";
import { isOlder } from "../../guard/revision-order.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { engineAlive } from "../../reconcile/assess.ts";
import type { Checkout } from "../../reconcile/checkout.ts";
import { slots } from "../../reconcile/schedule.ts";
import { sync } from "../../reconcile/sync.ts";
import type { Actions } from "../api-types.ts";
import { Alarm } from "./alarm.ts";
import type { Follower } from "./follower.ts";
import type { InForce } from "./in-force.ts";
import type { Observer } from "./observer.ts";
import { attempt, type Setting, showProblem } from "./setting.ts";
import { hasWork, type Standing, waitsAt } from "./standing.ts";
import { backoff } from "./timing.ts";

type Request = Actions["/api/sync"]["body"];

const ENGINE_POLL_MS = 500;
/** The ledger can change with no push, as by `holdfast approve` in another checkout. */
const LONGEST_SLEEP_MS = 30_000;
const MOST_REQUESTS = 100;

export interface Parts {
  follower: Follower;
  inForce: InForce;
  observer: Observer;
}

/** Decides when the newest revision is put in force, and when the loop makes a pass. */
export class Syncer {
  readonly #setting: Setting;
  readonly #parts: Parts;
  readonly #alarm: Alarm;
  readonly #oneAtATime = slots(1);
  #requests: Request[] = [];
  /** A revision that is fit to be put in force, and waits for the runs in flight. */
  #incoming: Commit | undefined;
  /** Whether a pass is owed whatever the stacks' states: the gates before the loop have to see each revision. */
  #owed = true;
  /** The work that the last pass was offered. What it left is not offered again until something about it changes. */
  #offered = new Set<string>();
  #failed = { count: 0, until: 0 };

  constructor(setting: Setting, parts: Parts) {
    this.#setting = setting;
    this.#parts = parts;
    this.#alarm = new Alarm(setting.signal);
  }

  async run(): Promise<void> {
    const { signal } = this.#setting;
    while (!signal.aborted) await this.#alarm.sleep(await this.#round());
  }

  /** Call it after each fetch, and after a change to the ledger. */
  async wake(): Promise<void> {
    await this.#consider();
    this.#alarm.ring();
  }

  ask(request: Request): void {
    const others = this.#requests.filter((other) => canonicalJson(other) !== canonicalJson(request));
    if (others.length >= MOST_REQUESTS) throw new UserError(`${MOST_REQUESTS} syncs are waiting already`);
    this.#requests = [...others, request];
    this.#alarm.ring();
  }

  /** Gives the time until the next round. */
  async #round(): Promise<number> {
    const { follower, inForce, observer } = this.#parts;
    const request = this.#requests[0];
    if (request) await follower.fetch();
    await this.#consider();
    const movable = await this.#advance();
    if (!inForce.usable) return LONGEST_SLEEP_MS;
    // The tip moved again during the move: go straight on to it.
    if (movable && this.#incoming) return 0;
    if (movable) this.#requests = this.#requests.filter((other) => other !== request);
    try {
      const standing = await observer.refresh();
      const now = Date.now();
      const passed = await this.#passIfDue(standing, movable ? request : undefined);
      if (this.#failed.count === 0) showProblem(this.#setting, "sync", undefined);
      if (this.#failed.count === 0 && !passed) observer.metrics.observeSync(standing.status);
      if (!movable) return ENGINE_POLL_MS;
      return passed || this.#requests.length > 0 ? 0 : this.#dueAfter(now, standing) - Date.now();
    } catch (error) {
      showProblem(this.#setting, "sync", withoutFlags(error));
      const wait = backoff(inForce.required().fleet.settings.serve.backoff, ++this.#failed.count);
      this.#failed.until = Date.now() + wait;
      this.#owed = true;
      return Math.min(wait, LONGEST_SLEEP_MS);
    } finally {
      this.#setting.live.describe({ activity: "idle" });
    }
  }

  /** Sees whether the tip can be put in force. If it cannot, the last good revision stays. */
  #consider(): Promise<void> {
    const { follower, inForce } = this.#parts;
    return this.#oneAtATime(async () => {
      const { tip } = follower;
      if (!tip) return;
      const fresh = tip.id !== inForce.checkout?.head.id || !inForce.usable ? tip : undefined;
      const refusal = fresh && (await inForce.vet(fresh).catch((error: unknown) => notInForce(fresh, error)));
      this.#incoming = refusal ? undefined : fresh;
      if (!this.#incoming) showProblem(this.#setting, "revision", refusal || undefined);
      this.#setting.live.describe({ incoming: fresh && { id: fresh.id, time: fresh.time, subject: subjectOf(fresh) } });
    });
  }

  /** Gives `false` while an engine that is not ours keeps the files as they are. */
  async #advance(): Promise<boolean> {
    const { inForce, observer } = this.#parts;
    const commit = this.#incoming;
    if (!commit) return true;
    const guards = (): string => canonicalJson(inForce.checkout?.fleet.settings.guard);
    const before = guards();
    let busy = false;
    const moved = await attempt(this.#setting, "revision", async () => {
      busy = !(await inForce.moveTo(commit));
    });
    if (busy) return false;
    this.#incoming = undefined;
    if (!moved) return true;
    this.#setting.log.info({ revision: commit.id, subject: subjectOf(commit) }, "revision in force");
    observer.pardons.failures = Date.now();
    if (guards() !== before) observer.pardons.holds = Date.now();
    this.#owed = true;
    this.#failed = { count: 0, until: 0 };
    await this.#consider();
    return true;
  }

  async #passIfDue(standing: Standing, request: Request | undefined): Promise<boolean> {
    const { observer } = this.#parts;
    if (request && !request.stacks) Object.assign(observer.pardons, { failures: Date.now(), holds: Date.now() });
    const ready = this.#ready(standing);
    const due = (this.#owed && !this.#incoming) || [...ready].some((work) => !this.#offered.has(work));
    if (!request && (!due || Date.now() < this.#failed.until)) return false;
    if (!request?.stacks) {
      this.#offered = ready;
      this.#owed = false;
    }
    this.#setting.live.describe({ activity: "syncing" });
    await this.#parts.inForce.apply((checkout) => this.#pass({ ...standing, checkout }, request));
    this.#failed = { count: 0, until: 0 };
    return true;
  }

  async #pass(standing: Standing, request: Request | undefined): Promise<void> {
    const { inForce, observer } = this.#parts;
    // Whatever went wrong may have been put right on disk, as in a var file that git does not track.
    const stale = request || this.#failed.count > 0 || [...standing.records.values()].some(({ setback }) => setback);
    const checkout = stale ? await inForce.reread() : standing.checkout;
    const { records } = standing;
    const defer = (stack: Stack, record: StackRecord): string | undefined => {
      if (request?.stacks) return undefined;
      // Only the loop enforces the deadline of an engine that outlived its daemon.
      const outranked = this.#incoming ? "a newer revision waits" : this.#requests.length > 0 && "a request waits";
      if (outranked && !request?.force && !engineAlive(record)) {
        this.#owed = true;
        return outranked;
      }
      if (observer.standing?.records.get(stack.path)?.paused) return "paused";
      const wait = waitsAt({ checkout, records }, observer.pardons, Date.now())(stack);
      return wait && `waits for its ${wait.for}`;
    };
    await sync(checkout, {
      ...request,
      sync: checkout.revision.id,
      allowOlder: await this.#branchWentBack(checkout),
      signal: this.#setting.signal,
      report: observer.reporter("apply"),
      defer,
    });
  }

  /** An older revision is the truth if it is still the tip after the newer one was seen in the ledger. */
  async #branchWentBack({ repo, head, ledger }: Checkout): Promise<boolean> {
    const { follower } = this.#parts;
    const { latest } = await ledger.fleet();
    if (!latest || !(await isOlder(repo, head, latest))) return false;
    return (await follower.fetch()) && follower.tip?.id === head.id;
  }

  #ready(standing: Standing): Set<string> {
    const waitOf = waitsAt(standing, this.#parts.observer.pardons, Date.now());
    const stacks = new Map(standing.checkout.fleet.stacks.map((stack) => [stack.path, stack]));
    const ready = new Set<string>();
    for (const status of standing.status.stacks) {
      const stack = stacks.get(status.path);
      const { setback, approval, flight, applied } = standing.records.get(status.path) ?? {};
      if (stack ? hasWork(status, stack) && !waitOf(stack) : approval !== undefined) {
        ready.add(JSON.stringify([status.path, status.state, setback?.run, flight?.run, applied?.run, approval?.at]));
      }
    }
    // What was paused or outside its window in between counts as new when it is back.
    for (const work of this.#offered) if (!ready.has(work)) this.#offered.delete(work);
    return ready;
  }

  #dueAfter(now: number, standing: Standing): number {
    const waitOf = waitsAt(standing, this.#parts.observer.pardons, now);
    const times = [this.#failed.until, ...standing.checkout.fleet.stacks.map((stack) => waitOf(stack)?.until ?? 0)];
    return times.reduce((least, time) => (time > now ? Math.min(least, time) : least), now + LONGEST_SLEEP_MS);
  }
}

function subjectOf({ subject }: Commit): string {
  return subject.slice(0, 200);
}

function notInForce({ id }: Commit, error: unknown): UserError {
  const hint = error instanceof UserError ? error.hint : undefined;
  return new UserError(`${shortRevision(id)} is not in force: ${messageOf(error)}`, { hint });
}

/** The loop's advice is for a person in a checkout, and names flags that `serve` does not have. */
function withoutFlags(error: unknown): unknown {
  if (!(error instanceof UserError) || !error.hint?.includes("--allow-")) return error;
  const dirty = error.hint.includes("--allow-dirty");
  return new UserError(error.message, { hint: dirty ? "have git ignore the files that runs write" : undefined });
}
