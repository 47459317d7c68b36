/** Which fields of a live object an upgrade writes. These are the rules of Helm 3, which the provider is built on. */

import { canonicalJson } from "../base/digest.ts";
import { isBuiltInGroup } from "../kube/kinds.ts";
import { groupOf, type KubeObject, type ObjectRef } from "../kube/objects.ts";
import { counterpart, type Field } from "./fields.ts";
import { isEmpty, type Step, valueAt } from "./values.ts";

/** The lists of built-in kinds that a patch merges element by element. It replaces any other list whole. */
const MERGED_LISTS = new Set<Step | undefined>([
  ...["containers", "initContainers", "env", "ports", "volumes", "volumeMounts", "volumeDevices"],
  ...["imagePullSecrets", "hostAliases", "topologySpreadConstraints", "resourceClaims", "schedulingGates"],
  ...["finalizers", "ownerReferences", "secrets", "webhooks", "matchConditions"],
]);

export interface ObjectUpgrade {
  object: ObjectRef;
  live: KubeObject;
  /** As in the revision that the upgrade starts from. */
  from: KubeObject | undefined;
  to: KubeObject;
  /** `to` is a guess, since the new chart could not be rendered. */
  guessed: boolean;
  /** The object is replaced, and not patched. */
  whole: boolean;
}

/** Whether the upgrade gives the field what the new manifest has, which may be nothing. */
export function upgradeWrites(field: Field, { object, live, from, to, guessed, whole }: ObjectUpgrade): boolean {
  if (whole) return true;
  // Helm treats any type that is not compiled into it as a custom resource.
  const isCustom = !isBuiltInGroup(groupOf(object)) || object.kind === "APIService";
  const list = field.steps.findIndex(
    (step, at) => typeof step === "number" && (isCustom || !MERGED_LISTS.has(field.steps[at - 1])),
  );
  const unit = list < 0 ? field : { steps: field.steps.slice(0, list), wanted: undefined };
  const [before, after] = [counterpart(unit, live, from), counterpart(unit, live, to)];
  // A built-in object is compared with both manifests. For a custom resource, Helm sends only what differs between them.
  if (!isCustom) return !isEmpty(before) || !isEmpty(after);
  return canonicalJson([before]) !== canonicalJson([after]) || (guessed && !isEmpty(after));
}

/** Whether two Jobs run the same thing. */
export function isSameWork(a: KubeObject, b: KubeObject): boolean {
  const workOf = (job: KubeObject): unknown[] =>
    ["initContainers", "containers"]
      .flatMap((list) => valueAt(job, ["spec", "template", "spec", list]) ?? [])
      .map((container) => ["image", "command", "args", "env"].map((key) => valueAt(container, [key])));
  return canonicalJson(workOf(a)) === canonicalJson(workOf(b));
}
