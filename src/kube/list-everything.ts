/** Lists the objects of every kind that a cluster serves, by their metadata alone. */
import { messageOf } from "../base/errors.ts";
import type { KubeClient } from "./client.ts";
import type { Kind, ObjectMeta } from "./objects.ts";

const LISTS_AT_ONCE = 8;

export interface Listed extends Kind {
  metadata: ObjectMeta;
}

export interface NotListed {
  /** `Kind.group`, or a whole API group whose kinds could not be found out. */
  kind: string;
  reason: string;
}

interface Group {
  versions: { groupVersion: string }[];
  preferredVersion?: { groupVersion: string };
}

/** `Deployment.apps`, `Secret`. */
export function qualifiedKind({ apiVersion, kind }: Kind): string {
  return apiVersion.includes("/") ? `${kind}.${apiVersion.split("/")[0]}` : kind;
}

/** Throws only if the cluster does not say what it serves. A kind that may not be listed is reported, and the rest go on. */
export async function listEverything(
  client: KubeClient,
  wanted: { namespace?: string | undefined; kind(kind: Kind): boolean; object(object: Listed): boolean },
): Promise<{ objects: Listed[]; notListed: NotListed[] }> {
  const objects: Listed[] = [];
  const notListed: NotListed[] = [];
  const kinds = (await listableKinds(client, notListed, wanted.namespace !== undefined)).filter(wanted.kind);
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
async function listableKinds(client: KubeClient, notListed: NotListed[], inNamespace: boolean): Promise<Kind[]> {
  const { groups } = await client.request<{ groups: Group[] }>({ path: "/apis" });
  const kinds = new Map<string, Kind>();
  await forEachAtOnce<Group>([{ versions: [{ groupVersion: "v1" }] }, ...groups], async (group) => {
    const versions = [group.preferredVersion ?? [], group.versions].flat().map(({ groupVersion }) => groupVersion);
    for (const apiVersion of new Set(versions)) {
      try {
        const { resources = [] } = await client.request<{
          resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
        }>({
          path: apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`,
        });
        for (const { name, kind, namespaced, verbs } of resources) {
          if (inNamespace && !namespaced) continue;
          const key = qualifiedKind({ apiVersion, kind });
          // What cannot be created, such as metrics, is not an object that anyone could manage.
          const isStored = !name.includes("/") && verbs?.includes("list") && verbs.includes("create");
          if (isStored && !kinds.has(key)) kinds.set(key, { apiVersion, kind, plural: name });
        }
      } catch (error) {
        notListed.push({ kind: apiVersion, reason: messageOf(error) });
      }
    }
  });
  return [...kinds.values()];
}

async function forEachAtOnce<Item>(items: Item[], visit: (item: Item) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await visit(item);
  };
  await Promise.all(Array.from({ length: LISTS_AT_ONCE }, worker));
}
