import { resolve } from "node:path";
import { LOCK_FILE } from "../engine/lock-file.ts";
import { obstacleToReuse } from "../engine/terragrunt-environment.ts";
import { isModuleFile } from "../hcl/module-files.ts";
import type { RunContext } from "./hooks.ts";

const VAR_FILE = /\.tfvars(\.json)?$/;

/** Whether the run may look for providers to reuse. For a Terragrunt unit that may not, the log says why. */
export function mayReuseProviders({ order, site, transcript }: RunContext, env: NodeJS.ProcessEnv): boolean {
  const { stack, settings } = order;
  if (!settings.reuseProviders || stack.kind === "terraform") return settings.reuseProviders;
  const files = stack.inputs
    .filter(
      ({ kind, name }) => kind === "hcl" && !isModuleFile(name) && !VAR_FILE.test(name) && !name.endsWith(LOCK_FILE),
    )
    .map(({ name }) => name);
  // A path that could not be worked out may be that of a further include.
  const unresolved = stack.widenings.find(({ at }) => files.some((file) => at.startsWith(`${file}:`)));
  const paths = files.map((file) => resolve(site.root, file));
  const obstacle = unresolved
    ? `${unresolved.at} names a path that is not known`
    : obstacleToReuse(paths, site.root, env);
  if (obstacle !== undefined) transcript.say(`reusing no provider: ${obstacle}`);
  return obstacle === undefined;
}
