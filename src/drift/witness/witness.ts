/**
 * Takes a witness: a stamp of each object in a plan. Objects are read after the plan, so each must be verified as
 * unchanged since the plan read it, either against the plan's own values or against a stamp from before the plan.
 */

import { delimiter, isAbsolute, relative } from "node:path";
import picomatch from "picomatch";
import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { count, some } from "../../base/words.ts";
import { actionOf, type Plan, priorResources, type ValuesResource } from "../../engine/formats/plan.ts";
import type { DriftSettings } from "../../fleet/settings/drift.ts";
import type { KubeObject, ObjectMeta } from "../../kube/objects.ts";
import type { ObjectStamp, WitnessedCluster } from "../../ledger/drift-records.ts";
import type { Cluster, Clusters } from "../../provider/clusters.ts";
import { choosesKubeconfig } from "../../provider/connection.ts";
import { type Identity, identityOf } from "../../provider/identity.ts";
import { refreshSaw } from "../../provider/kubectl-fingerprint.ts";
import { serverHash } from "../../provider/route.ts";
import { alike, includes, textAt, valueAt } from "../../provider/values.ts";
import { hasMoved, keepsStatusApart, stampOf } from "./object-stamp.ts";

const MOST_OBJECTS = 2000;
/** The provider's arguments that are no secret. */
const KUBECONFIG_CHOICE = /^(load_config_file|config_(paths?|context(_cluster|_auth_info)?))$/;
/** These read nothing but the state, or files that the stack's fingerprint covers. */
export const CANNOT_DRIFT = [
  "terraform_data",
  "kubectl_file_documents",
  "kubectl_path_documents",
  "kubectl_filename_list",
  "vault_policy_document",
];

export interface ClusterStamp {
  cluster: Cluster;
  stamp: ObjectStamp;
}

export interface StampedObjects {
  stamps: ClusterStamp[];
  /** Those of `stamps` whose objects may have changed since the plan read them. */
  unverified: Set<ClusterStamp>;
  gaps: string[];
}

type Resource = Pick<ValuesResource, "address" | "mode" | "type"> & { values: unknown; exists: boolean };

interface Options {
  /** Stamps from before the plan. */
  earlier: readonly ObjectStamp[];
  settings: DriftSettings;
  /** Whether a data source is an outside input, which a probe answers for. */
  isProbed(type: string, values: unknown): boolean;
  signal: AbortSignal | undefined;
}

/** Reads the objects of a plan's resources and data sources. Those of Helm releases are read as they are compared. */
export async function stampObjects(
  plan: Plan,
  clusters: Clusters,
  { earlier, settings, isProbed, signal }: Options,
): Promise<StampedObjects> {
  const cannotDrift = picomatch([...CANNOT_DRIFT, ...settings.stateOnly]);
  const before = new Map(earlier.map((stamp) => [keyOf(stamp), stamp]));
  const result: StampedObjects = { stamps: [], unverified: new Set(), gaps: [] };
  const unwatched = new Set<string>();
  for (const resource of resourcesOf(plan)) {
    const { type, mode, values } = resource;
    if (mode === "data" && isProbed(type, values)) continue;
    const identity = identityOf(type, values);
    if (identity === undefined) {
      if (type !== "helm_release" && !cannotDrift(type)) unwatched.add(mode === "data" ? `data.${type}` : type);
      continue;
    }
    try {
      const cluster = await clusters.of(resource);
      const { client } = cluster;
      const { namespaced } = await client.discover(identity.object);
      const object = { ...identity.object, namespace: namespaced ? identity.object.namespace : undefined };
      const metadataOnly = identity.form !== "manifest" || (object.kind === "Secret" && type !== "kubectl_manifest");
      const live = await client.get(object, { metadataOnly, signal });
      const stamp = stampOf(object, live?.metadata, client.now());
      // A data source may read the status, so any new version of its object counts as a change.
      const entry = { cluster, stamp: mode === "data" ? { ...stamp, shape: undefined } : stamp };
      const reading = before.get(keyOf(stamp));
      result.stamps.push(entry);
      // If the plan found the object, its absence both before and after does not show that it is unchanged.
      const lost = mode === "managed" && resource.exists && identity.form !== "patch" && live === undefined;
      const steady = reading !== undefined && !lost && !hasMoved(reading, live?.metadata);
      if (!steady && !planSaw(resource, identity, live)) result.unverified.add(entry);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      result.gaps.push(error.message);
    }
  }
  if (unwatched.size > 0) result.gaps.unshift(`only a plan can check ${some([...unwatched].sort())}`);
  return result;
}

