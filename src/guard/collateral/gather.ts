/** Asks the cluster what would go with the Helm releases and custom resources that a plan deletes or upgrades. */
import { UserError } from "../../base/errors.ts";
import type { Secrets } from "../../base/secrets.ts";
import { shorten } from "../../base/words.ts";
import type { Plan, ResourceChange } from "../../engine/formats/plan.ts";
import type { ScratchSite } from "../../engine/scratch-module.ts";
import type { KubeClient } from "../../kube/client.ts";
import { describeObject, groupOf, type KubeObject, type ObjectRef } from "../../kube/objects.ts";
import { Clusters, type PlanSite } from "../../provider/clusters.ts";
import { localChartOf } from "../../provider/helm-chart.ts";
import { kindsTiedToInstall } from "../../provider/helm-first-install.ts";
import { objectsIn, type Release, readRelease, releaseNameOf, sameObjectIn } from "../../provider/helm-release.ts";
import { subchartTemplates } from "../../provider/helm-subcharts.ts";
import { renderUpgrade } from "../../provider/helm-template.ts";
import { textAt } from "../../provider/values.ts";
import { lossInObject } from "../lossy-updates.ts";
import { kindOfResource, type Lists, manifestOf } from "../protect-lists.ts";
import { type Collateral, type CollateralByResource, collateralKey, isHarmless, isUpgrade } from "../protection.ts";
import { LiveObjects } from "./live-objects.ts";

const LONGEST_EXCUSE = 300;

export type Site = PlanSite & ScratchSite & { secrets: Secrets; lists: Lists };

interface Lookup {
  site: Site;
  clusters: Clusters;
  live: LiveObjects;
}

/** `resources` are those that `needsCollateral` picks. The result has names alone, and no content. */
export async function gatherCollateral(
  plan: Plan,
  resources: ResourceChange[],
  site: Site,
): Promise<CollateralByResource> {
  const clusters = new Clusters(plan, site);
  const byClient = new Map<KubeClient, LiveObjects>();
  const found: CollateralByResource = {};
  try {
    for (const resource of resources) {
      try {
        const { client } = await clusters.of(resource);
        const live = byClient.get(client) ?? new LiveObjects(client, site.signal);
        byClient.set(client, live);
        const look = resource.type === "helm_release" ? ofRelease : ofCustomResource;
        found[collateralKey(resource)] = await look(resource, { site, clusters, live });
      } catch (error) {
        found[collateralKey(resource)] = { unreadable: excuseOf(error, site) };
      }
    }
  } catch (error) {
    throw site.signal.aborted ? new UserError("interrupted before the apply") : error;
  }
  return found;
}

/** All that the upgrade or uninstall of a release would delete, with or without data. `undefined` if that is not known. */
export async function objectsDropped(
  plan: Plan,
  release: ResourceChange,
  site: Site,
): Promise<ObjectRef[] | undefined> {
  const everything = { ...site, lists: { protect: ["*"], disposable: [] } };
  const [found] = Object.values(await gatherCollateral(plan, [release], everything));
  return found && "goes" in found ? found.goes.map(({ object }) => object) : undefined;
}

/** The existing objects that a release would have after its install or upgrade. Empty if that is not known. */
export async function objectsRendered(plan: Plan, release: ResourceChange, site: Site): Promise<ObjectRef[]> {
  const name = releaseNameOf(release.type, release.change.after);
  if (!name) return [];
  const clusters = new Clusters(plan, site);
  try {
    const live = new LiveObjects((await clusters.of(release)).client, site.signal);
    const current = await readRelease(live.client, name, site.signal);
    const { stays = [] } = await whatStays(release, current, { site, clusters, live });
    return (await live.findAll(stays.map((object) => refOf(object, name.namespace)))).map(({ object }) => object);
  } catch (error) {
    excuseOf(error, site);
    return [];
  }
}

