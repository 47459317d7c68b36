/** The objects whose deletion takes others along: a namespace, and the definition of a custom resource. It is pure. */
import { groupOf, type Kind, type ObjectRef } from "../kube/objects.ts";
import type { Managed } from "../ledger/inventory.ts";
import { inSamePlace, type Touch } from "./touches.ts";

export function isNamespace(object: Kind | undefined): boolean {
  return object?.kind === "Namespace" && object.apiVersion === "v1";
}

export function isDefinition(object: Kind | undefined): boolean {
  return object?.kind === "CustomResourceDefinition" && groupOf(object) === "apiextensions.k8s.io";
}

export function isContainer(object: Kind | undefined): boolean {
  return isNamespace(object) || isDefinition(object);
}

/** The API server insists that a definition is named `PLURAL.GROUP`. */
export function definedBy({ name }: ObjectRef): { plural: string; group: string } {
  const [plural = "", ...group] = name.split(".");
  return { plural, group: group.join(".") };
}

/**
 * Those of `items` that go with `container`, as deleted by its address. `kind` is the one that a definition defines:
 * where that is not known, every kind of its group counts.
 */
export function deletedWith(container: Managed, items: Managed[], kind?: string): Touch[] {
  const { object: outer, address } = container;
  if (!outer) return [];
  const isWithin = (item: Managed): boolean => {
    if (isNamespace(outer)) return namespaceOf(item) === outer.name;
    const { object } = item;
    return object !== undefined && groupOf(object) === definedBy(outer).group && (kind ?? object.kind) === object.kind;
  };
  return items
    .filter((item) => !item.patch && isWithin(item) && inSamePlace(item, container) === true)
    .map((item) => ({ verb: "delete", managed: { ...item, address }, along: true }));
}

/** A release's id is `NAMESPACE/NAME`. */
function namespaceOf({ type, object, id }: Managed): string | undefined {
  return object ? object.namespace : type === "helm_release" ? id?.split("/")[0] : undefined;
}
