import { resolve } from "node:path";
import { obstacleToReuse } from "../engine/terragrunt-environment.ts";
import type { RunContext } from "./hooks.ts";

/** Whether the run may look for providers to reuse. For a Terragrunt unit that may not, the log says why. */
export function mayReuseProviders({ order, site, transcript }: RunContext, env: NodeJS.ProcessEnv): boolean {
  const { stack, settings } = order;
  if (!settings.reuseProviders || stack.kind === "terraform") return settings.reuseProviders;
  const files = stack.terragruntFiles?.map((file) => resolve(site.root, file));
  const obstacle = files ? obstacleToReuse(files, site.root, env) : "it includes a file that Holdfast cannot see";
  if (obstacle !== undefined) transcript.say(`reusing no provider: ${obstacle}`);
  return obstacle === undefined;
}
