/** What `kubectl apply`, which the kubectl provider runs, has recorded on an object and will do to it. */

import { parseJson } from "../base/json.ts";
import { isBuiltInGroup } from "../kube/kinds.ts";
import { LAST_APPLIED } from "../kube/names.ts";
import { groupOf, type KubeObject, type ManagedFieldsEntry } from "../kube/objects.ts";
import { counterpart, type Field, ownedFields, ownersOf } from "./fields.ts";
import { kubectlManagerOf } from "./identity.ts";
import { isServerSide, withEncodedData } from "./kubectl-manifest.ts";
import { isAbsent, type Step } from "./values.ts";

/** Whether the provider could have made this entry. As `kubectl` it only ever applies, and `kubectl scale` does not. */
export function isProvidersEntry(values: unknown, { manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return (
    manager === kubectlManagerOf(values) && !subresource && operation === (isServerSide(values) ? "Apply" : "Update")
  );
}

/** Whoever made the last client-side apply, if what they sent lacks the field. That apply is what removed it. */
export function removerOf(live: KubeObject, field: Field): ManagedFieldsEntry | undefined {
  return wasSent(live, field) ? undefined : ownersOf(live, ["metadata", "annotations", LAST_APPLIED])[0];
}

/** Whether the resource's next apply takes out a field or an element that its YAML does not have. */
export function applyRemoves(values: unknown, live: KubeObject, steps: Step[]): boolean {
  if (isServerSide(values)) {
    const owners = ownersOf(live, steps);
    return owners.length > 0 && owners.every((entry) => isProvidersEntry(values, entry));
  }
  return wasSent(live, { steps, wanted: undefined }) || isInReplacedList(live, steps);
}

function wasSent(live: KubeObject, field: Field): boolean {
  const sent = parseJson(live.metadata.annotations?.[LAST_APPLIED] ?? "") ?? {};
  return !isAbsent(counterpart(field, live, withEncodedData(sent as KubeObject)));
}

/** A client-side apply merges only the keyed lists of built-in kinds. Their elements have owners of their own. */
function isInReplacedList(live: KubeObject, steps: Step[]): boolean {
  const depth = steps.findLastIndex((step) => typeof step === "number");
  if (depth < 0) return false;
  if (!isBuiltInGroup(groupOf({ apiVersion: live.apiVersion ?? "" }))) return true;
  const element = steps.slice(0, depth + 1).join();
  return !live.metadata.managedFields?.some(
    ({ fieldsV1 }) => ownedFields(fieldsV1, live, (owned) => owned.join() === element).length > 0,
  );
}
