import { existsSync, readFileSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { findEngine, findTerragrunt } from "./binary.ts";
import { type LocalBackend, rememberLocalBackend } from "./local-backend.ts";
import { deploymentCacheOf, workingDirectoryOf } from "./terragrunt/working-copy.ts";

const ENGINE_TUNING = {
  // Engines and providers are short-lived, and spend a tenth of their time collecting garbage at Go's default of 100.
  GOGC: "200",
  // A provider's SDK writes a trace of every call, which an engine that keeps no log parses only to drop it.
  TF_LOG_SDK: "off",
};

/** How to call the engine for one stack: all that differs between calling it directly and through Terragrunt. */
export interface EngineEnvironment {
  kind: "terraform" | "terragrunt";
  /** What goes before the engine's own arguments. */
  argv: string[];
  env: NodeJS.ProcessEnv;
  /** The engine's path. Unknown where Terragrunt chooses it. */
  engine: string | undefined;
  /** Changes when the programs, or the environment that `init` reads, do. */
  identity: unknown;
  providerCache: string;
  /** `init` leaves at least one of these. */
  dataPaths: string[];
  /** Files in which `init` remembers the backend, and then the workspace. Without them it takes the backend as declared, and migrates nothing. */
  backendMemory: string[];
  /** Puts back what `init` must remember all the same. */
  beforeInit?(): Promise<void>;
  /** What `init` has set up, where a person's own commands can change it. */
  sharedFiles(): string[];
  /** Known once the engine has been initialised. */
  places(): Places;
  initArgs: string[];
}

/** How the engine itself is started, be it by Holdfast or by Terragrunt. */
export interface EngineCall {
  engine: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export interface Places {
  /** Where the engine itself runs. */
  working: string;
  /** The engine's data directory. */
  data: string;
}

export interface EnvironmentOptions {
  kind: "terraform" | "terragrunt";
  /** The engine, and the Terragrunt, where another than the first on PATH may have been chosen. */
  engine: string | undefined;
  terragrunt?: string | undefined;
  env: NodeJS.ProcessEnv;
  root: string;
  directory: string;
  /** Holdfast's lasting directory for this stack. */
  home: string;
  downloadsModules: boolean;
  /** The name of a deployment, which shares `directory` with others and no data. */
  deployment?: string | undefined;
  localBackend?: LocalBackend | undefined;
  /** The workspace that the settings name, if any. */
  workspace: string | undefined;
  /** Used unless the environment names a cache. */
  providerCache: string;
}

export function engineEnvironment(options: EnvironmentOptions): EngineEnvironment {
  const { kind, root, directory, home, deployment, localBackend } = options;
  const providerCache = options.env.TF_PLUGIN_CACHE_DIR || options.providerCache;
  const env = {
    TF_IN_AUTOMATION: "1",
    ...ENGINE_TUNING,
    ...((options.env.TF_LOG || options.env.TF_LOG_PROVIDER) && { TF_LOG_SDK: undefined }),
    // Otherwise each stack with no lock file downloads its providers again, over the copies that others are running.
    TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE: "true",
    ...options.env,
    TF_PLUGIN_CACHE_DIR: providerCache,
  };
  const identityOf = (...programs: (string | undefined)[]): unknown => [
    programs.map((program) => program && [program, statSync(program).mtimeMs]),
    ["TF_CLI_ARGS", "TF_CLI_ARGS_init", "TF_CLI_CONFIG_FILE", "TF_WORKSPACE"].map((name) => options.env[name]),
  ];

  if (kind === "terraform") {
    const engine = findEngine(options.engine, env, root);
    // A downloaded module's `path.module` lies in the data directory, and state may hold it, so such a stack keeps the
    // engine's usual one. An absolute directory would be shared by all stacks, so only a relative one is taken.
    const given = options.env.TF_DATA_DIR;
    const usual = options.downloadsModules ? ".terraform" : undefined;
    const relative = given && !isAbsolute(given) ? given : usual;
    const shared = relative && dataDirectoryOf(deployment, relative);
    const data = shared ? join(directory, shared) : join(home, "data");
    const [backend, selection] = [join(data, "terraform.tfstate"), join(data, "environment")];
    const overrules = shared && (options.workspace ?? "default") === "default" && selectedByHand(backend, selection);
    return {
      kind,
      argv: [engine],
      env: { ...(overrules && { TF_WORKSPACE: "default" }), ...env, TF_DATA_DIR: shared ?? data },
      engine,
      identity: [identityOf(engine), shared],
      providerCache,
      dataPaths: [shared ? data : home],
      backendMemory: shared ? [backend] : [backend, selection],
      async beforeInit() {
        const hasCompany = deployment !== undefined || existsSync(join(directory, "terraform.tfstate.d"));
        if (localBackend && hasCompany) await rememberLocalBackend(backend, localBackend);
      },
      sharedFiles: () => (shared ? [backend, selection, join(data, "modules", "modules.json")] : []),
      places: () => ({ working: directory, data }),
      initArgs: [],
    };
  }

  // Terragrunt keeps its own directories: local state may live in its cache, and it reads a dependency's outputs with
  // this same environment, so one TF_DATA_DIR would point every dependency at this stack's backend.
  const terragrunt = options.terragrunt ?? findTerragrunt(env, root);
  const engine = options.engine === undefined ? undefined : findEngine(options.engine, env, root);
  const cache = deployment === undefined ? options.env.TG_DOWNLOAD_DIR : deploymentCacheOf(directory, deployment);
  const data = dataDirectoryOf(deployment, ".terraform");
  const working = (): string => workingDirectoryOf(directory, deployment);
  return {
    kind,
    argv: [terragrunt, "run", "--"],
    env: {
      TG_LOG_CUSTOM_FORMAT: "terragrunt: %msg(path=relative,color=disable)",
      ...env,
      ...(engine && { TG_TF_PATH: engine }),
      // Older versions run a unit with no source in place, where only a data directory keeps deployments apart.
      ...(deployment !== undefined && { TG_DOWNLOAD_DIR: cache, TF_DATA_DIR: data }),
      TG_NON_INTERACTIVE: "true",
      TG_NO_COLOR: "true",
      TG_TF_FORWARD_STDOUT: "true",
    },
    engine,
    identity: identityOf(terragrunt, engine),
    providerCache,
    dataPaths: [cache ?? join(directory, ".terragrunt-cache"), join(directory, data)],
    backendMemory: [],
    sharedFiles: () => [join(working(), data, "terraform.tfstate")],
    places() {
      const place = working();
      return { working: place, data: join(place, data) };
    },
    initArgs: ["-reconfigure"],
  };
}

function dataDirectoryOf(deployment: string | undefined, usual: string): string {
  return deployment === undefined ? usual : join(usual, `@${deployment}`);
}

/** HCP Terraform's backends select a workspace themselves, and have none called `default`. */
function selectedByHand(backend: string, selection: string): boolean {
  const hosted = existsSync(backend) && /"type": "(cloud|remote)"/.test(readFileSync(backend, "utf8"));
  return existsSync(selection) && !hosted;
}
