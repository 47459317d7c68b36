/** The little of an object that health is judged by. Objects are cut down to it as they arrive. */

import { digest } from "../base/digest.ts";
import { isObject } from "../base/json.ts";
import { isBuiltInGroup } from "../kube/kinds.ts";
import { groupOf, type Kind, type KubeObject } from "../kube/objects.ts";
import { listAt, textAt, valueAt } from "../provider/values.ts";

const JUDGED_KINDS = new Set([
  ...["/Pod", "/Service", "/PersistentVolumeClaim", "/ReplicationController", "batch/Job"],
  ...["apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet"],
]);

export interface Condition {
  type: string;
  status: string;
  reason?: string | undefined;
  message?: string | undefined;
  /** Its `lastTransitionTime`. */
  at?: string | undefined;
  observedGeneration?: number | undefined;
}

export interface Container {
  name: string;
  image?: string;
  ready?: boolean;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

interface ContainerState {
  waiting?: { reason?: string; message?: string };
  terminated?: { reason?: string; exitCode?: number; startedAt?: string; finishedAt?: string };
}

export interface LiveObject {
  namespace: string;
  name: string;
  uid: string;
  generation?: number | undefined;
  createdAt: string;
  deleting: boolean;
  /** The uid of its controller. */
  owner?: string | undefined;
  /** What ties a workload to its current pods, each of which has the same, or else a ReplicaSet that has. */
  revision?: string | undefined;
  /** For a workload: a hash of its pods' spec. A restart or a change of scale leaves it as it is. */
  podSpec?: string | undefined;
  /** When its content was last written, if its status has not been written since. */
  unansweredAt?: string | undefined;
  conditions: Condition[];
  /** The numbers at the top of its status, such as `readyReplicas` and `observedGeneration`. */
  counts: Partial<Record<string, number>>;
  phase?: string | undefined;
  replicas?: number | undefined;
  /** Paused or suspended. */
  halted: boolean;
  /** How many pods an update leaves as they are. */
  partition?: number | undefined;
  /** For a Job: a TTL will remove it. */
  expires: boolean;
  /** For a Service: it is a LoadBalancer with no address. */
  lacksAddress: boolean;
  /** For a claim: the scheduler has placed a pod that uses it. */
  hasConsumer: boolean;
  containers: Container[];
}

export function groupKindOf(kind: Kind): string {
  return `${groupOf(kind)}/${kind.kind}`;
}

/** An APIService counts, since it too is judged by its conditions. */
export function isCustom(kind: Kind): boolean {
  return !isBuiltInGroup(groupOf(kind)) || kind.kind === "APIService";
}

/** Of any other kind only the metadata is read, and so never a Secret's data. */
export function hasStatusToJudge(kind: Kind): boolean {
  return JUDGED_KINDS.has(groupKindOf(kind)) || isCustom(kind);
}

export function conditionOf({ conditions }: LiveObject, type: string, status: string): Condition | undefined {
  return conditions.find((condition) => condition.type === type && condition.status === status);
}

/** A custom resource's fields can be of any shape, so each is checked. */
export function liveObjectOf(kind: Kind, object: KubeObject): LiveObject {
  const { metadata, spec } = object;
  const status = isObject(object.status) ? object.status : {};
  const numbers = Object.entries(status).filter((entry): entry is [string, number] => typeof entry[1] === "number");
  return {
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    uid: metadata.uid ?? "",
    generation: metadata.generation,
    createdAt: metadata.creationTimestamp ?? "",
    deleting: metadata.deletionTimestamp !== undefined,
    owner: metadata.ownerReferences?.find(({ controller }) => controller)?.uid,
    revision: revisionOf(kind, object),
    podSpec: podSpecOf(kind, object),
    unansweredAt: unansweredAt(object),
    conditions: listAt(status, "conditions").flatMap(parseCondition),
    counts: Object.fromEntries(numbers),
    phase: textAt(status, "phase"),
    replicas: numberAt(spec, "replicas"),
    halted: valueAt(spec, ["paused"]) === true || valueAt(spec, ["suspend"]) === true,
    partition:
      textAt(spec, "updateStrategy", "type") === "OnDelete"
        ? Number.POSITIVE_INFINITY
        : numberAt(spec, "updateStrategy", "rollingUpdate", "partition"),
    expires: numberAt(spec, "ttlSecondsAfterFinished") !== undefined,
    lacksAddress: textAt(spec, "type") === "LoadBalancer" && listAt(status, "loadBalancer", "ingress").length === 0,
    hasConsumer: metadata.annotations?.["volume.kubernetes.io/selected-node"] !== undefined,
    containers: groupKindOf(kind) === "/Pod" ? containersOf(status) : [],
  };
}

function revisionOf(
  { kind }: Kind,
  { metadata: { labels = {}, annotations = {} }, status }: KubeObject,
): string | undefined {
  if (kind === "Pod") return labels["pod-template-generation"] ?? labels["controller-revision-hash"];
  if (kind === "StatefulSet") return textAt(status, "updateRevision");
  if (kind === "DaemonSet") return annotations["deprecated.daemonset.template.generation"];
  return annotations["deployment.kubernetes.io/revision"];
}

/** The uid is not in the ledger, so a guess at a secret in the spec cannot be checked against the hash. */
function podSpecOf(kind: Kind, { metadata, spec }: KubeObject): string | undefined {
  const pods = groupOf(kind) === "apps" ? valueAt(spec, ["template", "spec"]) : undefined;
  return pods === undefined ? undefined : digest([metadata.uid, pods]).slice(0, 12);
}

function unansweredAt({ metadata: { managedFields = [], creationTimestamp = "" } }: KubeObject): string | undefined {
  const latest = (entries: typeof managedFields): string =>
    entries
      .map(({ time = "" }) => time)
      .sort()
      .at(-1) ?? "";
  const written = latest(managedFields.filter(({ fieldsV1 = {} }) => "f:spec" in fieldsV1)) || creationTimestamp;
  return written > latest(managedFields.filter(({ subresource }) => subresource === "status")) ? written : undefined;
}

function parseCondition(given: unknown): Condition[] {
  const [type, status, reason, message, at] = ["type", "status", "reason", "message", "lastTransitionTime"].map((key) =>
    textAt(given, key),
  );
  if (type === undefined || status === undefined) return [];
  const time = Date.parse(at ?? "");
  const observedGeneration = numberAt(given, "observedGeneration");
  return [{ type, status, reason, message, at: time ? new Date(time).toISOString() : undefined, observedGeneration }];
}

function containersOf(status: unknown): Container[] {
  const all = [...listAt(status, "initContainerStatuses"), ...listAt(status, "containerStatuses")] as Container[];
  return all.map(({ name, image, ready, restartCount, state, lastState }) => ({
    ...{ name, image, ready, restartCount, state, lastState },
  }));
}

function numberAt(value: unknown, ...steps: string[]): number | undefined {
  const found = valueAt(value, steps);
  return typeof found === "number" ? found : undefined;
}
