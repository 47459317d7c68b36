/** Lists the objects of every kind that a cluster serves, by their metadata alone. */

import { messageOf } from "../base/errors.ts";
import { groupBy } from "../base/group-by.ts";
import type { KubeClient } from "./client.ts";
import { type ServedKind, servedBy } from "./discovery.ts";
import { type Kind, type ObjectMeta, qualifiedKind } from "./objects.ts";

const LISTS_AT_ONCE = 8;

export interface Listed extends Kind {
  metadata: ObjectMeta;
}

export interface NotListed {
  /** `Kind.group`, or a whole API group whose kinds could not be found out. */
  kind: string;
  reason: string;
}

/** Throws only if the cluster does not say what it serves. A kind that may not be listed is reported, and the rest go on. */
export async function listEverything(
  client: KubeClient,
  wanted: { namespace?: string | undefined; kind(kind: Kind): boolean; object(object: Listed): boolean },
): Promise<{ objects: Listed[]; notListed: NotListed[] }> {
  const objects: Listed[] = [];
  const served = await servedBy(client);
  const notListed = served.silent.map(({ apiVersion, reason }) => ({ kind: apiVersion, reason }));
  const kinds = storedKinds(served.kinds, wanted.namespace !== undefined).filter(wanted.kind);
  await forEachAtOnce(kinds, async (kind) => {
    try {
      const { items } = await client.list(kind, { namespace: wanted.namespace, metadataOnly: true });
      for (const { metadata } of items) if (wanted.object({ ...kind, metadata })) objects.push({ ...kind, metadata });
    } catch (error) {
      notListed.push({ kind: qualifiedKind(kind), reason: messageOf(error) });
    }
  });
  return { objects, notListed: notListed.sort((a, b) => (a.kind < b.kind ? -1 : 1)) };
}

/** Each kind once, in its group's preferred version if that has it. */
function storedKinds(served: ServedKind[], inNamespace: boolean): Kind[] {
  // What cannot be created, such as metrics, is not an object that anyone could manage.
  const stored = served.filter(
    ({ namespaced, verbs }) => (namespaced || !inNamespace) && verbs.includes("list") && verbs.includes("create"),
  );
  return [...groupBy(stored, qualifiedKind).values()].map(([{ apiVersion, kind, plural }]) => ({
    apiVersion,
    kind,
    plural,
  }));
}

async function forEachAtOnce<Item>(items: Item[], visit: (item: Item) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await visit(item);
  };
  await Promise.all(Array.from({ length: LISTS_AT_ONCE }, worker));
}
