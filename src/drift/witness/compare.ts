/** Compares witnesses with their clusters, kind by kind, with no engine. */
import { UserError } from "../../base/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ClientPool } from "../../kube/client-pool.ts";
import { LAST_APPLIED } from "../../kube/names.ts";
import { type HasMetadata, type Kind, namespacedName } from "../../kube/objects.ts";
import type { ObjectStamp, Witness } from "../../ledger/drift-records.ts";
import { clientAt, serverHash } from "../../provider/route.ts";
import { hasMoved } from "./object-stamp.ts";

export interface Witnessed {
  stack: string;
  witness: Witness;
  /** The stack's environment, as far as it is known without running anything. */
  env: NodeJS.ProcessEnv;
}

/** The witnessed objects of one kind in one cluster, which one list or watch covers. */
export interface WatchedKind {
  client: KubeClient;
  kind: Kind;
  /** By `namespace/name`. `elsewhere` says that the witness was taken at another address. */
  objects: Map<string, { stack: string; stamp: ObjectStamp; elsewhere: boolean }[]>;
}

export type WitnessComparison = { is: "still" } | { is: "moved" | "uncovered"; reason: string };

const ANOTHER_CLUSTER = "its objects are in a cluster that only its provider can reach";

/** What to list or watch for these witnesses, and the stacks whose cluster cannot be reached without the engine. */
export function kindsToWatch(
  stacks: readonly Witnessed[],
  root: string,
  pool: ClientPool,
): { kinds: WatchedKind[]; unreachable: Set<string> } {
  const kinds = new Map<KubeClient, Map<string, WatchedKind>>();
  const clients = new Map<string, KubeClient | undefined>();
  const unreachable = new Set<string>();
  for (const { stack, witness, env } of stacks) {
    for (const cluster of witness.clusters) {
      // Most stacks of a fleet reach their cluster in one way, which is worth working out only once.
      const { provider, server } = cluster;
      const relative =
        Object.keys({ ...provider?.given, ...provider?.variables }).length > 0 ||
        [env.KUBE_CONFIG_PATH, env.KUBE_CONFIG_PATHS, env.KUBE_CONFIG, env.KUBECONFIG].some((path = "") =>
          /^[^/~]/.test(path),
        );
      const way = JSON.stringify([
        server,
        relative ? provider : [provider?.helm, provider?.kubectl],
        Object.entries(env).filter(([name]) => /^(KUBE|HOME$)/.test(name)),
      ]);
      const client = clients.has(way) ? clients.get(way) : clientAt(cluster, env, root, pool);
      clients.set(way, client);
      if (client === undefined) {
        unreachable.add(stack);
        continue;
      }
      const ofClient = kinds.get(client) ?? new Map<string, WatchedKind>();
      kinds.set(client, ofClient);
      const elsewhere = serverHash(client.server) !== server;
      for (const stamp of cluster.objects) {
        const { apiVersion, kind } = stamp;
        const watched = ofClient.get(`${apiVersion}/${kind}`) ?? {
          client,
          kind: { apiVersion, kind },
          objects: new Map(),
        };
        ofClient.set(`${apiVersion}/${kind}`, watched);
        watched.objects.set(namespacedName(stamp), [
          ...(watched.objects.get(namespacedName(stamp)) ?? []),
          { stack, stamp, elsewhere },
        ]);
      }
    }
  }
  return { kinds: [...kinds.values()].flatMap((ofClient) => [...ofClient.values()]), unreachable };
}

/** For the `trim` of a list or watch. */
export function withoutLastApplied({ metadata }: HasMetadata): HasMetadata {
  const { [LAST_APPLIED]: _lastApplied, ...annotations } = metadata.annotations ?? {};
  return { metadata: { ...metadata, annotations } };
}

/**
 * Whether each stack's objects have changed since its witness. It costs one list for each kind, however many stacks and
 * objects there are.
 */
export async function compareWitnesses(
  stacks: readonly Witnessed[],
  { root, pool, signal }: { root: string; pool: ClientPool; signal: AbortSignal | undefined },
): Promise<Map<string, WitnessComparison>> {
  const { kinds, unreachable } = kindsToWatch(stacks, root, pool);
  const comparisons = new Map<string, WitnessComparison>();
  for (const { stack, witness } of stacks) {
    const reason = unreachable.has(stack) ? ANOTHER_CLUSTER : witness.gaps[0];
    comparisons.set(stack, reason === undefined ? { is: "still" } : { is: "uncovered", reason });
  }
  const note = (stack: string, is: "moved" | "uncovered", reason: string): void => {
    const known = comparisons.get(stack)?.is;
    if (known !== "moved" && known !== is) comparisons.set(stack, { is, reason });
  };
  await Promise.all(
    kinds.map(async ({ client, kind, objects }) => {
      try {
        const { items } = await client.list(kind, { metadataOnly: true, trim: withoutLastApplied, signal });
        const live = new Map(items.map(({ metadata }) => [namespacedName(metadata), metadata]));
        for (const [name, watchers] of objects) {
          for (const { stack, stamp, elsewhere } of watchers) {
            const metadata = live.get(name);
            if (elsewhere && metadata?.uid !== stamp.uid) note(stack, "uncovered", "its witness is of another cluster");
            else if (hasMoved(stamp, metadata)) note(stack, "moved", `${kind.kind} ${name.replace(/^\//, "")} moved`);
          }
        }
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        for (const { stack } of [...objects.values()].flat()) note(stack, "uncovered", error.message);
      }
    }),
  );
  return comparisons;
}
