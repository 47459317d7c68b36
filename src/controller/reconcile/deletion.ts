import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { SECRET } from "../../kube/kinds.ts";
import type { HasMetadata } from "../../kube/objects.ts";
import { deleteKubernetesLedger } from "../../ledger/kubernetes.ts";
import type { Checkpoint } from "../api/checkpoint.ts";
import {
  FINALIZER,
  isOfBranchPlanner,
  keyOf,
  ledgerOf,
  type RawTerraform,
  splitKey,
  type Terraform,
  workspaceOf,
} from "../api/terraform.ts";
import type { Context } from "../context.ts";
import { type Backend, isBackendOff } from "../module/backend.ts";
import { namespaceInventory } from "../runner/ownership.ts";
import { deletePlans } from "../runner/plan-objects.ts";
import { snapshotRef } from "../source/snapshot.ts";
import { dependenciesOf, holdDependencies, setFinalizer } from "./dependencies.ts";

const CRD = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  name: "terraforms.infra.contrib.fluxcd.io",
};

/** Why an object that asks for a destroy on deletion gets none. */
export async function whyNoDestroy(
  client: KubeClient,
  { metadata, spec = {} }: RawTerraform,
): Promise<string | undefined> {
  if (isBackendOff(spec)) return "with cloud or backendConfig.disable, tofu-controller would not have destroyed either";
  if (isOfBranchPlanner({ metadata })) return "a branch planner's object shares another's state";
  const crd = await client.get<HasMetadata>(CRD, { metadataOnly: true }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
  });
  return crd?.metadata.deletionTimestamp ? "the CRD is being deleted, and every object with it" : undefined;
}

/** Whether no run of this object can have created anything. */
export function neverApplied({ status = {} }: RawTerraform, { flight }: Checkpoint): boolean {
  const applied = status.conditions?.some(({ type }) => type === "Apply");
  const planned = status.lastPlannedRevision && !status.plan?.pending;
  return !flight && !applied && !planned && !status.lastAppliedRevision;
}

/** Whether the object's state would be in a Secret beside it, and there is none. */
export async function hasNoState(client: KubeClient, object: Terraform, { secret }: Backend): Promise<boolean> {
  const { namespace } = object.metadata;
  if (!secret?.usesPodCredentials || secret.namespace !== namespace) return false;
  const name = `tfstate-${workspaceOf(object)}-${secret.suffix}`;
  return !(await client.get({ ...SECRET, namespace, name }, { metadataOnly: true }));
}

/**
 * Deletes what Holdfast created for an object, and removes its finalizer. The state and its lock stay, so that a new
 * object of the same name can adopt them.
 */
export async function finalize({ client, policy, heldBy }: Context, object: RawTerraform): Promise<void> {
  const { namespace, uid } = object.metadata;
  const name = object.spec?.writeOutputsToSecret?.name;
  const outputs = name
    ? await client.get<HasMetadata>({ ...SECRET, namespace, name }, { metadataOnly: true })
    : undefined;
  const owner = outputs?.metadata.ownerReferences?.find(({ controller }) => controller);
  const planned = await deletePlans(client, object);
  if (name && outputs && (owner ? owner.uid === uid : planned)) await client.delete({ ...SECRET, namespace, name });
  await client.delete(snapshotRef(object));
  await namespaceInventory(client, namespace).put(object.metadata.name, { items: [] });
  await deleteKubernetesLedger(client, ledgerOf(object));
  const reachable = [...new Set([...dependenciesOf(object), ...heldBy(keyOf(object))])].filter(
    (key) => policy.allowCrossNamespace || splitKey(key).namespace === namespace,
  );
  await holdDependencies(client, object, reachable, false);
  await setFinalizer(client, keyOf(object), FINALIZER, false);
}
