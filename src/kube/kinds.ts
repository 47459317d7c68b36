import type { Kind } from "./objects.ts";

export const SECRET: Kind = { apiVersion: "v1", kind: "Secret", plural: "secrets" };
export const CONFIG_MAP: Kind = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
export const LEASE: Kind = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases" };
export const EVENT: Kind = { apiVersion: "v1", kind: "Event", plural: "events" };
