/** The `protected` guard: nothing is deleted or replaced unasked, unless it is known to keep no data. It is pure. */

import { some } from "../base/words.ts";
import { isDeletedPolicy } from "../drift/live/vault-secrets.ts";
import { actionOf, type Plan, type ResourceChange } from "../engine/formats/plan.ts";
import { describeObject, type Kind, type ObjectRef } from "../kube/objects.ts";
import type { Objection } from "../ledger/records.ts";
import { valueAt } from "../provider/values.ts";
import { isCustom, riskOfKind, riskOfType } from "./disposable.ts";
import { lossInUpdate } from "./lossy-updates.ts";
import { kindOfResource, type Lists, listingOfObject, listingOfResource } from "./protect-lists.ts";

const OBJECTS_NAMED = 5;
const LISTED = "guard.protect lists it";

/** A live object that would be deleted. */
export interface Doomed {
  object: ObjectRef;
  finalizers: string[];
  /** What the garbage collector would delete after it. Looked up for a custom resource, and for all below one. */
  owns: Doomed[];
  /** Why `owns` is not known. */
  unlisted?: string;
}

/** What goes with a Helm release or a custom resource. For the latter, `goes` is that one object. */
export type Collateral =
  /** With `unrendered`, which says why an upgrade could not be rendered, `goes` is all that it might drop. */
  | {
      goes: Doomed[];
      unrendered?: string;
      /** What an upgrade drops by changing an object that stays. */
      losses?: string[];
    }
  | { unreadable: string };

/** By `collateralKey`. */
export type CollateralByResource = Record<string, Collateral>;

interface Risk {
  text: string;
  /** It is protected only because `guard.protect` says so. */
  listed?: boolean;
  /** It is about an object that would go with the resource. */
  within?: boolean;
}

export function collateralKey({ address, deposed }: ResourceChange): string {
  return deposed ? `${address} ${deposed}` : address;
}

/** Whether the decision on a change depends on what is in the cluster. */
export function needsCollateral(resource: ResourceChange, lists: Lists): boolean {
  if (!mayDelete(resource) || !mayOwnObjects(resource)) return false;
  const listing = listingOfResource(resource, lists);
  if (listing === "protect") return isUpgrade(resource);
  return listing === undefined || lists.protect.length > 0;
}

/** Whether an object of this kind can go, whatever the cluster says of it. */
export function isHarmless(kind: Kind, lists: Lists): boolean {
  const listing = listingOfObject(kind, lists);
  if (listing === "protect") return false;
  if (isCustom(kind)) return listing === "disposable" && lists.protect.length === 0;
  return listing === "disposable" || riskOfKind(kind) === undefined;
}

/** With `upgrade_install`, a create upgrades whatever release has that name. */
export function isUpgrade(resource: ResourceChange): boolean {
  const action = resource.type === "helm_release" && actionOf(resource);
  return action === "update" || (action === "create" && valueAt(resource.change.after, ["upgrade_install"]) === true);
}

export function judgeProtected(plan: Plan, lists: Lists, collateral: CollateralByResource): Objection[] {
  return (plan.resource_changes ?? []).filter(mayDelete).flatMap((resource): Objection[] => {
    const found = collateral[collateralKey(resource)];
    const risks = risksOf(resource, lists, found);
    if (risks.length === 0) return [];
    const lead = found && risks.some(({ within }) => within) ? `${leadOf(resource, found)} ` : "";
    const why = some([...new Set(risks.map(({ text }) => text))], OBJECTS_NAMED);
    const setting = risks.every(({ listed }) => listed) ? "" : "; see guard.disposable";
    return [{ guard: "protected", reason: `${describeChange(resource)} ${lead}${why}${setting}` }];
  });
}

