import { digest } from "../base/digest.ts";
import { count, some } from "../base/words.ts";
import { actionOf, type Plan, type ResourceChange } from "../engine/formats/plan.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import type { Objection } from "../ledger/records.ts";
import { type CollateralByResource, judgeLossyUpdates, judgeProtected } from "./protection.ts";

/** The resources that a plan deletes or replaces. */
export function destroyedBy(plan: Plan): ResourceChange[] {
  return (plan.resource_changes ?? []).filter((resource) => {
    const action = actionOf(resource);
    return action === "delete" || action === "replace";
  });
}

/** Hashes of the addresses that a plan destroys, with those of the `earlier` rounds. What is tried twice counts once. */
export function destroyedIn(plan: Plan, earlier: string[] = []): string[] {
  const own = destroyedBy(plan).map(({ address, deposed }) => digest([address, deposed]).slice(0, 8));
  return own.length > 0 ? [...new Set([...earlier, ...own])] : [];
}

/** What is wrong with a plan by what it destroys. */
export function judgeDestruction(
  plan: Plan,
  { maxDestroy, ...lists }: Pick<Settings["guard"], "protect" | "disposable" | "maxDestroy">,
  collateral: CollateralByResource = {},
  earlier: string[] = [],
): Objection[] {
  const destroyed = destroyedBy(plan);
  const objections = [...judgeProtected(plan, lists, collateral), ...judgeLossyUpdates(plan, lists)];
  const addresses = some(destroyed.map(({ address }) => address));
  const total = destroyedIn(plan, earlier).length;
  if (total > maxDestroy) {
    const before = total > destroyed.length ? ` after ${total - destroyed.length} in earlier rounds` : "";
    const reason = `the plan destroys ${count(destroyed.length, "resource")}${before}, and maxDestroy is ${maxDestroy}: ${addresses}`;
    objections.push({ guard: "max-destroy", reason });
  }
  const remains = (plan.resource_changes ?? []).some(
    (resource) => resource.mode === "managed" && actionOf(resource) !== "delete",
  );
  if (destroyed.length > 0 && !remains && !plan.leftOut?.length) {
    objections.push({ guard: "empties", reason: `the plan empties the stack: it deletes ${addresses}` });
  }
  return objections;
}
