/**
 * Puts Holdfast between Terragrunt and its engine. Once the hooks have run, a script tells Holdfast over a socket where
 * and in which environment the engine is about to start, and is told which providers it can attach to. The environment
 * holds secrets, and is written nowhere. If Holdfast has died, the socket is closed, and the engine starts without them.
 */
import type { Duplex } from "node:stream";
import { shellCommand } from "../../base/words.ts";
import { askVersion, isEngineItself, isScript, which } from "../binary.ts";
import type { EngineCall } from "../environment.ts";
import { CHANNEL_FD } from "../process/process.ts";
import { type ShimSite, standInForEngines } from "./shim.ts";

const COMMAND = "HOLDFAST_BRIDGE_COMMAND";
const MARK = "HOLDFAST_BRIDGE_MARK";

/** Gives the variables with which Terragrunt starts its engine through the bridge. A wrapper script is left alone. */
export async function buildBridge(site: ShimSite): Promise<NodeJS.ProcessEnv> {
  // Dash, a common /bin/sh, drops variables such as `TF_VAR_api-key`.
  const bash = which("bash", site.env, site.unit);
  if (!bash || /\s/.test(bash)) return {};
  return standInForEngines(site, async (engine, isLikely) => {
    if (isScript(engine)) return undefined;
    const version = isLikely ? await versionLine(engine, site.env) : undefined;
    const report = `printf '%s\\0' ${shellCommand(engine)} "$PWD" && /usr/bin/env -0 && printf '\\0'`;
    return [
      // With -p, it reads no BASH_ENV.
      `#!${bash} -p`,
      // Terragrunt asks at each start.
      ...(version ? [`if [ "$*" = -version ]; then ${shellCommand("echo", version)}; exit; fi`] : []),
      `holdfast_own=${shellCommand(`${site.directory}:`)} holdfast_command=$${COMMAND} holdfast_mark=$${MARK}`,
      `unset ${COMMAND} ${MARK}`,
      'PATH=${PATH#"$holdfast_own"}',
      `if [[ $holdfast_mark && $1 == "$holdfast_command" && $* == *"$holdfast_mark"* && -S /dev/fd/${CHANNEL_FD} ]] &&`,
      `  (${report}) >&${CHANNEL_FD} 2>/dev/null &&`,
      `  read -r holdfast_providers <&${CHANNEL_FD} 2>/dev/null && [[ $holdfast_providers ]]; then`,
      "  export TF_REATTACH_PROVIDERS=$holdfast_providers",
      "fi",
      `exec ${shellCommand(engine)} "$@" ${CHANNEL_FD}>&-`,
    ];
  });
}

/** Hooks and dependencies start engines too. The bridge reports only a `command` that has `mark` in its arguments. */
export function reporting(command: string, mark: string): NodeJS.ProcessEnv {
  return { [COMMAND]: command, [MARK]: mark };
}

/** `answer` gives the value of `TF_REATTACH_PROVIDERS`, if any. Terragrunt may start the engine again after an error. */
export function answerCalls(channel: Duplex, answer: (call: EngineCall) => Promise<string | undefined>): void {
  let received = "";
  // The other end goes when the command is killed.
  channel.on("error", () => {});
  channel.setEncoding("utf8").on("data", (chunk: string) => {
    received += chunk;
    if (!received.endsWith("\0\0")) return;
    const [engine = "", cwd = "", ...variables] = received.slice(0, -2).split("\0");
    received = "";
    const env = Object.fromEntries(variables.map((variable) => variable.split(/=(.*)/s, 2)));
    const reply = (providers = ""): unknown => channel.write(`${providers}\n`);
    answer({ engine, cwd, env }).then(reply, () => reply());
  });
}

/** A version manager's shim may answer differently in each directory. */
async function versionLine(engine: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  if (!(await isEngineItself(engine))) return undefined;
  return /^(OpenTofu|Terraform) v\d\S*$/m.exec(await askVersion(engine, ["-version"], env))?.[0];
}
