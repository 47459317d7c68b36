import { RateLimit } from "../rate-limit.ts";

/** Counted from the first change and not the last, so that changes which never stop cannot put a check off. */
const DEBOUNCE_MS = 300;
const SLOTS = 3;
/** The plans that one object may cause before it counts as restless. */
const ALLOWANCE = { burst: 6, perMinute: 1 };

interface Entry {
  due: number;
  objects: Set<string>;
  /** Only objects that have used up their allowance have moved. */
  restless: boolean;
}

/**
 * Decides when a stack whose objects moved is checked. Restless objects wait for their allowance and share one slot,
 * so they hold up neither other stacks nor a real edit in their own.
 */
export class DriftQueue {
  readonly #check: (stack: string) => Promise<{ planned: boolean }>;
  readonly #signal: AbortSignal;
  readonly #allowance = new RateLimit(ALLOWANCE);
  readonly #waiting = new Map<string, Entry>();
  readonly #active = new Map<string, Entry>();
  #timer: NodeJS.Timeout | undefined;

  /** `check` must not reject. */
  constructor(check: (stack: string) => Promise<{ planned: boolean }>, signal: AbortSignal) {
    this.#check = check;
    this.#signal = signal;
  }

  moved(stack: string, object: string): void {
    const wait = this.#allowance.wait(object) * 1000;
    const due = performance.now() + Math.max(DEBOUNCE_MS, wait);
    const entry = this.#waiting.get(stack) ?? { due, objects: new Set(), restless: true };
    entry.objects.add(object);
    const sooner = !this.#waiting.has(stack) || due < entry.due;
    entry.due = Math.min(entry.due, due);
    entry.restless &&= wait > 0;
    this.#waiting.set(stack, entry);
    if (sooner) this.#advance();
  }

  #advance(): void {
    clearTimeout(this.#timer);
    if (this.#signal.aborted || this.#active.size >= SLOTS) return;
    const now = performance.now();
    const restlessRuns = [...this.#active.values()].some(({ restless }) => restless);
    let next: [string, Entry] | undefined;
    for (const [stack, entry] of this.#waiting) {
      if (this.#active.has(stack) || (entry.restless && restlessRuns)) continue;
      if (!next || entry.due < next[1].due) next = [stack, entry];
    }
    if (!next) return;
    if (next[1].due > now) this.#timer = setTimeout(() => this.#advance(), next[1].due - now).unref();
    else void this.#run(...next);
  }

  async #run(stack: string, entry: Entry): Promise<void> {
    this.#waiting.delete(stack);
    this.#active.set(stack, entry);
    // Charged now, for the changes that come while it runs.
    const charged = [...entry.objects].filter((object) => this.#allowance.take(object) === 0);
    this.#advance();
    const { planned } = await this.#check(stack);
    if (!planned) for (const object of charged) this.#allowance.refund(object);
    this.#active.delete(stack);
    this.#advance();
  }
}
