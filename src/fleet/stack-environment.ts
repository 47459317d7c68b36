import { resolve } from "node:path";
import { withoutOwnSecrets } from "../base/secrets.ts";
import type { Stack } from "./stack.ts";

/** What every command for a stack starts from, before its `envFrom`. `root` is the fleet's. */
export function stackEnvironment(stack: Stack, root: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return {
    ...withoutOwnSecrets(env),
    // Discovery has read it. It would make each command a `run --all` from the unit's directory, which may match nothing.
    TG_FILTER: undefined,
    ...stack.settings.env,
    HOLDFAST_STACK: stack.path,
    HOLDFAST_STACK_DIR: resolve(root, stack.directory),
    HOLDFAST_DEPLOYMENT: stack.deployment,
  };
}
