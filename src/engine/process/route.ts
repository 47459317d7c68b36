/** Decides how each command reaches the engine: directly, or through Terragrunt. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { EngineCall, EngineEnvironment } from "../environment.ts";
import { buildBridge, reporting } from "../terragrunt/bridge.ts";
import { AUTO_INIT, DIRECT_COMMANDS, type Involvement, involves } from "../terragrunt/involvement.ts";
import { SHIM_MARKER } from "../terragrunt/shim.ts";

/** Terragrunt's auto-init can be turned off for these, since `Engine` runs `init` itself if one of them asks for it. */
const ORDINARY = ["plan", "apply", "state"];
/** Terragrunt passes the inputs that are null in this file, and removes it after each command. */
const NULL_INPUTS = ".terragrunt-null-vars.auto.tfvars.json";

/** A way that the caller has chosen. */
export interface Via {
  /** Another directory than the stack's. */
  cwd?: string | undefined;
  /** Leaves Terragrunt out, whatever the unit says. */
  call?: EngineCall;
}

export interface Route {
  /** What goes before the engine's own arguments. */
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** Set where Holdfast starts the stack's engine itself, and knows its environment exactly. */
  call?: EngineCall | undefined;
  /** Whether the bridge is to report how Terragrunt starts the engine. */
  reports?: boolean;
  skipsAutoInit?: boolean;
}

interface Site {
  environment: EngineEnvironment;
  directory: string;
  scratch: string;
  involvement: Involvement;
}

export class Router {
  /** How the stack's engine is started. For a unit, it is how Terragrunt last did. */
  call: EngineCall | undefined;
  readonly #site: Site;
  #isRepeatable = false;
  #bridge: Promise<NodeJS.ProcessEnv> | undefined;

  constructor(site: Site) {
    const { kind, engine, env } = site.environment;
    this.#site = site;
    if (kind === "terraform" && engine) this.call = { engine, cwd: site.directory, env };
  }

  async routeOf(args: string[], via: Via): Promise<Route> {
    const { environment, directory, scratch, involvement } = this.#site;
    const { argv, env, kind } = environment;
    if (via.cwd !== undefined) return { argv, env, cwd: via.cwd };
    const call = via.call ?? (kind === "terraform" || !this.#needsTerragrunt(args) ? this.call : undefined);
    if (call) return { argv: [call.engine], cwd: call.cwd, env: call.env, call: call === this.call ? call : undefined };

    const [command = ""] = args;
    const mark = this.#markOf(args);
    const skipsAutoInit = !involves(involvement, AUTO_INIT) && ORDINARY.includes(command);
    this.#bridge ??= buildBridge({ directory: join(scratch, "bridge"), env, unit: directory });
    return {
      // A flag, since a hook that runs Terragrunt would inherit a variable.
      argv: skipsAutoInit ? argv.toSpliced(-1, 0, "--no-auto-init") : argv,
      cwd: directory,
      env: { ...env, ...(await this.#bridge), ...(mark && reporting(command, mark)) },
      reports: mark !== undefined,
      skipsAutoInit,
    };
  }

  /** Call it while the engine waits to start. */
  learn(call: EngineCall): void {
    this.call = call;
    this.#isRepeatable = !existsSync(join(call.cwd, NULL_INPUTS));
  }

  #needsTerragrunt(args: string[]): boolean {
    const { involvement } = this.#site;
    const [command = ""] = args;
    if (!this.#isRepeatable || involves(involvement, command)) return true;
    return !DIRECT_COMMANDS.includes(command) || args.some((arg) => arg.endsWith(SHIM_MARKER));
  }

  /** What tells this command from one that a hook or a dependency starts: mostly its plan file. */
  #markOf([command, ...args]: string[]): string | undefined {
    const { scratch, involvement } = this.#site;
    // That flag would not tell it from the `init` of a hook or a dependency.
    if (command === "init") return involves(involvement, AUTO_INIT) ? undefined : "-reconfigure";
    if (command !== "plan" && command !== "apply" && command !== "show") return undefined;
    return args.map((arg) => arg.replace(/^-out=/, "")).find((arg) => arg.startsWith(scratch));
  }
}
