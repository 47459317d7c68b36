import { basename, resolve } from "node:path";
import type { EngineOptions } from "../../engine/engine.ts";
import { combined, DIRECT_COMMANDS, involvementIn } from "../../engine/terragrunt/involvement.ts";
import { LOCK_FILE } from "../../hcl/module-files.ts";
import type { RunContext } from "../context.ts";

/** What the engine has to know of a stack's files. */
export function engineQuirks({
  request: { stack },
  root,
  env,
}: RunContext): Pick<EngineOptions, "pinnedInGit" | "terragruntFiles" | "involvement"> {
  const files = stack.terragruntFiles?.map((file) => resolve(root, file));
  // Deployments may generate their files in one directory, so each command needs its own put back.
  const ofDeployment = stack.deployment === undefined ? [] : DIRECT_COMMANDS;
  return {
    // Only a tracked lock file is an input. A unit's may lie in its `terraform.source`.
    pinnedInGit: stack.lockFile || stack.inputs.some(({ name }) => basename(name) === LOCK_FILE),
    terragruntFiles: files ?? [],
    involvement: files ? combined([involvementIn(files, env), ofDeployment]) : "always",
  };
}