function resourcesOf(plan: Plan): Resource[] {
  const before = new Map(plan.resource_drift?.map(({ address, change }) => [address, change.before]));
  const missing = (plan.resource_changes ?? []).filter((resource) => actionOf(resource) === "create");
  return [
    ...priorResources(plan).map((resource) => ({ ...resource, values: resource.values, exists: true })),
    ...missing.map((one) => ({ ...one, values: before.get(one.address) ?? one.change.after, exists: false })),
  ];
}

/** Whether the plan has read the object as it is now. */
export function planSaw(
  { type, values, mode, exists }: Resource,
  { form }: Identity,
  live: KubeObject | undefined,
): boolean {
  if (live === undefined || !exists) return live === undefined && !exists;
  if (type === "kubectl_manifest") return refreshSaw(values, live);
  const { metadata, status: _status, ...content } = live;
  if (form === "manifest") {
    const {
      uid: _u,
      creationTimestamp: _c,
      resourceVersion: _r,
      generation: _g,
      managedFields: _m,
      ...kept
    } = metadata;
    return alike(valueAt(values, ["object"]), { ...content, metadata: kept });
  }
  const saw = valueAt(values, ["metadata", 0]);
  if (textAt(saw, "uid") !== metadata.uid) return false;
  return (
    textAt(saw, "resource_version") === metadata.resourceVersion ||
    (mode === "managed" && onlyStatusSince(saw, metadata))
  );
}

/** The provider hides the keys under `kubernetes.io` that the configuration does not declare. */
function onlyStatusSince(saw: unknown, metadata: ObjectMeta): boolean {
  const same = (map: "labels" | "annotations"): boolean => {
    const known = valueAt(saw, [map]);
    const hidden = (key: string): boolean =>
      /kubernetes\.io\//.test(key) && !/^(app|service\.beta)\.kubernetes\.io\//.test(key);
    return (
      includes(metadata[map], known) &&
      Object.keys(metadata[map] ?? {}).every((key) => hidden(key) || valueAt(known, [key]) !== undefined)
    );
  };
  return (
    keepsStatusApart(metadata) &&
    valueAt(saw, ["generation"]) === metadata.generation &&
    same("labels") &&
    same("annotations")
  );
}

function keyOf({ apiVersion, kind, namespace = "", name }: ObjectStamp): string {
  return `${apiVersion}/${kind}/${namespace}/${name}`;
}

/** A hash of the inputs and settings that a witness is valid for. */
export function witnessBasis(
  fingerprint: string,
  consumed: Record<string, string>,
  { stateOnly, manualManagers }: DriftSettings,
): string {
  return digest([fingerprint, consumed, stateOnly, manualManagers]).slice(0, 16);
}

/**
 * Groups stamps by cluster, as the ledger stores them. `directory` is the engine's, and `root` the fleet's. `variables`
 * are what Terragrunt added to the engine's environment.
 */
export function byCluster(
  stamps: readonly ClusterStamp[],
  directory: string,
  root: string,
  variables: Record<string, string>,
): { clusters: WitnessedCluster[]; gaps: string[] } {
  if (stamps.length > MOST_OBJECTS)
    return { clusters: [], gaps: [`it has ${count(stamps.length, "object")}, and a witness holds ${MOST_OBJECTS}`] };
  // Another checkout of the fleet may use this witness, so paths into this one are kept relative.
  const portablePath = (text: string): string =>
    isAbsolute(text) && !relative(root, text).startsWith("..") ? relative(directory, text) : text;
  const portable = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(portable);
    return typeof value === "string" ? portablePath(value) : value;
  };
  const ofUnit = Object.entries(variables).filter(([name]) => name.startsWith("KUBE") || choosesKubeconfig(name));
  const choices = ofUnit.map(([name, value]) => [name, value.split(delimiter).map(portablePath).join(delimiter)]);
  const clusters = [...new Set(stamps.map(({ cluster }) => cluster))].map((cluster): WitnessedCluster => {
    const entries = cluster.given && Object.entries(cluster.given);
    const given =
      ofUnit.every(([name]) => choosesKubeconfig(name)) &&
      entries?.every(([name]) => KUBECONFIG_CHOICE.test(name)) &&
      entries.map(([name, value]) => [name, portable(value)]);
    return {
      server: serverHash(cluster.client.server),
      provider: given
        ? {
            helm: cluster.helm,
            kubectl: cluster.kubectl,
            directory: relative(root, directory),
            given: Object.fromEntries(given),
            ...(choices.length > 0 && { variables: Object.fromEntries(choices) }),
          }
        : undefined,
      objects: stamps.filter((one) => one.cluster === cluster).map(({ stamp }) => stamp),
    };
  });
  return { clusters, gaps: [] };
}
