import { z } from "zod";
import type { HasMetadata, ObjectMeta, ObjectRef } from "../../kube/objects.ts";
import { condition } from "./fields.ts";
import type { Spec } from "./spec.ts";

export const TERRAFORM = { apiVersion: "infra.contrib.fluxcd.io/v1alpha2", kind: "Terraform", plural: "terraforms" };

export const FINALIZER = "finalizers.tf.contrib.fluxcd.io";
export const REQUESTED_AT = "reconcile.fluxcd.io/requestedAt";
/** Names the one held plan that may be applied. */
export const APPROVE = "holdfast.dev/approve";
/** `disabled` turns the guards off for one object. */
export const GUARDS = "holdfast.dev/guards";
/** `guard.protect` and `guard.disposable` for one object, as patterns between commas or line breaks. */
export const PROTECT = "holdfast.dev/protect";
export const DISPOSABLE = "holdfast.dev/disposable";

const time = z.string().meta({ format: "date-time" });

export const statusSchema = z.object({
  observedGeneration: z.int().optional(),
  conditions: z.array(condition).optional(),
  lastHandledReconcileAt: z.string().optional(),
  lastAttemptedRevision: z.string().optional(),
  lastPlannedRevision: z.string().optional(),
  lastPlannedGeneration: z.int().optional(),
  lastPlanAt: time.optional(),
  lastAppliedRevision: z.string().optional(),
  lastSuccessfulReconcileAt: time.optional(),
  lastDriftDetectedAt: time.optional(),
  lastAppliedByDriftDetectionAt: time.optional(),
  plan: z
    .object({
      pending: z.string().optional(),
      lastApplied: z.string().optional(),
      isDestroyPlan: z.boolean().optional(),
      isDriftDetectionPlan: z.boolean().optional(),
    })
    .optional(),
  availableOutputs: z.array(z.string()).optional(),
  inventory: z.object({ entries: z.array(z.object({ n: z.string(), t: z.string(), id: z.string() })) }).optional(),
  lock: z.object({ pending: z.string().optional(), lastApplied: z.string().optional() }).optional(),
  reconciliationFailures: z.int().optional(),
});

export type Status = z.output<typeof statusSchema>;

/** The metadata of a namespaced object that the API server has stored. */
export type StoredMetadata = ObjectMeta & { namespace: string; uid: string; generation: number };

/** As the API server sends it. Its spec may be one that Holdfast refuses. */
export interface RawTerraform {
  metadata: StoredMetadata;
  spec?: Partial<Spec>;
  status?: Status;
}

export interface Terraform extends RawTerraform {
  spec: Spec;
}

/** `namespace/name`. */
export function keyOf({ metadata }: HasMetadata): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export function splitKey(key: string): { namespace: string; name: string } {
  const [namespace = "", name = ""] = key.split("/");
  return { namespace, name };
}

export function refOf({ metadata }: RawTerraform): ObjectRef {
  return { ...TERRAFORM, namespace: metadata.namespace, name: metadata.name };
}

export function ownerOf({ metadata }: RawTerraform): NonNullable<ObjectMeta["ownerReferences"]>[number] {
  return { apiVersion: TERRAFORM.apiVersion, kind: TERRAFORM.kind, name: metadata.name, uid: metadata.uid };
}

/** Each object has a ledger of its own, beside its state. */
export function ledgerOf({ metadata }: RawTerraform): { kind: "kubernetes"; namespace: string; name: string } {
  return { kind: "kubernetes", namespace: metadata.namespace, name: `tf-${metadata.name}` };
}

export function isOfBranchPlanner({ metadata }: Pick<RawTerraform, "metadata">): boolean {
  return metadata.labels?.["infra.weave.works/branch-planner"] === "true";
}

export function workspaceOf({ spec }: Pick<RawTerraform, "spec">): string {
  return spec?.workspace || "default";
}

/** `main@sha1:b8e362c206e3…` gives `plan-main-b8e362c206`. */
export function planIdOf(revision: string): string {
  const [, ref, hash] = /^([^@]*)@[^@:]*:([^@]*)$/.exec(revision) ?? /^([^/]*)\/([^/]*)$/.exec(revision) ?? [];
  return hash === undefined ? `plan-${revision.slice(0, 10)}` : `plan-${ref}-${hash.slice(0, 10)}`;
}
