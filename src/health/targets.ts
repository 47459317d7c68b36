/** Which objects a stack's health depends on, and which client reaches each. */
import { UserError } from "../base/errors.ts";
import { maskUrls } from "../base/secrets.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasStatus } from "../kube/errors.ts";
import type { ObjectRef } from "../kube/objects.ts";
import type { Managed } from "../ledger/inventory.ts";
import { objectsIn, readRelease } from "../provider/helm-release.ts";
import { isInCluster } from "../provider/managed.ts";
import type { Subject } from "./look.ts";

export type Targets = Pick<Subject, "targets" | "gaps">;

/** `reach` throws a `UserError` that says why, where there is no client for an item. */
export async function targetsOf(
  inventory: Managed[],
  reach: (item: Managed) => Promise<KubeClient>,
  signal: AbortSignal | undefined,
): Promise<Targets> {
  const items = inventory.filter(({ type, reserved }) => isInCluster(type) && !reserved);
  const listed = new Set(items.flatMap(({ address, object }) => (object ? address : [])));
  const found: Targets = { targets: [], gaps: [] };
  for (const item of items.filter(({ address, object }) => object || !listed.has(address))) {
    try {
      const client = await reach(item);
      const objects = item.object ? [item.object] : await objectsOfRelease(item, client, signal);
      found.targets.push(...objects.map((object) => ({ client, object })));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      found.gaps.push(maskUrls(error.message.split("\n")[0] ?? ""));
    }
  }
  return { ...found, gaps: [...new Set(found.gaps)] };
}

/**
 * Providers with different credentials may lead to one cluster, each with rights in its own namespaces. The function that
 * this gives finds, once for each namespace, the first of them that is not forbidden to read an object.
 */
export function clientChooser(
  signal: AbortSignal | undefined,
): (clients: KubeClient[], object: ObjectRef) => Promise<KubeClient | undefined> {
  const chosen = new Map<string, KubeClient | undefined>();
  const find = async (clients: KubeClient[], object: ObjectRef): Promise<KubeClient | undefined> => {
    for (const client of clients) {
      const answer = await client.get(object, { metadataOnly: true, signal }).catch((error: unknown) => error);
      if (!hasStatus(answer, 403)) return client;
    }
    return undefined;
  };
  return async (clients, object) => {
    if (clients.length < 2) return clients[0];
    const key = `${clients[0]?.server} ${object.namespace}`;
    if (!chosen.has(key)) chosen.set(key, await find(clients, object));
    return chosen.get(key);
  };
}

/** For a release whose objects the inventory lacks. */
async function objectsOfRelease(
  { id = "" }: Managed,
  client: KubeClient,
  signal: AbortSignal | undefined,
): Promise<ObjectRef[]> {
  const [namespace = "", name = ""] = id.split("/");
  const release = await readRelease(client, { namespace, name }, signal);
  if (!release) throw new UserError(`the manifest of Helm release ${id} is not in its cluster`);
  return objectsIn(release).map(({ apiVersion, kind, metadata }) => ({
    ...{ apiVersion, kind, namespace: metadata.namespace ?? namespace, name: metadata.name },
  }));
}
