/** Who manages what, from the inventory; and what in a cluster nobody does. */

import { wordsOf } from "../base/search.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { isGeneratedKind, isMadeByCluster } from "../kube/built-in.ts";
import { connect } from "../kube/connect.ts";
import { type Listed, listEverything, type NotListed } from "../kube/list-everything.ts";
import { MANAGED_BY_HOLDFAST } from "../kube/names.ts";
import { type ClusterId, keyOf, type Managed, type Owner } from "../ledger/inventory.ts";
import type { StackRecord } from "../ledger/records.ts";
import { identify } from "../provider/locator.ts";

/** For a resource that is no Kubernetes object, `kind` is its type and `name` its id. */
export interface ObjectRow {
  /** The API server's address. */
  cluster: string | null;
  kind: string;
  namespace: string | null;
  name: string;
  stack: string | null;
  address: string | null;
  apiVersion?: string | undefined;
  type?: string | undefined;
  id?: string | undefined;
  uid?: string | undefined;
  /** The stack only writes some of the object's fields. */
  patch?: Managed["patch"] | undefined;
}

export interface Objects {
  objects: ObjectRow[];
  /** Applied stacks whose objects are not known yet. They are missing from the list, or show as unmanaged. */
  noInventory: string[];
  /** Only for unmanaged objects. */
  notListed?: NotListed[];
}

export async function findObjects(
  { ledger, env }: Pick<Checkout, "ledger" | "env">,
  { query = "", unmanaged = false }: { query?: string | undefined; unmanaged?: boolean | undefined },
): Promise<Objects> {
  const [inventories, records] = await Promise.all([ledger.inventory.all(), ledger.stacks()]);
  const found = unmanaged
    ? await findUnmanaged(
        env,
        [...inventories.values()].flatMap(({ items }) => items.filter(({ reserved }) => !reserved)),
      )
    : { objects: [...inventories].flatMap(([stack, { items }]) => managedBy(stack, items)) };
  const objects = matching(inOrder(found.objects.map(searchable)), query);
  return { ...found, objects, noInventory: withoutInventory([...records.values()], (path) => inventories.has(path)) };
}

export function managedBy(stack: string, items: Managed[]): ObjectRow[] {
  return items.filter(({ reserved }) => !reserved).map((managed) => rowOf({ stack, managed }));
}

export function withoutInventory(records: StackRecord[], hasOne: (path: string) => boolean): string[] {
  return records
    .filter(({ path, applied }) => applied && applied.resources > 0 && applied.inventory !== true && !hasOne(path))
    .map(({ path }) => path);
}

/** A row that is ready to be sorted and searched many times. */
export interface Searchable {
  row: ObjectRow;
  key: string;
  /** Its names in lower case, one on a line. */
  names: string;
}

export function searchable(row: ObjectRow): Searchable {
  const { kind, namespace, name, stack, address, id, uid } = row;
  const names = [`${kind}/${name}`, namespace && `${kind}/${namespace}/${name}`, stack, address, id, uid];
  return { row, key: sortKeyOf(row), names: names.join("\n").toLowerCase() };
}

export function inOrder(objects: Searchable[]): Searchable[] {
  return objects.sort((a, b) => (a.key < b.key ? -1 : 1));
}

/** Each word must be part of some name of the object, in any case. `*` stands for anything. */
export function matching(objects: Searchable[], query: string): ObjectRow[] {
  const words = wordsOf(query).map((word) => word.split("*"));
  const has = (names: string, pieces: string[]): boolean =>
    hasInOrder(names, pieces) && (pieces.length === 1 || names.split("\n").some((one) => hasInOrder(one, pieces)));
  return objects.filter(({ names }) => words.every((pieces) => has(names, pieces))).map(({ row }) => row);
}

function hasInOrder(text: string, pieces: string[]): boolean {
  let from = 0;
  return pieces.every((piece) => {
    const at = text.indexOf(piece, from);
    from = at + piece.length;
    return at >= 0;
  });
}

function sortKeyOf({ cluster, namespace, kind, name, stack }: ObjectRow): string {
  return [cluster ?? "~", namespace, kind, name, stack].join("\0");
}

function rowOf({ stack, managed: { cluster, object, type, id, uid, address, patch } }: Owner): ObjectRow {
  return {
    cluster: cluster?.server ?? null,
    kind: object?.kind ?? type,
    namespace: object?.namespace ?? null,
    name: object?.name ?? id ?? "",
    ...{ stack, address, apiVersion: object?.apiVersion, type, id, uid, patch },
  };
}

async function findUnmanaged(env: NodeJS.ProcessEnv, all: Managed[]): Promise<Omit<Objects, "noInventory">> {
  const client = connect(env);
  try {
    const isManaged = managedTest(all, await identify(client, undefined));
    const { objects, notListed } = await listEverything(client, {
      kind: (kind) => !isGeneratedKind(kind),
      object: (object) => !isMadeByCluster(object) && !isBookkeeping(object) && !isManaged(object),
    });
    const rows = objects.map(({ apiVersion, kind, metadata: { namespace = null, name, uid } }) => ({
      ...{ cluster: client.server, kind, namespace, name },
      ...{ stack: null, address: null, apiVersion, uid },
    }));
    return { objects: rows, notListed };
  } finally {
    client.close();
  }
}

/** An item whose cluster is not known is taken to be in this one. To write some of an object's fields is not to manage it. */
function managedTest(all: Managed[], here: ClusterId): (object: Listed) => boolean {
  const isHere = ({ cluster }: Managed): boolean =>
    !cluster || (cluster.uid && here.uid ? cluster.uid === here.uid : sameServer(cluster.server, here.server));
  const whole = all.filter(({ patch }) => !patch);
  const uids = new Set(whole.flatMap(({ uid }) => uid ?? []));
  const local = whole.filter(isHere);
  const keys = new Set(local.map(keyOf));
  const releases = new Set(local.flatMap(({ type, id }) => (type === "helm_release" ? (id ?? []) : [])));
  return ({ apiVersion, kind, metadata: { namespace, name, uid = "", labels = {} } }) =>
    uids.has(uid) ||
    keys.has(keyOf({ type: "", object: { apiVersion, kind, namespace, name } })) ||
    (labels.owner === "helm" && releases.has(`${namespace}/${labels.name}`));
}

function sameServer(a: string, b: string): boolean {
  const plain = (server: string): string => server.replace(/^https:\/\/|(:443)?\/*$/g, "");
  return plain(a) === plain(b);
}

/** The engines' state, and Holdfast's own ledger and Jobs. */
function isBookkeeping({ kind, metadata: { labels = {} } }: Listed): boolean {
  const isOurs = Object.entries(MANAGED_BY_HOLDFAST).every(([label, value]) => labels[label] === value);
  return isOurs || (kind === "Secret" && labels.tfstate === "true");
}
