/** A plan has no name for an object that waits for another resource's value, but the HCL often has. */
import { actionOf, type Plan } from "../../engine/formats/plan.ts";
import { declarationsOf } from "../../fleet/declared.ts";
import { blockOf, couldBe } from "../../guard/ownership.ts";
import type { Touch } from "../../guard/touches.ts";
import { isInCluster, managedOf } from "../../provider/managed.ts";
import type { Run } from "../context.ts";

/** The creates that the plan cannot name, and that look like an object which it deletes. */
export async function unnamedTouches({ request, readFleet }: Run, plan: Plan, touches: Touch[]): Promise<Touch[]> {
  const deleted = touches.flatMap(({ verb, managed }) => (verb === "delete" && managed.object ? managed : []));
  const unnamed = (plan.resource_changes ?? []).filter((resource) => {
    const { address, type, change } = resource;
    return isInCluster(type) && actionOf(resource) === "create" && !managedOf(address, type, change.after);
  });
  if (!readFleet || deleted.length === 0 || unnamed.length === 0) return [];
  const { tree, fleet, env } = await readFleet();
  const { resources } = declarationsOf(request.stack, tree, fleet, env);
  const named = resources.filter(({ name }) => name?.some((piece) => piece !== ""));
  return deleted.flatMap((managed): Touch[] => {
    const blocks = new Set(named.filter((resource) => couldBe(resource, managed)).map(({ block }) => block));
    const twins = unnamed.filter(
      (resource) => blocks.has(blockOf(resource)) || unversioned(resource.address) === unversioned(managed.address),
    );
    // Of a block's several instances, the one with the same key.
    const key = /\[[^[]*\]$/.exec(managed.address)?.[0] ?? "";
    const twin = twins.find(({ address }) => address.endsWith(key)) ?? twins[0];
    return twin
      ? [{ verb: "create", managed: { ...managed, uid: undefined, address: twin.address, type: twin.type } }]
      : [];
  });
}

/** An object with `generate_name` is known only by its block, which a move to the `_v1` types leaves as it is. */
function unversioned(address: string): string {
  return address.replace(/(\bkubernetes_\w+?)_v\d\w*\./, "$1.");
}
