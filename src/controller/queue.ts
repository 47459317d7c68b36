import { LONGEST_TIMER_MS } from "../base/deadline.ts";

/** Looking at an object is cheap and running it is not, so a long run never delays a look at another object. */
export type Lane = "look" | "run";

/** What a turn asks for next: a turn in the `run` lane, another look at some time, or nothing until it is woken. */
export type Again = { lane: "run" } | { at: number } | undefined;

export interface QueueOptions {
  workers: Record<Lane, number>;
  work(key: string, lane: Lane): Promise<Again>;
  /** The key is tried again, after a wait that doubles. */
  onError(key: string, error: unknown): void;
  /** How many turns may start in one second. */
  perSecond?: number;
}

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;

/** First come, first served. A key waits once however often it is added, and never has two turns at a time. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #waiting: Record<Lane, Set<string>> = { look: new Set(), run: new Set() };
  readonly #active: Record<Lane, Map<string, Promise<void>>> = { look: new Map(), run: new Map() };
  /** Keys that were added during their own turn. */
  readonly #dirty = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #errors = new Map<string, number>();
  #started = 0;
  #window: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  add(key: string, lane: Lane = "look"): void {
    // A turn that threw may have woken itself by a write, which must not cut its wait short.
    if (this.#stopped || (this.#errors.has(key) && this.#timers.has(key))) return;
    if (this.#active.look.has(key) || this.#active.run.has(key)) this.#dirty.add(key);
    else if (!this.#waiting.look.has(key) && !this.#waiting.run.has(key)) this.#waiting[lane].add(key);
    this.#pump();
  }

  load(lane: Lane): { waiting: number; active: number } {
    return { waiting: this.#waiting[lane].size, active: this.#active[lane].size };
  }

  /** Starts no more turns, and waits for those that have started. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const timer of [...this.#timers.values(), this.#window]) clearTimeout(timer);
    await Promise.all([...this.#active.look.values(), ...this.#active.run.values()]);
  }

  #pump(): void {
    const { workers, perSecond = 100 } = this.#options;
    for (const lane of ["run", "look"] as const) {
      for (const key of this.#waiting[lane]) {
        if (this.#stopped || this.#active[lane].size >= workers[lane] || this.#started >= perSecond) break;
        this.#count();
        this.#waiting[lane].delete(key);
        this.#active[lane].set(key, this.#turn(key, lane));
      }
    }
  }

  #count(): void {
    if (this.#started++ > 0) return;
    this.#window = setTimeout(() => {
      this.#started = 0;
      this.#pump();
    }, 1000);
  }

  async #turn(key: string, lane: Lane): Promise<void> {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    // The work may add its own key, which must find it active.
    await undefined;
    const again = await this.#attempt(key, lane);
    this.#active[lane].delete(key);
    const woken = this.#dirty.delete(key) && !this.#errors.has(key);
    if (this.#stopped) return;
    if (again && "lane" in again) this.add(key, again.lane);
    else if (woken) this.add(key);
    else if (again) this.#addAt(key, again.at);
    this.#pump();
  }

  async #attempt(key: string, lane: Lane): Promise<Again> {
    try {
      const again = await this.#options.work(key, lane);
      if (!(again && "lane" in again)) this.#errors.delete(key);
      return again;
    } catch (error) {
      const errors = this.#errors.get(key) ?? 0;
      this.#errors.set(key, errors + 1);
      if (!this.#stopped) this.#options.onError(key, error);
      return { at: Date.now() + Math.min(FIRST_RETRY_MS * 2 ** errors, LONGEST_RETRY_MS) };
    }
  }

  #addAt(key: string, at: number): void {
    const due = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, setTimeout(due, Math.min(Math.max(at - Date.now(), 0), LONGEST_TIMER_MS)));
  }
}
