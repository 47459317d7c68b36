/** Takes fields back from the people who have edited them, where `force_conflicts` would take any field from anyone. */

import type { ResourceChange } from "../../engine/formats/plan.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { KubeObject, ManagedFieldsEntry, ObjectRef } from "../../kube/objects.ts";
import type { Identity } from "../../provider/identity.ts";
import { orInDefault } from "../../provider/kubectl-manifest.ts";
import { withValue } from "../../provider/values.ts";
import type { DeclaredField, RawFinding } from "../finding.ts";
import { appliedBody, type ConflictOptions, conflictsOf } from "./server-side-apply.ts";

/** A status update between reading and writing an object refuses the write. */
const TRIES = 5;
/** Owns a field between the write that puts it back and the one that hands it on. */
const INTERIM_MANAGER = "holdfast-put-back";

/**
 * Removes the conflicting fields from their owners' `managedFields`, so that the engine's apply can write them. It changes
 * no value. If any conflict is not `agreed` to, it takes nothing and that apply fails. Says whether it took any.
 */
export function releaseFields(
  client: KubeClient,
  resource: ResourceChange,
  identity: Identity,
  { agreed, ...options }: Omit<ConflictOptions, "latent"> & { agreed(conflict: RawFinding): boolean },
): Promise<boolean> {
  const { manager: fieldManager } = identity;
  const object = orInDefault(identity.object);
  const call = { metadataOnly: object.kind === "Secret", signal: options.signal };
  return untilUndisturbed(async () => {
    const live = await client.get(object, call);
    const conflicts = await conflictsOf(client, resource, identity, { ...options, latent: false });
    if (!live || conflicts.length === 0 || !conflicts.every(({ raw }) => agreed(raw))) return false;
    // The server works out what the others would be left with.
    const body = appliedBody(resource, identity.object, live, false);
    const forced = await client.patch(object, "apply", body, { ...call, dryRun: true, force: true, fieldManager });
    // Our own entry stays as it is: it tells the apply which fields the plan removes.
    const ours = entriesOf(live).find((entry) => isApplyBy(fieldManager, entry));
    const entries = entriesOf(forced).map((entry) => (ours && isApplyBy(fieldManager, entry) ? ours : entry));
    await writeOwners(client, object, live, entries, options.signal);
    return true;
  });
}

/** Puts back a label or an annotation, which no plan shows, and leaves it with the resource's own field manager. */
export async function restoreMetadata(
  { client, identity, steps, signal }: DeclaredField,
  { wanted, found }: Pick<RawFinding, "wanted" | "found">,
): Promise<void> {
  const object = orInDefault(identity.object);
  const call = { metadataOnly: true, signal };
  const path = steps.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
  const edit = [
    { op: "test", path, value: found },
    { op: "replace", path, value: wanted },
  ];
  await client.patch(object, "json", edit, { ...call, fieldManager: INTERIM_MANAGER });

  // Under the resource's own name the update would still be a second owner, and conflict with its next apply.
  const field = steps.map((step) => `f:${step}`);
  await untilUndisturbed(async () => {
    const live = await client.get(object, call);
    if (!live) return;
    const entries = entriesOf(live)
      .filter(({ manager }) => manager !== INTERIM_MANAGER)
      .map((entry) =>
        isApplyBy(identity.manager, entry)
          ? { ...entry, fieldsV1: withValue(entry.fieldsV1, field, {}) as ManagedFieldsEntry["fieldsV1"] }
          : entry,
      );
    await writeOwners(client, object, live, entries, signal);
  });
}

function entriesOf({ metadata }: KubeObject): ManagedFieldsEntry[] {
  return metadata.managedFields ?? [];
}

function isApplyBy(name: string, { manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === name && operation === "Apply" && !subresource;
}

async function writeOwners(
  client: KubeClient,
  object: ObjectRef,
  { metadata: { resourceVersion } }: KubeObject,
  managedFields: ManagedFieldsEntry[],
  signal: AbortSignal | undefined,
): Promise<void> {
  await client.patch(object, "merge", { metadata: { resourceVersion, managedFields } }, { metadataOnly: true, signal });
}

async function untilUndisturbed<Result>(readAndWrite: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!hasStatus(error, 409) || tries === TRIES) throw error;
    }
  }
}