export function judgeLossyUpdates({ resource_changes = [] }: Plan, lists: Lists): Objection[] {
  return resource_changes.flatMap((resource): Objection[] => {
    const loss = lossInUpdate(resource, resource_changes);
    if (!loss || listingOfResource(resource, lists) === "disposable") return [];
    return [
      {
        guard: "protected",
        reason: `the plan ${actionOf(resource)}s ${resource.address} (protected): it drops ${loss}; see guard.disposable`,
      },
    ];
  });
}

function mayDelete(resource: ResourceChange): boolean {
  const action = actionOf(resource);
  return ((action === "delete" || action === "replace") && !isDeletedPolicy(resource)) || isUpgrade(resource);
}

/** A custom resource or a Helm release. */
function mayOwnObjects(resource: ResourceChange): boolean {
  const kind = kindOfResource(resource);
  return kind ? isCustom(kind) : resource.type === "helm_release";
}

function risksOf(resource: ResourceChange, lists: Lists, collateral: Collateral | undefined): Risk[] {
  // Nothing says that there is a release to upgrade, and the cluster itself may be yet to come.
  if (actionOf(resource) === "create" && collateral && "unreadable" in collateral) return [];
  const listing = listingOfResource(resource, lists);
  if (listing === "protect" && !isUpgrade(resource)) return [{ text: LISTED, listed: true }];
  const risks = mayOwnObjects(resource) ? risksWithin(collateral, lists) : ownRisks(resource);
  return listing === "disposable" ? risks.filter(({ listed }) => listed) : risks;
}

function ownRisks(resource: ResourceChange): Risk[] {
  const kind = kindOfResource(resource);
  const text = kind ? riskOfKind(kind) : riskOfType(resource.type);
  return text ? [{ text }] : [];
}

function risksWithin(collateral: Collateral | undefined, lists: Lists): Risk[] {
  if (!collateral || "unreadable" in collateral)
    return [{ text: `what goes with it cannot be read (${collateral?.unreadable ?? "it was not looked up"})` }];
  const { goes, losses = [] } = collateral;
  const risks = [...goes.flatMap((doomed) => risksOfObject(doomed, lists)), ...losses.map((text) => ({ text }))];
  return risks.map((risk) => ({ ...risk, within: true }));
}

function risksOfObject(doomed: Doomed, lists: Lists): Risk[] {
  const name = describeObject(doomed.object);
  const listing = listingOfObject(doomed.object, lists);
  if (listing === "protect") return [{ text: `${name} (${LISTED})`, listed: true }];
  const own = isCustom(doomed.object) ? riskOfCustom(doomed) : riskOfKind(doomed.object);
  const below = doomed.owns.flatMap((owned) => risksOfObject(owned, lists));
  if (listing === "disposable") return below.filter(({ listed }) => listed);
  return own ? [{ text: `${name} (${own})` }, ...below] : below;
}

/** A finalizer is an operator's notice that it will delete something, often outside the cluster. */
function riskOfCustom({ finalizers, unlisted }: Doomed): string | undefined {
  if (finalizers.length > 0) return `its finalizer ${some(finalizers)} may delete data`;
  return unlisted === undefined ? undefined : `what it owns cannot be listed: ${unlisted}`;
}

function leadOf(resource: ResourceChange, collateral: Collateral): string {
  if ("unrendered" in collateral) return `the new chart cannot be rendered (${collateral.unrendered}), so it may drop`;
  return isUpgrade(resource) ? "it drops" : "with it goes";
}

function describeChange(resource: ResourceChange): string {
  const { address, change, action_reason } = resource;
  if (isUpgrade(resource)) return `the plan upgrades ${address} (protected):`;
  if (actionOf(resource) === "delete") return `the plan deletes ${address} (protected):`;
  const changed = (change.replace_paths ?? []).flatMap((path) => path.findLast((key) => typeof key === "string") ?? []);
  const why = changed.length > 0 ? ` ${some([...new Set(changed)])} changed;` : "";
  return `the plan replaces ${address} (protected):${action_reason === "replace_because_tainted" ? " it is tainted;" : why}`;
}
