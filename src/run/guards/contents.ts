/** What goes with a namespace, or the definition of a custom resource, that a plan deletes. The plan shows none of it. */

import { UserError, unlessBug } from "../../base/errors.ts";
import { shorten, some } from "../../base/words.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { definedBy, deletedWith, isContainer, isDefinition, isNamespace } from "../../guard/containers.ts";
import { destroyedBy } from "../../guard/destruction.ts";
import type { Touch } from "../../guard/touches.ts";
import { type Listed, listEverything } from "../../kube/list-everything.ts";
import { describeObject, groupOf, type Kind, type ObjectRef } from "../../kube/objects.ts";
import type { Contents } from "../../ledger/destroy-records.ts";
import type { Managed } from "../../ledger/inventory.ts";
import type { PlannedChange } from "../../ledger/plan-records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import type { Locator } from "../../provider/locator.ts";
import { managedOf } from "../../provider/managed.ts";
import { textAt } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import { clustersOf } from "../plan-site.ts";
import { shownAddress } from "../plan-summary.ts";
import type { Planned } from "../steps/plan.ts";

const MOST_NAMED = 100;
/** The cluster makes these by itself. */
const BOOKKEEPING_KINDS = ["Event", "Endpoints", "Lease"];
const IN_EVERY_NAMESPACE = ["ServiceAccount default", "ConfigMap kube-root-ca.crt"];
/** These hold data, so they are named first, and even if something owns them. */
const WITH_DATA = ["PersistentVolumeClaim", "StatefulSet", "Secret"];

/** Gives the plan back with the contents of each such object in its summary. */
export async function withContents(run: Run, planned: Planned): Promise<Planned> {
  const { plan, summary } = planned;
  const destroyed = destroyedBy(plan);
  const containers = destroyed.filter((resource) => isContainer(objectOf(resource)));
  if (containers.length === 0) return planned;
  const { log } = run;
  const inPlan = new Set(destroyed.flatMap((resource) => objectOf(resource) ?? []).map(describeObject));
  const clusters = clustersOf(run, plan);
  const found = new Map<string, Contents>();
  const dataWithin: string[] = [];
  for (const resource of containers) {
    const { names, unlisted, data } = await contentsOf(resource, clusters, inPlan);
    dataWithin.push(...data.map((one) => `${resource.address} ${one}`));
    const name = summary.changes.find(({ address }) => address === shownAddress(resource, log.secrets))?.name;
    // The objects of a namespace whose name is sensitive would spell it out.
    const isNamed = name === describeObject(objectOf(resource) as ObjectRef);
    found.set(shownAddress(resource, log.secrets), {
      names: names.slice(0, MOST_NAMED).map((one) => log.secrets.mask(one)),
      ...(names.length > MOST_NAMED && { omitted: names.length - MOST_NAMED }),
      ...(unlisted && { unlisted: isNamed ? shorten(log.secrets.mask(unlisted), 300) : "it cannot be listed" }),
    });
  }
  const filled = (change: PlannedChange): PlannedChange =>
    change.name && found.has(change.address) ? { ...change, contents: found.get(change.address) } : change;
  const asked = summary.asked && { asked: summary.asked.map(filled) };
  return { ...planned, dataWithin, summary: { ...summary, changes: summary.changes.map(filled), ...asked } };
}

/** The objects of other stacks that go with the namespaces and definitions that `touches` delete or replace. */
export async function touchesWithin(run: Run, touches: Touch[], locator: Locator): Promise<Touch[]> {
  const { request, ledger, signal } = run;
  const containers = touches
    .filter(({ verb, managed }) => (verb === "delete" || verb === "replace") && isContainer(managed.object))
    .map(({ managed }) => managed);
  if (containers.length === 0) return [];
  const others = [...(await ledger.inventory.all())].flatMap(([path, { items }]) =>
    path === request.stack.path ? [] : items,
  );
  const kindDefinedBy = async (managed: Managed): Promise<string | undefined> => {
    if (!managed.object || !isDefinition(managed.object)) return undefined;
    const located = await locator.clusterOf(managed);
    return textAt(await located?.client.get(managed.object, { signal }).catch(unlessBug), "spec", "names", "kind");
  };
  const within: Touch[] = [];
  for (const container of containers) within.push(...deletedWith(container, others, await kindDefinedBy(container)));
  return within;
}

/** Leaves out what the plan names already, and what is only a part of another object, as a pod of its Deployment. */
async function contentsOf(
  resource: ResourceChange,
  clusters: Clusters,
  inPlan: Set<string>,
): Promise<Contents & { data: string[] }> {
  const container = objectOf(resource) as ObjectRef;
  const namespace = isNamespace(container) ? container.name : undefined;
  const { plural, group } = definedBy(container);
  const isWithin = (kind: Kind): boolean =>
    namespace ? !BOOKKEEPING_KINDS.includes(kind.kind) : kind.plural === plural && groupOf(kind) === group;
  const isWorthNaming = ({ apiVersion, kind, metadata: { name, ownerReferences, ...where } }: Listed): boolean =>
    (!namespace || !ownerReferences?.length || WITH_DATA.includes(kind)) &&
    !IN_EVERY_NAMESPACE.includes(`${kind} ${name}`) &&
    !inPlan.has(describeObject({ apiVersion, kind, namespace: where.namespace, name }));
  const holdsData = ({ kind, metadata }: Listed): boolean =>
    namespace ? WITH_DATA.includes(kind) : !metadata.ownerReferences?.length;
  try {
    const { objects, notListed } = await listEverything((await clusters.of(resource)).client, {
      namespace,
      kind: isWithin,
      object: isWorthNaming,
    });
    const rank = ({ kind }: Listed): number => [...WITH_DATA, kind].indexOf(kind);
    const nameOf = ({ apiVersion, kind, metadata }: Listed): string =>
      describeObject({ apiVersion, kind, name: metadata.name, namespace: namespace ? undefined : metadata.namespace });
    return {
      names: objects.sort((a, b) => rank(a) - rank(b) || nameOf(a).localeCompare(nameOf(b), "en")).map(nameOf),
      data: objects.filter(holdsData).map(nameOf),
      unlisted: notListed.length > 0 ? `${some(notListed.map(({ kind }) => kind))} cannot be listed` : undefined,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { names: [], data: [], unlisted: error.message };
  }
}

function objectOf({ address, type, change }: ResourceChange): ObjectRef | undefined {
  const managed = managedOf(address, type, change.before);
  return managed?.patch ? undefined : managed?.object;
}
