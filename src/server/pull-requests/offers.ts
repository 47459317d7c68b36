/** Opens the pull requests that people ask the daemon for, and tells the dashboard which of them are still open. */
import { join } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "../../base/errors.ts";
import { turnsByKey } from "../../base/turns.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { EngineSlots } from "../../reconcile/engine-slots.ts";
import type { ProofOptions } from "../../reconcile/fix/prover.ts";
import { aloneIn } from "../../rules/proof/trial.ts";
import type { Offered, Opened } from "../api-types.ts";
import { Alarm } from "../daemon/alarm.ts";
import type { Clone } from "../daemon/clone.ts";
import type { DaemonContext } from "../daemon/context.ts";
import type { Revisions } from "../daemon/revisions.ts";
import { type JsonFile, jsonFile } from "../json-file.ts";
import { type Offer, openOffer } from "./offer.ts";
import type { Reviewer } from "./reviewer.ts";
import { withCopy } from "./scratch-copy.ts";

const offeredSchema = z.array(
  z.object({
    kind: z.enum(["rules", "keep", "holds", "repair"]),
    subjects: z.array(z.string()),
    group: z.string().optional(),
    number: z.number(),
    url: z.string(),
  }),
);

interface Parts {
  clone: Clone;
  revisions: Revisions;
  reviewer: Reviewer;
  slots: EngineSlots;
}

export class Offers {
  readonly #context: DaemonContext;
  readonly #parts: Parts;
  readonly #alarm: Alarm;
  readonly #file: JsonFile<Offered[]>;
  readonly #inTurn = turnsByKey();
  #open: Offered[];

  constructor(context: DaemonContext, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
    this.#alarm = new Alarm(context.signal);
    this.#file = jsonFile(join(context.options.data, "offers.json"), offeredSchema);
    this.#open = this.#file.read() ?? [];
    context.live.describe({ pullRequests: this.#open });
  }

  /** Has `prepare` work out a change in a copy of the revision in force. */
  openFromCopy(prepare: (copy: Checkout, proof: ProofOptions) => Promise<Offer>): Promise<Opened> {
    const { signal, options } = this.#context;
    const { clone, slots } = this.#parts;
    return this.open((base) =>
      withCopy({ base, clone, directory: join(options.data, "fix") }, (copy) =>
        aloneIn(copy, signal, () => prepare(copy, { signal, report: () => {}, slots })),
      ),
    );
  }

  /** `prepare` is given the revision in force, whose files it must leave alone. */
  open(prepare: (base: Checkout) => Promise<Offer>): Promise<Opened> {
    const { clone, revisions, reviewer } = this.#parts;
    return this.#inTurn("open", async () => {
      const base = revisions.required();
      const forge = reviewer.forge(base);
      if (!forge) throw new UserError("no forge is set up", { hint: "set HOLDFAST_FORGE_TOKEN" });
      const offer = await prepare(base);
      const { number, url } = await openOffer(offer, base, forge, clone);
      const { kind, subjects, group } = offer;
      this.#remember([...this.#open.filter((one) => one.number !== number), { kind, subjects, group, number, url }]);
      reviewer.look();
      return { number, url };
    });
  }

  /** While the forge does not answer, the links stay. */
  async run(): Promise<void> {
    const { options, log, mask } = this.#context;
    while (await this.#alarm.sleep(options.pollMs)) {
      await this.#dropClosed().catch((error: unknown) => log.debug({ source: "forge" }, mask(messageOf(error))));
    }
  }

  look(): void {
    this.#alarm.ring();
  }

  async #dropClosed(): Promise<void> {
    const { revisions, reviewer } = this.#parts;
    // One that is opened while the forge answers may be missing from the answer.
    const known = this.#open;
    if (known.length === 0 || !revisions.checkout) return;
    const listed = (await reviewer.forge(revisions.checkout)?.pullRequests()) ?? [];
    const closed = known.filter(({ url }) => !listed.some((pull) => pull.url === url));
    if (closed.length > 0) this.#remember(this.#open.filter((one) => !closed.includes(one)));
  }

  #remember(open: Offered[]): void {
    this.#open = open;
    this.#file.write(open);
    this.#context.live.describe({ pullRequests: open });
  }
}
