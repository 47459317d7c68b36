import type { Kind } from "./objects.ts";

export const SECRET: Kind = { apiVersion: "v1", kind: "Secret", plural: "secrets" };
export const CONFIG_MAP: Kind = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
export const LEASE: Kind = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases" };
export const EVENT: Kind = { apiVersion: "v1", kind: "Event", plural: "events" };
export const POD: Kind = { apiVersion: "v1", kind: "Pod", plural: "pods" };
export const NAMESPACE: Kind = { apiVersion: "v1", kind: "Namespace", plural: "namespaces" };

/** A CRD's group must have a dot. Other groups under `k8s.io`, such as the Gateway API's, do come from CRDs. */
const BUILT_IN_GROUP =
  /^[^.]*$|^(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io$/;

/** Whether Kubernetes serves this API group itself. */
export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN_GROUP.test(group);
}
