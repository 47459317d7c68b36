/** Looks once more at the objects that a plan writes to. Time passes while a plan is made and judged. */
import { unlessBug } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { hasMoved, stampOf } from "../../drift/witness/object-stamp.ts";
import { planSaw } from "../../drift/witness/witness.ts";
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import { describeObject } from "../../kube/objects.ts";
import type { ObjectStamp } from "../../ledger/drift-records.ts";
import { identityOf } from "../../provider/identity.ts";
import type { Run } from "../context.ts";
import { clustersOf } from "../plan-site.ts";
import type { Planned } from "../steps/plan.ts";

/** An object that changes during each of several plans, and holds none, changes in ways that the apply leaves alone. */
const MOST_REPLANS = 2;

interface Looks {
  replans: number;
  /** By address, from before the latest plan. */
  stamps: Map<string, ObjectStamp>;
}

const earlierLooks = new WeakMap<Run, Looks>();

/** Whether an object may have changed since it was judged, so that the stack is to be planned again. */
export async function isStale(run: Run, planned: Planned): Promise<boolean> {
  const { request, signal, log } = run;
  const looks = earlierLooks.get(run) ?? { replans: 0, stamps: new Map() };
  earlierLooks.set(run, looks);
  const gitWins = request.revert || request.stack.settings.onDrift === "revert";
  const written = planned.plan.resource_changes?.filter((one) => ["update", "replace"].includes(actionOf(one) ?? ""));
  if (gitWins || !written?.length || looks.replans === MOST_REPLANS) return false;

  const clusters = clustersOf(run, planned.plan);
  const movedIn = async (resource: ResourceChange): Promise<ObjectStamp[]> => {
    const { address, type, mode, change } = resource;
    const moved: ObjectStamp[] = [];
    for (const stamp of planned.compared?.get(address) ?? []) {
      const live = await (await clusters.of(resource)).client.get(stamp, { metadataOnly: true, signal });
      if (hasMoved(stamp, live?.metadata)) moved.push(stamp);
    }
    const identity = identityOf(type, change.before);
    // A patch is applied on the server, which refuses to take a field from whoever has just changed it.
    if (!identity || identity.form === "patch" || identity.force || type === "kubectl_manifest") return moved;
    const { client } = await clusters.of(resource);
    const live = await client.get(identity.object, { metadataOnly: identity.form === "typed", signal });
    const [earlier, stamp] = [looks.stamps.get(address), stampOf(identity.object, live?.metadata, client.now())];
    looks.stamps.set(address, stamp);
    const saw = planSaw({ address, type, mode, values: change.before, exists: true }, identity, live);
    return saw || (earlier && !hasMoved(earlier, live?.metadata)) ? [] : [stamp];
  };
  const moved: ObjectStamp[] = [];
  for (const resource of written) moved.push(...((await movedIn(resource).catch(unlessBug)) ?? []));
  if (moved.length === 0) return false;
  looks.replans++;
  log.write(`planning again, since ${some(moved.map(describeObject))} may have changed after the plan`);
  return true;
}
