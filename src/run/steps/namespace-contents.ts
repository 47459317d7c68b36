/** What goes with a namespace that a plan deletes. The plan itself shows none of it. */
import { UserError } from "../../base/errors.ts";
import { shorten, some } from "../../base/words.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { destroyedBy } from "../../guard/destruction.ts";
import { inSamePlace, type Touch } from "../../guard/touches.ts";
import { type Listed, listEverything } from "../../kube/list-everything.ts";
import { describeObject, type ObjectRef } from "../../kube/objects.ts";
import type { Contents } from "../../ledger/destroy-records.ts";
import type { Managed } from "../../ledger/inventory.ts";
import type { PlannedChange } from "../../ledger/records.ts";
import { Clusters } from "../../provider/clusters.ts";
import { managedOf } from "../../provider/managed.ts";
import type { Run } from "../context.ts";
import { shownAddress } from "../plan-summary.ts";
import type { Planned } from "./plan.ts";

const MOST_NAMED = 100;
/** The cluster makes these by itself. */
const BOOKKEEPING_KINDS = ["Event", "Endpoints", "Lease"];
const IN_EVERY_NAMESPACE = ["ServiceAccount default", "ConfigMap kube-root-ca.crt"];
/** These hold data, so they are named first, and even if something owns them. */
const WITH_DATA = ["PersistentVolumeClaim", "StatefulSet", "Secret"];

/** Gives the plan back with the contents of each such namespace in its summary. */
export async function withNamespaceContents(run: Run, planned: Planned): Promise<Planned> {
  const { plan, summary } = planned;
  const destroyed = destroyedBy(plan);
  const namespaces = destroyed.filter((resource) => isNamespace(objectOf(resource)));
  if (namespaces.length === 0) return planned;
  const { directory, env, signal, log } = run;
  const inPlan = new Set(destroyed.flatMap((resource) => objectOf(resource) ?? []).map(describeObject));
  const clusters = new Clusters(plan, { directory, env, signal });
  const found = new Map<string, Contents>();
  try {
    for (const resource of namespaces) {
      const { names, unlisted } = await contentsOf(resource, clusters, inPlan);
      const name = summary.changes.find(({ address }) => address === shownAddress(resource, log.secrets))?.name;
      // The objects of a namespace whose name is sensitive would spell it out.
      const isNamed = name === describeObject(objectOf(resource) as ObjectRef);
      found.set(shownAddress(resource, log.secrets), {
        names: names.slice(0, MOST_NAMED).map((one) => log.secrets.mask(one)),
        ...(names.length > MOST_NAMED && { omitted: names.length - MOST_NAMED }),
        ...(unlisted && { unlisted: isNamed ? shorten(log.secrets.mask(unlisted), 300) : "it cannot be listed" }),
      });
    }
  } finally {
    clusters.close();
  }
  const filled = (change: PlannedChange): PlannedChange =>
    change.name && found.has(change.address) ? { ...change, contents: found.get(change.address) } : change;
  const asked = summary.asked && { asked: summary.asked.map(filled) };
  return { ...planned, summary: { ...summary, changes: summary.changes.map(filled), ...asked } };
}

/** The objects that other stacks have in the namespaces that `touches` delete, as deleted by those same addresses. */
export async function touchesWithin({ request, ledger }: Run, touches: Touch[]): Promise<Touch[]> {
  const namespaces = touches.filter(({ verb, managed }) => verb === "delete" && isNamespace(managed.object));
  if (namespaces.length === 0) return [];
  const others = [...(await ledger.inventory.all())].flatMap(([path, { items }]) =>
    path === request.stack.path ? [] : items,
  );
  return namespaces.flatMap(({ managed: namespace }) =>
    others
      .filter((item) => !item.patch && namespaceOf(item) === namespace.object?.name)
      .filter((item) => inSamePlace(item, namespace) === true)
      .map((item): Touch => ({ verb: "delete", managed: { ...item, address: namespace.address } })),
  );
}

/** Leaves out what the plan names already, and what is only a part of another object, as a pod of its Deployment. */
async function contentsOf(resource: ResourceChange, clusters: Clusters, inPlan: Set<string>): Promise<Contents> {
  const namespace = objectOf(resource)?.name;
  const isWorthNaming = ({ apiVersion, kind, metadata: { name, ownerReferences } }: Listed): boolean =>
    (!ownerReferences?.length || WITH_DATA.includes(kind)) &&
    !IN_EVERY_NAMESPACE.includes(`${kind} ${name}`) &&
    !inPlan.has(describeObject({ apiVersion, kind, namespace, name }));
  try {
    const { objects, notListed } = await listEverything((await clusters.of(resource)).client, {
      namespace,
      kind: ({ kind }) => !BOOKKEEPING_KINDS.includes(kind),
      object: isWorthNaming,
    });
    const rank = ({ kind }: Listed): number => [...WITH_DATA, kind].indexOf(kind);
    const nameOf = ({ kind, metadata }: Listed): string => `${kind} ${metadata.name}`;
    return {
      names: objects.sort((a, b) => rank(a) - rank(b) || nameOf(a).localeCompare(nameOf(b), "en")).map(nameOf),
      unlisted: notListed.length > 0 ? `${some(notListed.map(({ kind }) => kind))} cannot be listed` : undefined,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { names: [], unlisted: error.message };
  }
}

function objectOf({ address, type, change }: ResourceChange): ObjectRef | undefined {
  const managed = managedOf(address, type, change.before);
  return managed?.patch ? undefined : managed?.object;
}

function isNamespace(object: ObjectRef | undefined): boolean {
  return object?.kind === "Namespace" && object.apiVersion === "v1";
}

/** A release's id is `NAMESPACE/NAME`. */
function namespaceOf({ type, object, id }: Managed): string | undefined {
  return object ? object.namespace : type === "helm_release" ? id?.split("/")[0] : undefined;
}
