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
    const isInUse = (run: string): boolean =>
      this.#inUse.has(run) || [...records.values()].some((one) => one.journal?.run === run && engineAlive(one));
    return this.#inTurn("collect", () => collectSpares(this.#data, repo, isInUse));
  }
}

/** Moves what was written in the spares under `data` into the clone, and deletes them. */
export async function collectSpares(data: string, clone: Repository, isInUse: (run: string) => boolean): Promise<void> {
  const runs = (await readdir(data)).flatMap((name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : []));
  for (const run of runs.filter((one) => !isInUse(one))) await removeIsolated(clone, join(data, PREFIX + run), "all");
}
