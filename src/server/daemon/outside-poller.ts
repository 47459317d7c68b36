/** Keeps the ledger up to date on outside inputs: all of them at each poll, and a Kubernetes object as soon as it is written. */
import { following, OutsideView, type StackProbe } from "../../reconcile/look-outside.ts";
import { Alarm } from "./alarm.ts";
import { attempt, type DaemonContext } from "./context.ts";
import { ExpiringView } from "./expiring-view.ts";
import type { FleetCache } from "./fleet-cache.ts";
import { InputWatches } from "./input-watches.ts";
import type { Snapshot } from "./views.ts";

/** Once a probe has failed, it signs in anew and runs the `envFrom` commands again after this long. */
const FAILED_VIEW_LASTS_MS = 30_000;

export class OutsidePoller {
  readonly #context: DaemonContext;
  readonly #cache: FleetCache;
  readonly #polls: Alarm;
  readonly #writes: Alarm;
  readonly #watches: InputWatches;
  readonly #view = new ExpiringView<OutsideView>();
  #failed = false;

  constructor(context: DaemonContext, cache: FleetCache) {
    this.#context = context;
    this.#cache = cache;
    this.#polls = new Alarm(context.signal);
    this.#writes = new Alarm(context.signal);
    this.#watches = new InputWatches(() => this.#writes.ring());
    cache.listen(() => {
      if (!this.#view.latest) this.#polls.ring();
      // A run may have read an object that no watch covers yet.
      this.#writes.ring();
    });
  }

  /** Two loops, so that a server which keeps a poll waiting does not delay what a watch reports. */
  async run(): Promise<void> {
    const repeat = async (
      alarm: Alarm,
      ms: number | undefined,
      work: (snapshot: Snapshot) => Promise<void>,
    ): Promise<void> => {
      while (await alarm.sleep(ms)) {
        const { snapshot } = this.#cache;
        if (snapshot) await attempt(this.#context, "outside", () => work(snapshot));
      }
    };
    await Promise.all([
      repeat(this.#polls, this.#context.options.pollMs, (snapshot) => this.#poll(snapshot)),
      repeat(this.#writes, undefined, (snapshot) => this.#followWrites(snapshot)),
    ]);
    this.#watches.close();
    await this.#view.latest?.close();
  }

  /** Polls now. */
  look(): void {
    this.#polls.ring();
  }

  async #poll(snapshot: Snapshot): Promise<void> {
    const { checkout, records } = snapshot;
    let view = this.#view.unlessExpired(this.#failed ? FAILED_VIEW_LASTS_MS : undefined);
    if (!view) {
      view = new OutsideView(checkout, this.#context.signal);
      this.#failed = false;
      this.#watches.close();
      this.#writes.ring();
      await this.#view.replace(view);
    }
    if (!(await this.#look(view, view.probesFor(following(checkout), records), snapshot))) this.#failed = true;
  }

  async #followWrites(snapshot: Snapshot): Promise<void> {
    const { checkout, records } = snapshot;
    const view = this.#view.latest;
    if (!view) return;
    const probes = checkout.fleet.settings.serve.watch ? view.probesFor(following(checkout), records) : [];
    await this.#watches.cover(probes, view.prober);
    await this.#look(view, this.#watches.takeWritten(probes), snapshot);
  }

  async #look(view: OutsideView, probes: StackProbe[], { checkout, records }: Snapshot): Promise<boolean> {
    const { changed, answered } = await view.look(probes, records, checkout.ledger);
    if (changed.length > 0) await this.#cache.refresh();
    return answered;
  }
}
