/** The updates in place that are known to delete data. Each function says what is dropped, if anything is. All of it is pure. */
import { count } from "../base/words.ts";
import { actionOf, type ResourceChange } from "../engine/formats/plan.ts";
import { markAt } from "../engine/formats/sensitive.ts";
import { sentManifest } from "../provider/kubectl-manifest.ts";
import { kindOfType } from "../provider/resource-types.ts";
import { listAt, type Step, textAt, valueAt } from "../provider/values.ts";

/** What Vault keeps where `max_versions` is 0 or not set. */
const DEFAULT_VERSIONS = 10;
const MAX_VERSIONS = new Map<string, Step[]>([
  ["vault_kv_secret_backend_v2", ["max_versions"]],
  ["vault_kv_secret_v2", ["custom_metadata", 0, "max_versions"]],
]);

/** `all` are the plan's changes. */
export function lossInUpdate(resource: ResourceChange, all: ResourceChange[]): string | undefined {
  if (actionOf(resource) !== "update" && !configuresOldMount(resource, all)) return undefined;
  const { type, change } = resource;
  const steps = MAX_VERSIONS.get(type);
  if (!steps) return lossInObject(objectOf(type, change.before), objectOf(type, change.after));
  if (steps.reduce(markAt, change.after_unknown) === true) return undefined;
  const [from = 0, to = 0] = [change.before, change.after].map(
    (values) => Number(valueAt(values, steps)) || DEFAULT_VERSIONS,
  );
  return to < from ? `old versions of secrets (max_versions goes from ${from} to ${to})` : undefined;
}

/** A mount has its settings from the start, so to create the resource for them is to update them. */
function configuresOldMount(resource: ResourceChange, all: ResourceChange[]): boolean {
  if (resource.type !== "vault_kv_secret_backend_v2" || actionOf(resource) !== "create") return false;
  const mount = textAt(resource.change.after, "mount");
  const createsMount = (other: ResourceChange): boolean =>
    other.type === "vault_mount" && actionOf(other) === "create" && textAt(other.change.after, "path") === mount;
  return mount !== undefined && !all.some(createsMount);
}

/** Of two manifests of one Kubernetes object. */
export function lossInObject(before: unknown, after: unknown): string | undefined {
  const [kind, name] = [textAt(after, "kind"), textAt(after, "metadata", "name")];
  const [old, spec] = [before, after].map((manifest) => valueAt(manifest, ["spec"]));
  if (kind === "PersistentVolume") {
    const [from = "Retain", to = "Retain"] = [old, spec].map((one) => textAt(one, "persistentVolumeReclaimPolicy"));
    return from === "Retain" && to !== from
      ? `the data of PersistentVolume ${name} once it has no claim (${to} replaces Retain)`
      : undefined;
  }
  const deletesClaims =
    kind === "StatefulSet" &&
    textAt(spec, "persistentVolumeClaimRetentionPolicy", "whenScaled") === "Delete" &&
    listAt(spec, "volumeClaimTemplates").length > 0;
  const [from = 0, to = 0] = [old, spec].map((one) => Number.parseInt(String(valueAt(one, ["replicas"])), 10));
  return deletesClaims && to < from
    ? `the volume claims of ${count(from - to, "pod")} of StatefulSet ${name} (whenScaled is Delete)`
    : undefined;
}

/** For a typed resource, only the fields that `lossInObject` reads. */
function objectOf(type: string, values: unknown): unknown {
  if (type === "kubectl_manifest") return sentManifest(values);
  if (type === "kubernetes_manifest") return valueAt(values, ["object"]);
  const spec = (...steps: Step[]): unknown => valueAt(values, ["spec", 0, ...steps]);
  return {
    kind: kindOfType(type)?.kind,
    metadata: valueAt(values, ["metadata", 0]),
    spec: {
      replicas: spec("replicas"),
      volumeClaimTemplates: spec("volume_claim_template"),
      persistentVolumeClaimRetentionPolicy: {
        whenScaled: spec("persistent_volume_claim_retention_policy", 0, "when_scaled"),
      },
      persistentVolumeReclaimPolicy: spec("persistent_volume_reclaim_policy"),
    },
  };
}
