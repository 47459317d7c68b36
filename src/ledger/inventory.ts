/** What each stack manages, and an index from each of those things to its stacks. Identities only, and no values. */
import { sha256 } from "../base/digest.ts";
import { groupBy } from "../base/group-by.ts";
import { groupOf } from "../kube/objects.ts";
import { Entries } from "./entries.ts";
import type { Store } from "./store.ts";

/** At 100,000 objects each holds some 800, so a look-up reads little and a stack's first write touches few. */
const SHARDS = 128;

export interface ClusterId {
  /** The API server's address. */
  server: string;
  /** That of its `kube-system` namespace, where that may be read. It changes when the cluster is rebuilt. */
  uid?: string;
}

/** One Kubernetes object, Helm release or other provider's resource. */
export interface Managed {
  /** The resource behind it. A chart's objects have that of their release. */
  address: string;
  type: string;
  object?: { apiVersion: string; kind: string; namespace?: string; name: string };
  uid?: string;
  /** Absent where only the engine can tell. */
  cluster?: ClusterId;
  /** For what is no Kubernetes object. A Helm release's is `namespace/name`. */
  id?: string;
  /** Where several types can manage one thing, the name that it has under all of them. */
  alias?: string;
  /** A hash of the address of the server that `id` is unique in, where the provider's settings name one. */
  scope?: string;
  /** The resource only writes some fields of an object that is someone else's, as this field manager. */
  patch?: { manager: string };
  /** An apply is to create or import it, and has not been seen to. */
  reserved?: true;
}

export interface StackInventory {
  /** A hash of its state's lineage. */
  lineage?: string;
  items: Managed[];
}

/** A whole inventory, as plain JSON. */
export interface InventoryCopy {
  stacks: [string, StackInventory][];
  index: [string, Record<string, string[]>][];
}

export interface Owner {
  stack: string;
  managed: Managed;
}

export type Identified = Pick<Managed, "type" | "object" | "id" | "alias">;

/** Equal for the same name in any cluster or account, under any resource type or API version. */
export function keyOf({ type, object, id, alias }: Identified): string {
  if (!object) return alias ?? `${type} ${id}`;
  return `${groupOf(object)}/${object.kind} ${object.namespace ?? ""}/${object.name}`;
}

export class Inventory {
  readonly #stacks: Entries<StackInventory>;
  /** By the hash of a key, the stacks that have it, in the order in which they came. It may name too many, never too few. */
  readonly #index: Entries<Record<string, string[]>>;

  constructor(store: Store) {
    this.#stacks = new Entries<StackInventory>(store, "inventory", () => ({ items: [] }));
    this.#index = new Entries<Record<string, string[]>>(store, "index", () => ({}));
  }

  of(stack: string): Promise<StackInventory> {
    return this.#stacks.get(stack);
  }

  /** Reads every stack's, so it is for questions and not for guards. */
  all(): Promise<Map<string, StackInventory>> {
    return this.#stacks.all();
  }

  async copy(): Promise<InventoryCopy> {
    return { stacks: [...(await this.#stacks.all())], index: [...(await this.#index.all())] };
  }

  /** For a new ledger. */
  async fill({ stacks, index }: InventoryCopy): Promise<void> {
    for (const [shard, entries] of index) await this.#index.update(shard, () => entries);
    for (const [stack, inventory] of stacks) await this.#stacks.update(stack, () => inventory);
  }

  /** The caller has the stack's claim. Gives whether any other stack is listed under a key that this one has gained. */
  async put(stack: string, inventory: StackInventory): Promise<{ contested: boolean }> {
    const [before, after] = [keysIn(await this.of(stack)), keysIn(inventory)];
    const gained = [...after].filter((key) => !before.has(key));
    const lost = [...before].filter((key) => !after.has(key));
    // In this order, a kill leaves nothing that the index does not lead to.
    const listed = await this.#change(gained, (stacks) => (stacks.includes(stack) ? stacks : [...stacks, stack]));
    await this.#stacks.update(stack, () => inventory);
    await this.#change(lost, (stacks) => stacks.filter((other) => other !== stack));
    return { contested: listed.some((stacks) => stacks.length > 1) };
  }

  /** By key, the stacks that have these things, the earliest first. It reads only the inventories that the index names. */
  async ownersOf(things: Identified[]): Promise<Map<string, Owner[]>> {
    const listed = await this.#lookUp(things.map(keyOf));
    const stacks = [...new Set([...listed.values()].flat())];
    const inventories = await Promise.all(stacks.map((stack) => this.of(stack)));
    const owners = new Map([...listed.keys()].map((key): [string, Owner[]] => [key, []]));
    for (const [index, stack] of stacks.entries()) {
      for (const managed of inventories[index]?.items ?? []) owners.get(keyOf(managed))?.push({ stack, managed });
    }
    for (const [key, found] of owners) {
      const order = listed.get(key) ?? [];
      found.sort((a, b) => order.indexOf(a.stack) - order.indexOf(b.stack));
    }
    return owners;
  }

  async stacksWithState(lineage: string): Promise<string[]> {
    const listed = [...(await this.#lookUp([stateKey(lineage)])).values()].flat();
    const inventories = await Promise.all(listed.map((stack) => this.of(stack)));
    return listed.filter((_, index) => inventories[index]?.lineage === lineage);
  }

  async #lookUp(keys: string[]): Promise<Map<string, string[]>> {
    const listed = new Map<string, string[]>();
    await forEachShard(keys, async (shard, members) => {
      const entries = await this.#index.get(shard);
      for (const { key, hash } of members) listed.set(key, entries[hash] ?? []);
    });
    return listed;
  }

  /** Gives the new list under each key. */
  async #change(keys: string[], change: (stacks: string[]) => string[]): Promise<string[][]> {
    const lists: string[][] = [];
    await forEachShard(keys, async (shard, members) => {
      const written = await this.#index.update(shard, (entries) => {
        const changed = members.map(({ hash }) => [hash, change(entries[hash] ?? [])] as const);
        const all = Object.entries({ ...entries, ...Object.fromEntries(changed) });
        return Object.fromEntries(all.filter(([, stacks]) => stacks.length > 0));
      });
      lists.push(...members.map(({ hash }) => written[hash] ?? []));
    });
    return lists;
  }
}

function stateKey(lineage: string): string {
  return `state ${lineage}`;
}

function keysIn({ lineage, items }: StackInventory): Set<string> {
  return new Set([...(lineage ? [stateKey(lineage)] : []), ...items.map(keyOf)]);
}

async function forEachShard(
  keys: string[],
  visit: (shard: string, members: { key: string; hash: string }[]) => Promise<void>,
): Promise<void> {
  const placed = [...new Set(keys)].map((key) => {
    const digest = sha256(key);
    return { key, hash: digest.slice(4, 16), shard: String(Number.parseInt(digest.slice(0, 4), 16) % SHARDS) };
  });
  const shards = groupBy(placed, ({ shard }) => shard);
  await Promise.all([...shards].map(([shard, members]) => visit(shard, members)));
}
