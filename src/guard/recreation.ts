/** Objects to a plan that would delete a live object only to make it again. All of it is pure. */

import { groupBy } from "../base/group-by.ts";
import { isObject } from "../base/json.ts";
import { shellCommand } from "../base/words.ts";
import type { Plan, ResourceChange } from "../engine/formats/plan.ts";
import type { HoldFix } from "../ledger/hold-fixes.ts";
import { keyOf } from "../ledger/inventory.ts";
import type { Objection } from "../ledger/records.ts";
import { describeManaged, importIdFor, managedOf } from "../provider/managed.ts";
import { sameAmount } from "../provider/quantities.ts";
import { valueAt } from "../provider/values.ts";
import type { Fixable } from "./ownership.ts";
import { inSamePlace, isOfChart, keepFromHelm, type Touch } from "./touches.ts";

/** One address deletes what another creates or has: a rename, a change of type, or an `import` with no `removed`. */
export function judgeRecreation(stack: string, touches: Touch[]): Fixable[] {
  const kept = touches.filter(({ verb }) => verb !== "delete");
  const staying = groupBy(kept, ({ managed }) => keyOf(managed));
  return touches.flatMap(({ verb, managed }): Fixable[] => {
    const isTwin = (other: Touch): boolean =>
      other.managed.address !== managed.address && inSamePlace(managed, other.managed) !== false;
    const twin = verb === "delete" ? staying.get(keyOf(managed))?.find(isTwin) : undefined;
    if (!twin) return [];
    const how = twin.verb === "create" ? "creates it again as" : "also has it as";
    const reason = `the plan deletes ${describeManaged(managed)} as ${managed.address}, and ${how} ${twin.managed.address}`;
    const cure = isOfChart(managed) ? { commands: keepFromHelm(managed) } : { fixes: fixesFor(stack, managed, twin) };
    return [{ guard: "recreate", reason, ...cure }];
  });
}

function fixesFor(stack: string, { address: from, type }: Touch["managed"], twin: Touch): HoldFix[] | undefined {
  const { address: to, type: newType } = twin.managed;
  const letGo: HoldFix = { stack, block: "removed", from };
  if (twin.verb !== "create") return [letGo];
  if (type === newType) return [{ stack, block: "moved", from, to }];
  // The Kubernetes provider refuses `moved` between two types.
  const id = importIdFor(newType, twin.managed);
  return id === undefined ? undefined : [letGo, { stack, block: "import", to, id }];
}

/** A create that fails after the object exists taints it. A Job or a Pod runs again only by being replaced. */
export function judgeTaint(stack: string, { resource_changes = [] }: Plan): Objection[] {
  return resource_changes.flatMap((resource): Objection[] => {
    const { address, type, action_reason, change } = resource;
    const managed = action_reason === "replace_because_tainted" && managedOf(address, type, change.before);
    if (!managed || managed.patch || ["Job", "Pod"].includes(managed.object?.kind ?? "")) return [];
    const reason = `the plan replaces the live ${describeManaged(managed)} only because ${address} is tainted`;
    const untaint = shellCommand("holdfast", "exec", stack, "--", "untaint", address);
    return [{ guard: "tainted", reason: [reason, ...spellings(resource)].join("\n"), commands: [untaint] }];
  });
}

/** The usual cause: the provider fails a manifest with an amount that the server spells differently. */
function spellings({ type, change: { before, after } }: ResourceChange): string[] {
  const compare = (written: unknown, live: unknown, path: string): string[] => {
    if (isObject(written) || Array.isArray(written)) {
      return Object.entries(written).flatMap(([key, value]) => compare(value, valueAt(live, [key]), `${path}.${key}`));
    }
    const differs = String(written) !== String(live) && sameAmount(written, live);
    return differs
      ? [`write ${JSON.stringify(live)} for ${JSON.stringify(written)} at ${path}, as the server does`]
      : [];
  };
  return type === "kubernetes_manifest"
    ? compare(valueAt(after, ["manifest"]), valueAt(before, ["object"]), "manifest")
    : [];
}
