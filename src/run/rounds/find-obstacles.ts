/** Reads a failed plan: what its errors lack, and which of its changes could supply that. */
import { unlessBug } from "../../base/errors.ts";
import type { PlanError } from "../../engine/errors.ts";
import { type Plan, type ProviderConfig, priorResources, type ResourceChange } from "../../engine/formats/plan.ts";
import { stringOf } from "../../hcl/walk.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Served, servedBy } from "../../kube/discovery.ts";
import { groupOf } from "../../kube/objects.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { argumentOf, moduleAt, resourceAt, withoutKeys } from "../../provider/configuration.ts";
import { identityOf } from "../../provider/identity.ts";
import { textAt, valueAt } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import { siteOf } from "../guards/collateral.ts";
import { isBuiltIn, type WantedKind } from "./kinds.ts";
import { type MissingObject, missing, missingInPlan } from "./missing-objects.ts";
import type { Obstacle } from "./obstacles.ts";
import { References } from "./references.ts";
import {
  kindsAhead,
  suppliersOfField,
  suppliersOfKind,
  suppliersOfObject,
  suppliersOfValue,
  writes,
} from "./suppliers.ts";

/** `plan` is as far as the engine got. Empty unless every error is one that an apply or a wait could cure. */
export async function findObstacles(
  run: Run,
  errors: PlanError[],
  plan: Plan,
  clusters: Clusters,
): Promise<Obstacle[]> {
  const reader = new Reader(run, plan, clusters);
  const obstacles: Obstacle[] = [];
  for (const error of errors) {
    const found = await reader.obstaclesBehind(error);
    if (found.length === 0) return [];
    obstacles.push(...found);
  }
  return obstacles;
}

export async function absent(
  objects: MissingObject[],
  clusters: Clusters,
  changes: ResourceChange[],
): Promise<Obstacle[]> {
  const obstacles: Obstacle[] = [];
  for (const { address, object } of objects) {
    const client = await clientFor(clusters, address);
    obstacles.push({ lacks: "object", address, object, client, suppliers: suppliersOfObject(changes, object) });
  }
  return obstacles;
}

async function clientFor(clusters: Clusters, address: string): Promise<KubeClient | undefined> {
  return (await clusters.of(resourceAt(address)).catch(unlessBug))?.client;
}

class Reader {
  readonly #run: Run;
  readonly #plan: Plan;
  readonly #clusters: Clusters;
  readonly #references: References;
  readonly #changes: ResourceChange[];
  readonly #served = new Map<KubeClient, Served | undefined>();
  #charts: Map<string, unknown[]> | undefined;

  constructor(run: Run, plan: Plan, clusters: Clusters) {
    this.#run = run;
    this.#plan = plan;
    this.#clusters = clusters;
    this.#references = new References(plan, clusters.root);
    // What an earlier round has applied, and changes again, changes in every plan. It supplies nothing.
    this.#changes = plan.resource_changes?.filter(({ address }) => !run.rounds.tried.has(address)) ?? [];
  }

  async obstaclesBehind(error: PlanError): Promise<Obstacle[]> {
    if (error.lacks === "keys") return this.#unknownKeys(error.block);
    const unconfigured = this.#unconfigured(error);
    if (unconfigured.length > 0) return unconfigured;
    switch (error.lacks) {
      case "kind":
        return this.#unserved(error);
      case "field":
        return [await this.#outdated(error.address)];
      case "namespace": {
        const { address = "", name } = error;
        return this.#absent([{ address, object: { apiVersion: "v1", kind: "Namespace", name } }]);
      }
      case "object":
        return this.#absent(missing(error.address, resourceAt(error.address).type, this.#constantsOf(error.address)));
      case undefined:
        return this.#absent(missingInPlan(this.#plan));
    }
  }

  /** The error has the block's header and not its module, so each such block that the plan did not reach counts. */
  #unknownKeys(header: string | undefined): Obstacle[] {
    const reached = (this.#plan.resource_changes ?? []).map(({ address }) => `${withoutKeys(address)}.`);
    const named = this.#references.repeated().filter((address) => !header || `.${address}`.endsWith(`.${header}`));
    const unreached = named.filter((address) => !reached.some((one) => one.startsWith(`${address}.`)));
    const all = (unreached.length > 0 ? unreached : named).map((address): Obstacle => {
      const suppliers = suppliersOfValue(this.#changes, this.#references.behindKeysOf(address));
      return { lacks: "keys", address, suppliers };
    });
    const supplied = all.filter(({ suppliers }) => suppliers.length > 0);
    return supplied.length > 0 ? supplied : all;
  }

  /** Each provider has its own words for this, so it is told from what the provider's block reads. */
  #unconfigured(error: PlanError): Obstacle[] {
    return this.#providersOf(error).flatMap((config): Obstacle[] => {
      const suppliers = suppliersOfValue(this.#changes, this.#references.behindProvider(config));
      const address = error.address ?? `all that uses ${[config.name, config.alias ?? []].flat().join(".")}`;
      return suppliers.length > 0 ? [{ lacks: "provider", address, suppliers }] : [];
    });
  }

