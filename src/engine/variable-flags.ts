/** Which commands take `-var-file`. Newer engines evaluate variables early: in backends, encryption and module sources. */
import type { EngineIdentity } from "./binary.ts";
import { atLeast } from "./versions/constraint.ts";

const ALWAYS = /^(init|plan|apply|destroy|import|refresh|console|test)\b/;
const EARLY: Record<EngineIdentity["program"], { since: string; commands: RegExp }> = {
  tofu: {
    since: "1.8",
    commands:
      /^(get|graph|output|show|taint|untaint|validate|force-unlock|providers|state \w+|workspace (list|new|select|delete))\b/,
  },
  terraform: {
    since: "1.15",
    commands: /^(get|graph|show|taint|validate|providers|state (mv|pull|push|replace-provider|rm))\b/,
  },
};
const HAS_SUBCOMMAND = /^(state \w|workspace \w|providers (lock|mirror|schema))/;

/** `undefined` where that depends on an engine that is not known. */
export function takesVariables(args: string[], engine: EngineIdentity | undefined): boolean | undefined {
  const command = args.join(" ");
  if (ALWAYS.test(command)) return true;
  if (engine === undefined) return undefined;
  const { since, commands } = EARLY[engine.program];
  return atLeast(engine.version, since) && commands.test(command);
}

/** Engines with ephemeral variables read all variables again, and refuse any that differs. Older ones refuse the flags. */
export function rereadsVariables(engine: EngineIdentity | undefined): boolean {
  return atLeast(engine?.version, engine?.program === "tofu" ? "1.11" : "1.10");
}

/** Puts `flags` straight after the command's name, since an engine reads no flag after an argument. */
export function withFlags(args: string[], flags: string[]): string[] {
  return args.toSpliced(HAS_SUBCOMMAND.test(args.join(" ")) ? 2 : 1, 0, ...flags);
}

/** The names of the variables that an environment sets through `TF_VAR_`. */
export function variablesIn(env: NodeJS.ProcessEnv): string[] {
  return Object.keys(env).flatMap((name) => /^TF_VAR_(.+)/.exec(name)?.[1] ?? []);
}