async function ofCustomResource(resource: ResourceChange, { live }: Lookup): Promise<Collateral> {
  const { before } = resource.change;
  const kind = kindOfResource(resource);
  const field = (key: string): string | undefined =>
    resource.type === "kubectl_manifest" ? textAt(before, key) : textAt(manifestOf(before), "metadata", key);
  const name = field("name");
  if (!kind || !name) throw new UserError("its state does not name an object");
  const object = { ...kind, name, namespace: field("namespace") ?? "default" };
  const found = await live.find(object);
  // The plan has just refreshed it, so this may well be another cluster than the provider's.
  if (!found) throw new UserError(`${describeObject(object)} is not at ${live.client.server}`);
  return { goes: [await live.doom(found)] };
}

async function ofRelease(resource: ResourceChange, lookup: Lookup): Promise<Collateral> {
  const { live, site } = lookup;
  const name = releaseNameOf(resource.type, resource.change.before ?? resource.change.after);
  const latest = name && (await readRelease(live.client, name, site.signal));
  if (!latest) throw new UserError(`its release is not stored at ${live.client.server}`);
  const atRisk = (objects: Manifest[]): ObjectRef[] =>
    objects.filter((object) => !isHarmless(object, site.lists)).map((object) => refOf(object, name.namespace));

  if (!isUpgrade(resource)) {
    // An uninstall reads the resource policy from the stored manifest.
    const found = await live.findAll(atRisk(objectsIn(latest).filter((object) => !isKept(object))));
    return { goes: await Promise.all(found.map((object) => live.doom(object))) };
  }

  // An upgrade starts from the last revision that was deployed, and reads the resource policy from the live object.
  const deployed =
    latest.status === "deployed" ? latest : await readRelease(live.client, name, site.signal, "deployed");
  const current = deployed ?? latest;
  const candidates = (await live.findAll(atRisk(objectsIn(current)))).filter((object) => !isKept(object));
  if (candidates.length === 0) return { goes: [] };
  const { stays = [], unrendered } = await whatStays(resource, current, lookup);
  const dropped = candidates.filter(
    ({ object }) => !stays.some((other) => isSame(object, refOf(other, name.namespace))),
  );
  const deployedObjects = objectsIn(current);
  const losses = stays
    .filter((object) => !isHarmless(object, site.lists))
    .flatMap((object) => lossInObject(sameObjectIn(deployedObjects, object, name) ?? object, object) ?? []);
  const goes = await Promise.all(dropped.map((object) => live.doom(object)));
  return { goes, ...(unrendered && { unrendered }), ...(losses.length > 0 && { losses }) };
}

type Manifest = ReturnType<typeof objectsIn>[number];

async function whatStays(
  resource: ResourceChange,
  current: Release | undefined,
  { site, clusters, live }: Lookup,
): Promise<{ stays?: Manifest[]; unrendered?: string }> {
  try {
    const cluster = { client: live.client, served: await live.served(), provider: clusters.argumentsOf(resource) };
    const chart = localChartOf(resource.change.after, site.environment.places().working);
    const inSubcharts = current && chart ? await subchartTemplates(chart) : [];
    const doubtful = kindsTiedToInstall([...(current?.templates ?? []), ...inSubcharts]);
    const rendered = await renderUpgrade(resource, current, cluster, site);
    return { stays: rendered.filter(({ kind }) => !doubtful.has(kind)) };
  } catch (error) {
    return { unrendered: excuseOf(error, site) };
  }
}

function isKept({ metadata }: Pick<KubeObject, "metadata">): boolean {
  return textAt(metadata, "annotations", "helm.sh/resource-policy") === "keep";
}

function refOf({ apiVersion, kind, metadata }: Manifest, namespace: string): ObjectRef {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || namespace };
}

/** `live` has no namespace if its kind has none, whatever a chart writes there. */
function isSame(live: ObjectRef, other: ObjectRef): boolean {
  const samePlace = live.namespace === undefined || live.namespace === other.namespace;
  return samePlace && live.name === other.name && live.kind === other.kind && groupOf(live) === groupOf(other);
}

/** Rethrows a bug or an interruption, which is no evidence. */
function excuseOf(error: unknown, { signal, secrets }: Site): string {
  if (signal.aborted || !(error instanceof UserError)) throw error;
  return shorten(secrets.mask(error.message), LONGEST_EXCUSE);
}
