/**
 * A provider takes an argument that is not known yet for one that is not set, and falls back on the environment. The
 * plan then succeeds, with what it has read from another cluster or account.
 */
import {
  type Plan,
  type ProviderConfig,
  priorResources,
  type ValuesResource,
  withPriorResources,
} from "../../engine/formats/plan.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { withoutKeys } from "../../provider/configuration.ts";
import { providerArguments } from "../../provider/provider-block.ts";
import type { Run } from "../context.ts";
import type { Obstacle } from "./obstacles.ts";
import { References } from "./references.ts";
import { suppliersOfValue } from "./suppliers.ts";

/** The providers that have read something for a plan, although only its apply can configure them. */
export function unknownProviders({ rounds, env }: Run, plan: Plan, clusters: Clusters): Obstacle[] {
  const all = plan.resource_changes ?? [];
  const changes = all.filter(({ address }) => !rounds.tried.has(address));
  const configs = Object.values(plan.configuration?.provider_config ?? {}).filter(refersToSomething);
  if (configs.length === 0) return [];
  const references = new References(plan, clusters.root);
  // Any other resource that is yet to be created is planned without a request.
  const read = [
    ...priorResources(plan),
    ...(plan.resource_drift ?? []),
    ...all.filter(({ type }) => type === "kubernetes_manifest"),
  ];
  const planned = all.map((one) => ({ ...one, values: one.change.after }) as ValuesResource);
  // The first of an address counts, and a planned value lacks what is unknown.
  const ahead = withPriorResources(plan, [...planned, ...priorResources(plan)]);

  return configs.flatMap((config): Obstacle[] => {
    const direct = references.behindProvider(config, { valuesOnly: true });
    const readsLateData = all.some(({ mode, address }) => mode === "data" && direct.has(withoutKeys(address)));
    if (!readsLateData && suppliersOfValue(all, direct).length === 0) return [];
    const suppliers = suppliersOfValue(changes, references.behindProvider(config));
    if (suppliers.length === 0 || !read.some((one) => clusters.configOf(one) === config)) return [];
    const { unknown } = providerArguments(config, false, { plan: ahead, root: clusters.root, env });
    const address = `all that uses ${[config.name, config.alias ?? []].flat().join(".")}`;
    return unknown.length > 0 ? [{ lacks: "provider", address, suppliers }] : [];
  });
}

function refersToSomething({ expressions = {} }: ProviderConfig): boolean {
  return JSON.stringify(expressions).includes('"references"');
}
