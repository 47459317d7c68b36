/** Spares a unit's apply the start of its providers, where no hook could make the plan's differ from new ones. */
import { unlessBug } from "../../base/errors.ts";
import { type Plan, priorResources } from "../../engine/formats/plan.ts";
import type { Run } from "../context.ts";
import { clustersOf } from "../plan-site.ts";

/** For these the provider makes its clients once. For all others it does each time that an engine configures it. */
const KEEPS_CLIENTS = /^kubernetes_(manifest|resources?)$/;
const REACH_CLUSTERS = ["kubernetes", "helm"];

export async function keepProviders(run: Run, plan: Plan): Promise<void> {
  if (run.request.stack.kind !== "terragrunt" || plan.leftOut) return;
  const resources = [...priorResources(plan), ...(plan.resource_changes ?? []), ...(plan.resource_drift ?? [])];
  if (resources.some(({ type }) => KEEPS_CLIENTS.test(type))) return;
  const clusters = clustersOf(run, plan);
  for (const name of REACH_CLUSTERS.filter((provider) => clusters.uses(provider))) {
    // A provider is reused only if it has one configuration, which any of its resources would lead to.
    const type = `${name}_any`;
    const cluster = await clusters.of({ address: `${type}.any`, mode: "managed", type }).catch(unlessBug);
    if (!cluster?.given || cluster.client.credentialIsKept) return;
  }
  run.engine.keepProviders();
}
