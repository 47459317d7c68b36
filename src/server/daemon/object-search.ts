/** Pages of objects for the dashboard, which asks again at each keystroke and after each run. */
import type { Checkout } from "../../checkout/in-place.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { StackRecord } from "../../ledger/records.ts";
import {
  findObjects,
  inOrder,
  managedBy,
  matching,
  type Searchable,
  searchable,
  withoutInventory,
} from "../../reconcile/objects.ts";
import type { ObjectPage, ObjectQuery } from "../api-types.ts";

/** A list of 100,000 objects takes much memory, so it goes once nobody has asked for this long. */
const IDLE_MS = 120_000;
/** Nothing announces an object that nobody manages, so the cluster is listed anew after this long. */
const LISTING_MS = 15_000;

type Source = Pick<Checkout, "ledger" | "env">;
type Listing = Omit<ObjectPage, "objects" | "total"> & { all: Searchable[] };

/** Reads a stack's inventory again only when its record says that something has run. Calls for one list must not overlap. */
export class ObjectSearch {
  readonly #byStack = new Map<string, { stamp: string; objects: Searchable[] }>();
  #sorted: Searchable[] | undefined;
  #unmanaged: { at: number; listing: Listing } | undefined;
  #idle: NodeJS.Timeout | undefined;

  async page(source: Source, records: Records, filter: ObjectQuery): Promise<ObjectPage> {
    const { query = "", unmanaged, stack, offset = 0, limit = Infinity } = filter;
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.#forget(), IDLE_MS).unref();
    const { all, ...rest } = await (unmanaged ? this.#listCluster(source) : this.#managed(source, records, stack));
    const found = matching(all, query);
    return { ...rest, objects: found.slice(offset, offset + limit), total: found.length };
  }

  async #managed({ ledger }: Source, records: Records, only?: string): Promise<Listing> {
    const wanted = [...records.values()].filter(({ path }) => only === undefined || path === only);
    const stale = wanted.filter((record) => this.#byStack.get(record.path)?.stamp !== stampOf(record));
    // A ledger in a cluster answers one list sooner than many single reads.
    const every = stale.length > 20 ? await ledger.inventory.all() : undefined;
    for (const record of stale) {
      const inventory = every ? every.get(record.path) : await ledger.inventory.of(record.path);
      const objects = inOrder(managedBy(record.path, inventory?.items ?? []).map(searchable));
      this.#byStack.set(record.path, { stamp: stampOf(record), objects });
      this.#sorted = undefined;
    }
    for (const path of this.#byStack.keys())
      if (!records.has(path) && this.#byStack.delete(path)) this.#sorted = undefined;

    const objectsOf = (path: string): Searchable[] => this.#byStack.get(path)?.objects ?? [];
    const noInventory = withoutInventory(wanted, (path) => objectsOf(path).length > 0);
    if (only !== undefined) return { all: objectsOf(only), noInventory };
    this.#sorted ??= inOrder([...this.#byStack.keys()].flatMap(objectsOf));
    return { all: this.#sorted, noInventory };
  }

  async #listCluster(source: Source): Promise<Listing> {
    if (!this.#unmanaged || Date.now() - this.#unmanaged.at > LISTING_MS) {
      const listedAt = new Date().toISOString();
      const { objects, ...rest } = await findObjects(source, { unmanaged: true });
      this.#unmanaged = { at: Date.now(), listing: { ...rest, all: objects.map(searchable), listedAt } };
    }
    return this.#unmanaged.listing;
  }

  #forget(): void {
    this.#byStack.clear();
    this.#sorted = undefined;
    this.#unmanaged = undefined;
  }
}

/** Only a run writes an inventory, and each run leaves a mark in one of these. */
function stampOf({ applied, lastAttempt, journal, interrupted }: StackRecord): string {
  return JSON.stringify([applied?.run, applied?.inventory, lastAttempt?.run, journal?.run, interrupted]);
}