  #providersOf({ address, block }: PlanError): ProviderConfig[] {
    if (address !== undefined) return [this.#clusters.configOf(resourceAt(address)) ?? []].flat();
    const all = Object.values(this.#plan.configuration?.provider_config ?? {});
    return all.filter(({ name }) => block === undefined || block === `provider.${name}`);
  }

  async #unserved({ address, kind, apiVersion, ...error }: PlanError & WantedKind): Promise<Obstacle[]> {
    const group = apiVersion === undefined ? error.group : groupOf({ apiVersion });
    const obstacles: Obstacle[] = [];
    for (const one of address === undefined ? this.#inState({ kind, group }) : [address]) {
      const written = this.#writtenKind(one);
      const wanted = {
        kind: kind ?? written.kind,
        group: group ?? written.group,
        apiVersion: apiVersion ?? written.apiVersion,
      };
      const client = await clientFor(this.#clusters, one);
      const charts = isBuiltIn(wanted.group) ? new Map() : await this.#renderCharts();
      const known = [...((await this.#servedBy(client))?.kinds ?? []), ...kindsAhead(this.#changes, charts)];
      const behind = this.#references.behind(withoutKeys(one));
      const hasProvisioner = (other: string): boolean => !!this.#references.block(withoutKeys(other))?.provisioners;
      const suppliers = suppliersOfKind(this.#changes, wanted, { known, charts, behind, hasProvisioner });
      obstacles.push({ lacks: "kind", address: one, wanted, known, client, suppliers });
    }
    return obstacles;
  }

  /** A manifest is checked against the CRD that the cluster has, and not against the one in the same plan. */
  async #outdated(address: string): Promise<Obstacle> {
    const prior = priorResources(this.#plan).find((one) => one.address === address);
    const object = prior && identityOf(prior.type, prior.values)?.object;
    const written = this.#writtenKind(address);
    const wanted = !written.kind && object ? { kind: object.kind, group: groupOf(object) } : written;
    if (isBuiltIn(wanted.group)) return { lacks: "field", address, suppliers: [] };
    const context = { charts: await this.#renderCharts(), behind: this.#references.behind(withoutKeys(address)) };
    return { lacks: "field", address, suppliers: suppliersOfField(this.#changes, wanted, context) };
  }

  async #servedBy(client: KubeClient | undefined): Promise<Served | undefined> {
    if (client && !this.#served.has(client))
      this.#served.set(client, await servedBy(client, this.#run.signal).catch(unlessBug));
    return client && this.#served.get(client);
  }

  /** A rendering shows which release has a CRD, and a mistyped kind before anything is installed. */
  async #renderCharts(): Promise<Map<string, unknown[]>> {
    if (this.#charts) return this.#charts;
    this.#charts = new Map();
    for (const release of this.#changes.filter((one) => one.type === "helm_release" && writes(one))) {
      const { renderUpgrade } = await import("../../provider/helm-template.ts");
      const client = await clientFor(this.#clusters, release.address);
      const served = await this.#servedBy(client);
      if (!client || !served) continue;
      const withCrds = valueAt(release.change.after, ["skip_crds"]) !== true;
      const target = { client, served, provider: this.#clusters.argumentsOf(release), withCrds };
      const objects = await renderUpgrade(release, undefined, target, siteOf(this.#run)).catch(unlessBug);
      if (objects) this.#charts.set(release.address, objects);
    }
    return this.#charts;
  }

  /** Where the CRD of a manifest in the state has gone, as in a rebuilt cluster, the error has no address. */
  #inState({ kind, group }: WantedKind): string[] {
    return priorResources(this.#plan).flatMap(({ address, type, values }) => {
      const object = identityOf(type, values)?.object;
      return object && object.kind === kind && groupOf(object) === group ? [address] : [];
    });
  }

  #writtenKind(address: string): WantedKind {
    const { type, name } = resourceAt(address);
    const module = moduleAt(this.#clusters.root, withoutKeys(address).split(".").slice(0, -2).join("."));
    const manifest = module && argumentOf(module, ["resource", type, name], "manifest")?.node;
    const items = manifest?.kind === "object" ? manifest.items : [];
    const [apiVersion, kind] = ["apiVersion", "kind"].map(
      (key) =>
        textAt(this.#constantsOf(address), "manifest", key) ??
        stringOf(items.find((item) => stringOf(item.key) === key)?.value),
    );
    return { apiVersion, kind, group: apiVersion && groupOf({ apiVersion }) };
  }

  /** The arguments of a block that refer to nothing. */
  #constantsOf(address: string): unknown {
    const unwrapped = (expressions: unknown): unknown => {
      if (Array.isArray(expressions)) return expressions.map(unwrapped);
      const entries = Object.entries(expressions ?? {});
      return Object.fromEntries(
        entries.map(([name, one]) => [name, Array.isArray(one) ? unwrapped(one) : valueAt(one, ["constant_value"])]),
      );
    };
    return unwrapped(this.#references.block(withoutKeys(address))?.expressions);
  }

  #absent(objects: MissingObject[]): Promise<Obstacle[]> {
    return absent(objects, this.#clusters, this.#changes);
  }
}
