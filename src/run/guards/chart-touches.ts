/** What a plan does to the objects inside its Helm releases, of which the plan itself shows nothing. */
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import type { Touch } from "../../guard/touches.ts";
import type { ObjectRef } from "../../kube/objects.ts";
import { keyOf, type Managed } from "../../ledger/inventory.ts";
import { valueAt } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import type { Planned } from "../steps/plan.ts";
import { siteOf } from "./collateral.ts";

/** Rendering a chart takes seconds, so it is done only where `isContested` says that a delete would matter. */
export async function chartTouches(
  run: Run,
  { plan }: Planned,
  own: Managed[],
  isContested: (deletes: Touch[]) => Promise<boolean>,
): Promise<Touch[]> {
  const touches: Touch[] = [];
  for (const release of plan.resource_changes?.filter(changesRelease) ?? []) {
    const addresses = [release.address, release.previous_address];
    const has = own.filter(({ address, object }) => object && addresses.includes(address));
    const deletes = has.map((managed): Touch => ({ verb: "delete", managed }));
    const contested = deletes.length > 0 && (await isContested(deletes));
    // Without this argument, Helm itself refuses an object that is not the release's.
    const takes = valueAt(release.change.after, ["take_ownership"]) === true;
    if (!contested && !takes) continue;

    const { objectsDropped, objectsRendered } = await import("../../guard/collateral/gather.ts");
    const site = siteOf(run);
    const managedOf = (object: ObjectRef): Managed => ({ address: release.address, type: release.type, object });
    const keysOf = (objects: ObjectRef[]): Set<string> => new Set(objects.map(managedOf).map(keyOf));
    const dropped = contested ? await objectsDropped(plan, release, site) : [];
    const droppedKeys = dropped && keysOf(dropped);
    touches.push(...deletes.filter(({ managed }) => droppedKeys?.has(keyOf(managed)) ?? true));

    const hasKeys = new Set(has.map(keyOf));
    const rendered = takes ? (await objectsRendered(plan, release, site)).map(managedOf) : [];
    const gained = rendered.filter((managed) => !hasKeys.has(keyOf(managed)));
    touches.push(...gained.map((managed): Touch => ({ verb: "import", managed })));
  }
  return touches;
}

function changesRelease(resource: ResourceChange): boolean {
  return (
    resource.type === "helm_release" && ["create", "update", "replace", "delete"].includes(actionOf(resource) ?? "")
  );
}
