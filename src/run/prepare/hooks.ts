/** The user's own commands around a run: `envFrom` and hooks. They run in the fleet's root. */
import { withEnvFrom } from "../../base/env-from.ts";
import { UserError } from "../../base/errors.ts";
import { runShell, type ShellOptions, withOutput } from "../../base/shell.ts";
import { stackEnvironment } from "../../fleet/stack-environment.ts";
import type { RunContext } from "../context.ts";

export function shellOptions({ request, root, env, signal }: RunContext): ShellOptions {
  return { cwd: root, env, timeout: request.settings.timeouts.hook, signal };
}

/** The environment for a stack's engine and hooks. */
export async function environmentFor(context: RunContext): Promise<NodeJS.ProcessEnv> {
  const { request, log } = context;
  const env: NodeJS.ProcessEnv = {
    ...stackEnvironment(request.stack, context.root, context.env),
    HOLDFAST_REVISION: request.revision.id,
    HOLDFAST_RUN: request.id,
    HOLDFAST_INTENT: request.intent,
  };
  return withEnvFrom(request.stack.settings.envFrom, shellOptions({ ...context, env }), log.secrets);
}

export async function runHooks(context: RunContext, when: "before" | "after" | "always"): Promise<void> {
  const { request, log } = context;
  const say = (line: string): void => (when === "before" ? log.writeEarly(line) : log.write(line));
  for (const command of request.stack.settings.hooks[when]) {
    log.enter("hooks", `${when} hook: ${command}`);
    const options = { ...shellOptions(context), onStdout: say, onStderr: say };
    // An `always` hook cleans up after an interrupt too.
    const { failure, stdout, stderr } = await runShell(
      command,
      when === "always" ? { ...options, signal: undefined } : options,
    );
    if (failure !== undefined)
      throw new UserError(withOutput(`the ${when} hook \`${command}\` ${failure}`, `${stdout}\n${stderr}`));
  }
}
