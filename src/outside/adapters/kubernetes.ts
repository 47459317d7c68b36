/** Kubernetes objects that a stack reads, and the cluster that its own objects are in. */
import { UserError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { LAST_APPLIED } from "../../kube/names.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { ABSENT, type Version } from "../../ledger/outside-inputs.ts";
import { identify } from "../../provider/locator.ts";
import { clientAt, type Route, serverHash } from "../../provider/route.ts";
import { type Adapter, NOT_AN_INPUT, oneByOne, type Server, type Site, type SourceOf } from "../adapter.ts";
import { versionOf } from "../version.ts";

type Objects = SourceOf<"kubernetes">;

/** What the engine read of one object. With no uid, it found none. */
export interface ObjectSaw {
  uid: string | undefined;
  resourceVersion: string | undefined;
}

export interface ClusterServer extends Server<Objects> {
  client: KubeClient;
}

/** A credential plugin may need its cloud's variables. */
export const CLUSTER_VARIABLES = /^(KUBE|AWS_|GOOGLE_|CLOUDSDK_|AZURE_)/;

export const objects: Adapter<Objects> = {
  variables: CLUSTER_VARIABLES,
  connect(given, site): ClusterServer {
    const client = clientFor(given, site);
    return {
      client,
      address: client.server,
      versionsOf: (sources, signal) => oneByOne(sources, (source) => versionOfObjects(client, source, signal)),
      async confirms({ objects: { name, ...kind } }, saw: ObjectSaw, signal) {
        if (name === undefined) return undefined;
        const { metadata } = (await client.get({ ...kind, name }, { metadataOnly: true, signal })) ?? {};
        if (metadata?.uid !== saw.uid) return false;
        return metadata?.resourceVersion === saw.resourceVersion || undefined;
      },
    };
  },
};

export const cluster: Adapter<SourceOf<"cluster">> = {
  variables: CLUSTER_VARIABLES,
  connect(given, site): Server<SourceOf<"cluster">> & Pick<ClusterServer, "client"> {
    const client = clientFor(given, site);
    const versionOfCluster = async (signal: AbortSignal): Promise<Version> => {
      const { uid } = await identify(client, signal);
      return uid === undefined ? NOT_AN_INPUT : versionOf("", uid);
    };
    return {
      client,
      address: client.server,
      versionsOf: (sources, signal) => oneByOne(sources, () => versionOfCluster(signal)),
      // The run's guards have just made sure of the cluster.
      confirms: async () => true,
    };
  },
};

/** The arguments that these adapters take: a `Route`, with the provider's own as `connection`. */
export type ClusterArguments = Pick<Route, "server"> & {
  helm: boolean;
  kubectl?: true;
  connection?: Record<string, unknown>;
};

export function clientFor(given: Record<string, unknown>, { directory, env, complete, pool }: Site): KubeClient {
  const { server, connection, ...rules } = given as ClusterArguments;
  const client = clientAt(
    { server, provider: connection && { ...rules, directory, given: connection } },
    env,
    directory,
    pool,
  );
  // What could not be found may be what names the cluster.
  if (client && (complete || serverHash(client.server) === server)) return client;
  throw new UserError("only the engine can reach its cluster from here: point KUBECONFIG at that cluster");
}

async function versionOfObjects(client: KubeClient, { objects, part }: Objects, signal: AbortSignal): Promise<Version> {
  const { name, namespace, labelSelector, fieldSelector, ...kind } = objects;
  // Their data is not read, and no hash is made of it that a guess could be checked against.
  const metadataOnly = kind.apiVersion === "v1" && (kind.kind === "Secret" || kind.kind === "ConfigMap");
  const factsOf = (object: KubeObject): unknown =>
    metadataOnly ? [object.metadata.uid, object.metadata.resourceVersion] : contentOf(object, part);
  try {
    if (name === undefined) {
      const { items } = await client.list(kind, { namespace, labelSelector, fieldSelector, metadataOnly, signal });
      return versionOf("", items.map(factsOf));
    }
    const object = await client.get({ ...kind, namespace, name }, { metadataOnly, signal });
    return object ? versionOf("", factsOf(object)) : ABSENT;
  } catch (error) {
    if (hasStatus(error, 404)) return ABSENT;
    throw error;
  }
}

/** A generation stands for the spec, where the kind has one. */
function contentOf(
  { metadata, status, apiVersion: _version, kind: _kind, ...spec }: KubeObject,
  part: Objects["part"],
): unknown {
  const { uid, generation, labels } = metadata;
  const { [LAST_APPLIED]: _lastApplied, ...annotations } = metadata.annotations ?? {};
  return [
    part !== "status" && [uid, generation ?? spec, labels, annotations],
    part !== "spec" && withoutClocks(status),
  ];
}

/** Controllers write the time of each heartbeat into a status, and no plan should follow that. */
function withoutClocks(status: unknown): unknown {
  if (Array.isArray(status)) return status.map(withoutClocks);
  if (!isObject(status)) return status;
  const kept = Object.entries(status).filter(([key]) => !/^(last\w*Time|refreshTime|observedGeneration)$/.test(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutClocks(value)]));
}
