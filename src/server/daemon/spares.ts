/** Checkouts for the runs that need a newer version of a file than another run has pinned in the clone. */
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { turnsByKey } from "../../base/turns.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { createIsolated, removeIsolated } from "../../checkout/isolated.ts";
import type { Repository } from "../../git/repository.ts";
import type { Records } from "../../ledger/ledger.ts";
import { engineAlive } from "../../run/changes.ts";
import type { Clone } from "./clone.ts";

/** A spare lies beside the clone, so that a relative path which leaves the repository leads to the same place. */
const PREFIX = "spare-";

export class Spares {
  readonly #data: string;
  readonly #clone: Clone;
  /** The runs of this daemon that have one. */
  readonly #inUse = new Set<string>();
  readonly #inTurn = turnsByKey();

  constructor(data: string, clone: Clone) {
    this.#data = data;
    this.#clone = clone;
  }

  /** Each run gets one of its own, named after it, so that its links lead to the clone's untracked files of the moment. */
  async use<Result>(
    { repo, head }: Checkout,
    run: string,
    work: (spare: Repository) => Promise<Result>,
  ): Promise<Result> {
    const top = join(this.#data, PREFIX + run);
    this.#inUse.add(run);
    try {
      const spare = await createIsolated(repo, head.id, top);
      await this.#clone.updateSubmodules(spare);
      return await work(spare);
    } finally {
      await removeIsolated(repo, top, "all").finally(() => this.#inUse.delete(run));
    }
  }

  /** Takes back what was written in those that a killed daemon left, once their engines have ended. */
  collect({ repo }: Checkout, records: Records): Promise<void> {
    return this.#inTurn("collect", async () => {
      const runs = (await readdir(this.#data)).flatMap((name) =>
        name.startsWith(PREFIX) ? name.slice(PREFIX.length) : [],
      );
      for (const run of runs.filter((one) => !this.#inUse.has(one))) {
        const atWork = [...records.values()].some((record) => record.journal?.run === run && engineAlive(record));
        if (!atWork) await removeIsolated(repo, join(this.#data, PREFIX + run), "all");
      }
    });
  }
}
