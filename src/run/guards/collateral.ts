import type { Plan } from "../../engine/formats/plan.ts";
import type { Site } from "../../guard/collateral/gather.ts";
import { type CollateralByResource, needsCollateral } from "../../guard/protection.ts";
import type { Run } from "../context.ts";
import { planSiteOf, unitVariablesOf } from "../plan-site.ts";

/** What would go with a plan's Helm releases and custom resources. Most plans have none, and load no client. */
export async function collateralOf(run: Run, plan: Plan): Promise<CollateralByResource> {
  const { guard: lists } = run.request.settings;
  const resources = (plan.resource_changes ?? []).filter((resource) => needsCollateral(resource, lists));
  // A destroy is held whatever it deletes.
  if (resources.length === 0 || run.request.intent === "destroy") return {};
  const { gatherCollateral } = await import("../../guard/collateral/gather.ts");
  return gatherCollateral(plan, resources, siteOf(run));
}

export function siteOf(run: Run): Site {
  const { request, log, engine, engineEnvironment } = run;
  const { guard: lists, timeouts } = request.settings;
  const environment = { ...engineEnvironment, env: { ...engineEnvironment.env, ...unitVariablesOf(run) } };
  const rendering = { environment, scratch: engine.scratch, timeout: timeouts.plan };
  return { ...rendering, ...planSiteOf(run), secrets: log.secrets, lists };
}
