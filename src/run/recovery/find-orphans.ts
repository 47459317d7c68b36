/** Looks in the cluster for what interrupted applies meant to create, and decides what is provably theirs. */

import { UserError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { shellCommand, some } from "../../base/words.ts";
import { type Plan, priorResources, type ResourceChange } from "../../engine/formats/plan.ts";
import { importCommand, uninstall } from "../../guard/release.ts";
import { inSamePlace } from "../../guard/touches.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus, KubeError } from "../../kube/errors.ts";
import { describeObject, type ObjectMeta, type ObjectRef } from "../../kube/objects.ts";
import { keyOf, type Managed, type Owner } from "../../ledger/inventory.ts";
import type { Creation, JournalEntry, Objection } from "../../ledger/records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { type ReleaseName, readRelease, releaseNameOf } from "../../provider/helm-release.ts";
import { identityOf, importIdOf, kubectlManagerOf, TYPED_MANAGER } from "../../provider/identity.ts";
import { isProvidersEntry } from "../../provider/kubectl-apply.ts";
import { kubectlObjectOf, orInDefault, sentManifest } from "../../provider/kubectl-manifest.ts";
import type { Locator } from "../../provider/locator.ts";
import { kindOfType } from "../../provider/resource-types.ts";
import { alike, textAt, withValue } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import { clustersOf, locatorOf } from "../plan-site.ts";
import { CLOCK_SKEW_MS } from "./own-revision.ts";

/** An orphan that is provably a dead run's. */
export interface Adoptable {
  address: string;
  /** For the engine's `import`. */
  id: string;
}

const SERVERS_OWN = [["status"], ...["managedFields", "resourceVersion", "generation"].map((key) => ["metadata", key])];

type Verdict = Adoptable | Objection | undefined;

interface Suspect extends Creation {
  stack: string;
  /** When the first apply that meant to create it began, cut to the second as a `creationTimestamp` is. */
  since: number;
  /** A time by which the last such apply had ended. */
  until: number;
  /** Another stack that has this object. */
  ownerOf(managed: Managed): Promise<string | undefined>;
  /** What the plan now does with it. Absent if it has left the configuration. */
  planned: ResourceChange | undefined;
  signal: AbortSignal;
}

export async function findOrphans(
  run: Run,
  interrupted: JournalEntry[],
  plan: Plan,
): Promise<(Adoptable | Objection)[]> {
  const clusters = clustersOf(run, plan);
  const locator = locatorOf(run, plan);
  const verdicts: Verdict[] = [];
  for (const suspect of suspectsOf(run, interrupted, plan, locator))
    verdicts.push(await examine(suspect, clusters, plan));
  return verdicts.filter((verdict) => verdict !== undefined);
}

function suspectsOf(
  { request, ledger, signal }: Run,
  interrupted: JournalEntry[],
  plan: Plan,
  locator: Locator,
): Suspect[] {
  const changes = new Map((plan.resource_changes ?? []).map((resource) => [resource.address, resource]));
  const suspects = new Map<string, Suspect>();
  const ownerOf = async (managed: Managed): Promise<string | undefined> => {
    const located = await locator.locate(managed);
    const owners = (await ledger.inventory.ownersOf([managed])).get(keyOf(managed)) ?? [];
    const isRival = ({ stack, managed: theirs }: Owner): boolean =>
      stack !== request.stack.path && !theirs.patch && inSamePlace(located, theirs) === true;
    return owners.find(isRival)?.stack;
  };
  const until = Date.parse(interrupted.at(-1)?.endedBy ?? "") + CLOCK_SKEW_MS || Number.POSITIVE_INFINITY;
  for (const { startedAt, step, creates = [] } of interrupted) {
    const since = Math.floor(Date.parse(step?.startedAt ?? startedAt) / 1000) * 1000;
    for (const creation of creates) {
      const planned = changes.get(creation.address);
      // A plan of the whole stack will follow, and tell what is to become of it.
      if (plan.leftOut && !planned) continue;
      const recorded = planned !== undefined && planned.change.actions[0] !== "create";
      const key = JSON.stringify([creation.address, creation.object]);
      if (!recorded && !suspects.has(key))
        suspects.set(key, { ...creation, stack: request.stack.path, since, until, ownerOf, planned, signal });
    }
  }
  return [...suspects.values()];
}

async function examine(suspect: Suspect, clusters: Clusters, plan: Plan): Promise<Verdict> {
  const { address, type } = suspect;
  if (type !== "helm_release" && type !== "kubectl_manifest" && !type.startsWith("kubernetes_"))
    return unverifiable(suspect, "Holdfast cannot look for it");
  try {
    const { client } = await clusters.of({ address, type, mode: "managed" });
    if (type === "kubectl_manifest") return await examineApplied(suspect, client);
    return await (type === "helm_release"
      ? examineRelease(suspect, client, plan)
      : examineObject(suspect, client, plan));
  } catch (error) {
    // A cluster that does not answer fails the run, and the next one looks again.
    if (!(error instanceof UserError) || (error instanceof KubeError && error.status !== 403)) throw error;
    return unverifiable(suspect, error.message);
  }
}

function unverifiable({ stack, address, planned }: Suspect, why: string): Objection {
  const advice = planned ? "If it exists, import it by its id" : "If it exists, delete it";
  const reason = `an interrupted run may have created ${address} without recording it, and ${why}. ${advice}; otherwise approve`;
  return { guard: "orphan", reason, commands: planned && [importCommand(stack, address, "ID")] };
}

async function examineObject(suspect: Suspect, client: KubeClient, plan: Plan): Promise<Verdict> {
  const { stack, address, type, planned, signal } = suspect;
  const identity = identityOf(type, planned?.change.after);
  const object = suspect.object ?? identity?.object;
  if (!object) return examineUnnamed(suspect, client, plan);
  const live = await client.get(object, { metadataOnly: true, signal });
  if (!live || live.metadata.deletionTimestamp) return undefined;

  // The ownership guard has the word on what another stack manages, however it looks.
  if (await suspect.ownerOf({ address, type, object, uid: live.metadata.uid })) return undefined;
  const name = describeObject(object);
  const id = identity && describeObject(identity.object) === name ? importIdOf(identity) : undefined;
  const ours = createdBy(live.metadata, identity ? [identity.manager] : [TYPED_MANAGER, "Terraform"], suspect);
  if (id === undefined) {
    const reason = `an interrupted run created ${name} for ${address}, which cannot take it over now`;
    return ours ? { guard: "orphan", reason, commands: [deleteCommand(object)] } : undefined;
  }
  if (ours) return { address, id };
  const reason = `${name} exists, but the interrupted run did not create it: it is from another time, or another field manager's`;
  return { guard: "orphan", reason, commands: [importCommand(stack, address, id)] };
}

/**
 * A `kubectl_manifest` is created by an apply, which takes over whatever has its name. So the run's own object needs no
 * import, which would also put a Secret's data into the next plan's text.
 */
async function examineApplied(suspect: Suspect, client: KubeClient): Promise<Objection | undefined> {
  const { address, type, planned, signal } = suspect;
  const values = planned?.change.after;
  const wanted = kubectlObjectOf(values);
  const named = suspect.object ?? wanted;
  if (!named) return unverifiable(suspect, "its name is not known");
  const live = await client.get(orInDefault(named), { metadataOnly: true, signal }).catch((error: unknown) => {
    // The run may have died before it made the kind's CRD.
    if (!hasStatus(error, 404)) throw error;
  });
  if (!live || live.metadata.deletionTimestamp) return undefined;

  const { metadata } = live;
  const object = { ...named, namespace: metadata.namespace };
  if (await suspect.ownerOf({ address, type, object, uid: metadata.uid })) return undefined;
  const name = describeObject(object);
  if (!planned || (wanted && describeObject(wanted) !== describeObject(named))) {
    const reason = `an interrupted run created ${name} for ${address}, which cannot take it over now`;
    const ours = createdBy(metadata, [TYPED_MANAGER, "kubectl"], suspect);
    return ours ? { guard: "orphan", reason, commands: [deleteCommand(object)] } : undefined;
  }
  const writers = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  const written = writers.some(
    (entry) =>
      isProvidersEntry(values, entry) && createdDuring({ ...metadata, creationTimestamp: entry.time }, suspect),
  );
  const bare = writers.length === 0 && createdDuring(metadata, suspect) && !setsFields(sentManifest(values));
  // A person's `kubectl apply --server-side` has the provider's manager, so then only the content tells.
  const mayBeByHand = written && kubectlManagerOf(values) === "kubectl";
  if (bare || (written && !mayBeByHand)) return undefined;
  if (mayBeByHand) {
    if (await isAsApplied(client, object, values, signal)) return undefined;
    const reason = `${name} was applied during the interrupted run, with other content than git has. Approve to apply ${address} over it`;
    return { guard: "orphan", reason };
  }
  const reason = `${name} exists, but the interrupted run did not write it. Approve to apply ${address} over it`;
  return { guard: "orphan", reason };
}

/** Whether a server-side apply of the resource would leave the object as it is. */
async function isAsApplied(
  client: KubeClient,
  object: ObjectRef,
  values: unknown,
  signal: AbortSignal,
): Promise<boolean> {
  const manifest = sentManifest(values);
  if (!manifest) return false;
  const options = { dryRun: true, force: true, fieldManager: "kubectl", signal };
  const [live, applied] = await Promise.all([
    client.get(object, { signal }),
    client.patch(object, "apply", manifest, options).catch((error: unknown) => {
      if (!hasStatus(error, 400, 422)) throw error;
    }),
  ]);
  const content = (whole: unknown): unknown =>
    SERVERS_OWN.reduce((rest, path) => withValue(rest, path, undefined), whole);
  return applied !== undefined && alike(content(live), content(applied));
}

/** An object whose name only the apply knew (`generate_name`, a random suffix) can be searched for, but not proved ours. */
async function examineUnnamed(suspect: Suspect, client: KubeClient, plan: Plan): Promise<Verdict> {
  const { stack, address, type, planned, signal } = suspect;
  const values = planned?.change.after;
  const kind = kindOfType(type, {});
  if (!kind || !planned) return unverifiable(suspect, "its name is not known");
  const known = (attribute: string): string | undefined => textAt(values, "metadata", 0, attribute);
  // Its namespace has yet to be created, or to be adopted, after which the next plan knows it.
  if (kind.namespaced && known("namespace") === undefined) return undefined;
  const { items } = await client.list(kind, { namespace: known("namespace"), metadataOnly: true, signal });
  const recorded = new Set(priorResources(plan).map((resource) => textAt(resource.values, "metadata", 0, "uid")));
  const strays = items
    .map(({ metadata }) => metadata)
    .filter((metadata) => createdBy(metadata, [TYPED_MANAGER], suspect) && !recorded.has(metadata.uid))
    .filter(({ name }) => name.startsWith(known("name") ?? known("generate_name") ?? ""))
    .map(({ name, namespace }) => ({ ...kind, name, namespace }));
  if (strays.length === 0) return undefined;
  // A candidate may be another stack's, so the advice is never to delete it.
  const reason = `an interrupted run may have created ${address} as ${some(strays.map(describeObject))}. If so, import that; otherwise approve`;
  const ids = strays.slice(0, 3).map(({ namespace, name }) => (namespace ? `${namespace}/${name}` : name));
  return { guard: "orphan", reason, commands: ids.map((id) => importCommand(stack, address, id)) };
}

function createdBy(metadata: ObjectMeta, managers: string[], suspect: Suspect): boolean {
  const { planned, errored } = suspect;
  if (errored || !createdDuring(metadata, suspect)) return false;
  const writers = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  if (writers.length > 0) return writers.some(({ manager }) => managers.includes(manager ?? ""));
  // An object that was created with nothing but a name has no field for anyone to own.
  const values = planned?.change.after;
  return !setsFields(isObject(values) ? (values.manifest ?? values) : values);
}

function createdDuring({ creationTimestamp = "" }: ObjectMeta, { since, until }: Suspect): boolean {
  return Date.parse(creationTimestamp) >= since && Date.parse(creationTimestamp) <= until;
}

const NAMING = new Set(["apiVersion", "kind", "name", "generate_name", "namespace", "timeouts"]);

function setsFields(values: unknown): boolean {
  if (typeof values !== "object" || values === null) return Boolean(values);
  return Object.entries(values).some(([key, value]) => !NAMING.has(key) && setsFields(value));
}

async function examineRelease(suspect: Suspect, client: KubeClient, plan: Plan): Promise<Verdict> {
  const { stack, address, type, planned, signal } = suspect;
  const wanted = releaseNameOf(type, planned?.change.after);
  const meant = releaseNameOf(type, suspect.object);
  if (meant && (!planned || (wanted && !alike(wanted, meant))))
    return examineDroppedRelease(suspect, meant, client, plan);
  if (!wanted) return unverifiable(suspect, "its name is not known");
  const release = await readRelease(client, wanted, signal);
  // Any other status is for `repairReleases`, and for the `release` guard.
  if (release?.status !== "deployed") return undefined;
  const { name, namespace } = wanted;
  const id = `${namespace}/${name}`;
  if (await suspect.ownerOf({ address, type, id })) return undefined;
  const ours = release.revision === 1 && !suspect.errored && createdDuring(release.storage.metadata, suspect);
  if (ours) return { address, id };
  const reason = `the Helm release ${id} exists, but the interrupted run did not install it`;
  return { guard: "orphan", reason, commands: [importCommand(stack, address, id)] };
}

/** Git no longer has the release under that address. */
async function examineDroppedRelease(
  suspect: Suspect,
  dropped: ReleaseName,
  client: KubeClient,
  { resource_changes = [] }: Plan,
): Promise<Objection | undefined> {
  const { address, type, signal } = suspect;
  const id = `${dropped.namespace}/${dropped.name}`;
  const isRenamed = resource_changes.some((one) => alike(releaseNameOf(one.type, one.change.after), dropped));
  const release = isRenamed ? undefined : await readRelease(client, dropped, signal);
  if (!release || release.byHand || release.status === "uninstalled") return undefined;
  if (!createdDuring(release.storage.metadata, suspect) || (await suspect.ownerOf({ address, type, id })))
    return undefined;
  const reason = `an interrupted run installed the Helm release ${id} for ${address}, which cannot take it over now`;
  return { guard: "orphan", reason, commands: [uninstall({ name: dropped })] };
}

export function unadopted(stack: string, { address, id }: Adoptable, failure: string): Objection {
  const reason = `an interrupted run created ${address}, which could not be adopted: ${failure}`;
  return { guard: "orphan", reason, commands: [importCommand(stack, address, id)] };
}

function deleteCommand({ apiVersion, kind, namespace, name }: ObjectRef): string {
  const group = apiVersion.includes("/") ? `.${apiVersion.split("/")[0]}` : "";
  return shellCommand(
    "kubectl",
    "delete",
    `${kind.toLowerCase()}${group}`,
    name,
    ...(namespace ? ["--namespace", namespace] : []),
  );
}
