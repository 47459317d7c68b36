/** Where a run's providers ran. Terragrunt can give them other variables than the run has, and so another cluster. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Plan } from "../engine/formats/plan.ts";
import { namesServer } from "../engine/planning-options.ts";
import { extraArgumentsIn } from "../engine/terragrunt/extra-arguments.ts";
import { Clusters, type PlanSite } from "../provider/clusters.ts";
import { Locator } from "../provider/locator.ts";
import type { Run } from "./context.ts";

/** The variables by which providers and backends choose a server, and sign in to it. */
const BEARING = /^(KUBE|(TERRAFORM_)?VAULT_|PG|HOME$|AWS_PROFILE$)/;

export function planSiteOf(run: Run): PlanSite & { signal: AbortSignal } {
  const { engine, directory, env, signal, pool } = run;
  const site = { directory, env: engine.plannedIn ?? env, signal, pool };
  const unseen = engine.plannedIn === undefined && mayRedirect(run);
  return unseen ? { ...site, env: { ...env, VAULT_ADDR: undefined }, unseen } : site;
}

export function clustersOf(run: Run, plan: Plan): Clusters {
  return new Clusters(plan, planSiteOf(run));
}

export function locatorOf(run: Run, plan: Plan): Locator {
  return new Locator(plan, planSiteOf(run));
}

/** Those of the variables for a connection that Terragrunt has set. A later probe does not have them. */
export function unitVariablesOf({ engine, engineEnvironment, env }: Run): Record<string, string> {
  const own = Object.entries(engine.plannedIn ?? {}).flatMap(([name, value]) =>
    BEARING.test(name) && value !== undefined && value !== env[name] ? [[name, value] as const] : [],
  );
  // Providers take this one for a path, and pipelines often keep a whole kubeconfig in it.
  const isContent = ([name, value]: readonly [string, string]): boolean =>
    name === "KUBE_CONFIG" && !value.startsWith("~") && !existsSync(resolve(engineEnvironment.places().working, value));
  return Object.fromEntries(own.filter((variable) => !isContent(variable)).sort());
}

function mayRedirect({ request, root }: Run): boolean {
  const { kind, terragruntFiles } = request.stack;
  if (!terragruntFiles) return kind === "terragrunt";
  const blocks = extraArgumentsIn(terragruntFiles.map((file) => resolve(root, file)));
  return blocks.some(({ variables }) => variables?.some(namesServer) ?? true);
}
