import { existsSync, statSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { digest } from "../base/digest.ts";
import { ifMissing } from "../base/errors.ts";
import { LOCK_FILE } from "../hcl/module-files.ts";
import { applyPlan } from "./apply-plan.ts";
import { identifyEngine, versionOf, which } from "./binary.ts";
import { writeDecryptingModule } from "./encrypted-state.ts";
import type { EngineCall } from "./environment.ts";
import { EngineError, isEngineError, type StateLock } from "./errors.ts";
import { documentIn } from "./formats/output.ts";
import type { Plan } from "./formats/plan.ts";
import { parseState, type State } from "./formats/state.ts";
import { recordedBackend } from "./formats/state-files.ts";
import { type CommandOptions, Commands, type Deadline, type Mode } from "./process/command.ts";
import { withProviderCache } from "./providers/cache.ts";
import { type LockFileLoan, refreshLockFile } from "./providers/lock-file.ts";
import { keepingStateInPlace } from "./state-in-place.ts";
import { firstTryFor } from "./terragrunt/first-try.ts";
import { SHIM_MARKER, shimForModule } from "./terragrunt/shim.ts";
import { takesVariables, withFlags } from "./variable-flags.ts";
import { atLeast } from "./versions/constraint.ts";

/** Holdfast does its own waiting for a lock, to show the holder and to tell its own dead run's from anyone else's. */
const LOCKING = ["-input=false", "-lock-timeout=0s"];

export interface EngineOptions extends CommandOptions {
  /** Holdfast's lasting directory for this stack. */
  home: string;
  /** All that `init` depends on, and who owns the lock file. */
  init: { key: string; lockFile: LockFileLoan["owner"]; args: string[]; workspace: string | undefined };
  /** `-var-file` and the like, for each command that evaluates the configuration. */
  variables: string[];
  /** Whether git tracks a lock file that the stack uses. */
  pinnedInGit: boolean;
  /** All of a unit's Terragrunt files. */
  terragruntFiles: string[];
}

export interface PlanOptions {
  /** A plan that will not be applied takes no state lock. */
  lock: boolean;
  destroy?: boolean;
  targets?: string[] | undefined;
  replace?: string[] | undefined;
  args?: string[] | undefined;
}

export interface SavedPlan {
  file: string;
  /** The `-var-file` flags that it was made with. */
  varFiles: string[];
  changes: boolean;
  /** Whether Terragrunt said that it stood in `mock_outputs`. */
  mocked: boolean;
}

/** The engine for one stack, for the length of one run. Every method throws `EngineError` if its command fails. */
export class Engine {
  readonly #options: EngineOptions;
  readonly #commands: Commands;
  /** Holds a hash of what the last `init` worked from. */
  readonly #stamp: string;
  #initialised = false;
  #planFile: string | undefined;
  #plannedBy: EngineCall | undefined;

  constructor(options: EngineOptions) {
    this.#options = options;
    this.#commands = new Commands(options);
    this.#stamp = join(options.home, "initialised");
  }

  /** A private directory, which goes when the run ends. */
  get scratch(): string {
    return this.#options.scratch;
  }

  /** The environment of the latest plan. Unknown for a unit whose engine Terragrunt starts past the bridge. */
  get plannedIn(): NodeJS.ProcessEnv | undefined {
    return this.#plannedBy?.env;
  }

  /** Does nothing where nothing that it depends on has changed since it last ran. */
  async init(): Promise<void> {
    const { environment, init, directory, signal, variables, pinnedInGit } = this.#options;
    if (await this.#isReady()) return;
    await this.close();
    await this.forgetInit();
    if (init.lockFile === "ours") await rm(join(directory, LOCK_FILE), { force: true });
    if (init.lockFile === "committed") await refreshLockFile(directory, environment.places().working);
    const args = ["init", "-input=false", "-no-color", ...environment.initArgs, ...variables, ...init.args];
    if (init.lockFile === "committed" && !args.includes("-upgrade")) args.push("-lockfile=readonly");
    if (await this.#initSpeaksJson()) args.push("-json");
    const attempt = ({ upgrade }: { upgrade: boolean }): Promise<unknown> =>
      withProviderCache({ cache: environment.providerCache, directory, signal, upgrade }, () =>
        keepingStateInPlace(
          environment.places().working,
          () => this.backend(),
          () => this.#commands.run(upgrade ? [...args, "-upgrade"] : args, "init"),
        ),
      );
    const run = async (forgotten: string[]): Promise<void> => {
      await Promise.all(forgotten.map((path) => rm(path, { force: true })));
      await environment.beforeInit?.();
      await attempt({ upgrade: false }).catch((error: unknown) => {
        // A lock file that git does not track is left over from an earlier `init`, and a new clone would not have it.
        if (pinnedInGit || !isEngineError(error, "lock-file-outdated")) throw error;
        return attempt({ upgrade: true });
      });
    };
    const workspace = init.workspace === "default" ? undefined : init.workspace;
    if (environment.kind === "terragrunt") await this.#dropSelection(workspace);
    // With no memory of a local backend, the engine would want to migrate its workspaces' states onto themselves.
    const remembers = workspace !== undefined && (await this.backend()).type === "local";
    await run(environment.backendMemory.slice(remembers ? 1 : 0)).catch((error: unknown) => {
      if (!remembers || !isEngineError(error, "backend-changed")) throw error;
      return run(environment.backendMemory);
    });
    if (workspace !== undefined) await this.#run(["workspace", "select", "-or-create", "-no-color", workspace]);
    await writeFile(this.#stamp, await this.#initKey());
    this.#initialised = true;
  }

  /** Makes the next `init` run. */
  async forgetInit(): Promise<void> {
    await rm(this.#stamp, { force: true });
  }

  async plan({ lock, destroy, targets = [], replace = [], args = [] }: PlanOptions): Promise<SavedPlan> {
    const file = await this.#privateFile("saved.tfplan", "");
    this.#planFile = file;
    const flags = [
      ...(lock ? [] : ["-lock=false"]),
      ...(destroy ? ["-destroy"] : []),
      ...targets.map((target) => `-target=${target}`),
      ...replace.map((address) => `-replace=${address}`),
      ...this.#options.variables,
      ...args,
    ];
    const { exit, stderr, said } = await this.#afterInit(() =>
      this.#commands.run(["plan", "-json", "-detailed-exitcode", ...LOCKING, `-out=${file}`, ...flags], "plan"),
    ).finally(() => {
      this.#plannedBy = this.#commands.call;
    });
    const varFiles = flags.filter((flag) => flag.startsWith("-var-file="));
    // A wrapper script can lose the exit code, and the engine exits with 2 for a routine step too.
    const changes = said.changes || (exit === 2 && !said.routine);
    return { file, varFiles, changes, mocked: /mock outputs provided and returning those/.test(stderr) };
  }

  async show(file: string): Promise<Plan> {
    const args = ["show", "-json", file];
    return JSON.parse(documentIn((await this.#readPastTerragrunt(args)) ?? (await this.#read(args, "plan"))));
  }

  /** A plan that fails still writes its file, with all that it had read and planned, unless it fails very early. */
  async latestPlan(): Promise<Plan | undefined> {
    const file = this.#planFile;
    return file !== undefined && statSync(file, { throwIfNoEntry: false })?.size ? this.show(file) : undefined;
  }

  showText(file: string): Promise<string> {
    return this.#read(["show", "-no-color", file], "plan");
  }

  /** `variables` are the plan's own. */
  async apply({ file, varFiles }: SavedPlan, variables: Plan["variables"] = {}, args: string[] = []): Promise<void> {
    const flags = ["-json", ...LOCKING, ...args];
    const firstTry = firstTryFor(this.#options.terragruntFiles, this.#plannedBy);
    await applyPlan(this.#commands, this.#options, { file, varFiles, variables, flags, firstTry });
  }

  async state(): Promise<State> {
    return parseState(await this.pullState());
  }

  async pullState(): Promise<string> {
    return documentIn(await this.#afterInit(() => this.#read(["state", "pull"], "init")));
  }

  /** The backend's workspaces but for `own`. Those of a local one are found on disk, which spares a command. */
  async otherWorkspaces(own: string): Promise<string[]> {
    const { type, config } = await this.backend();
    const { working } = this.#options.environment.places();
    let names: string[] = [];
    if (type === "local") {
      const folder = resolve(working, String(config.workspace_dir ?? "terraform.tfstate.d"));
      names = ["default", ...((await readdir(folder).catch(ifMissing)) ?? [])];
    } else if (type !== "http") {
      const args = ["workspace", "list"];
      const listing = (await this.#readPastTerragrunt(args)) ?? (await this.#read(args, "init"));
      names = [...listing.matchAll(/^ {2}(\S+)$/gm)].map(([, name = ""]) => name);
    }
    return names.filter((name) => name !== own);
  }

  async stateOfWorkspace(name: string): Promise<State> {
    return parseState(documentIn(await this.#read(["state", "pull"], "init", { env: { TF_WORKSPACE: name } })));
  }

  /** Without `force`, the engine refuses a state that is older than the backend's, or of another lineage. */
  async pushState(state: string, { force }: { force: boolean }): Promise<void> {
    const file = await this.#privateFile("pushed.tfstate", state);
    await this.#afterInit(() => this.#run(["state", "push", ...(force ? ["-force"] : []), file]));
  }

  /** The plain text of a state file that the engine has encrypted for this stack. */
  async decryptState(state: string): Promise<string> {
    const { environment, directory } = this.#options;
    const module = this.#commands.scratchPath("decrypt");
    await writeDecryptingModule(module, environment.places().working, state);
    if (environment.kind !== "terragrunt") {
      const env = { TF_DATA_DIR: undefined, TF_WORKSPACE: undefined };
      return documentIn(await this.#read(["state", "pull"], "init", { cwd: module, env }));
    }
    const site = { directory: this.#commands.scratchPath("shim"), env: environment.env, unit: directory };
    const env = await shimForModule(site, module);
    return documentIn(await this.#read(["state", "pull", `-${SHIM_MARKER}`], "init", { env }));
  }

  /** `output -json`, as printed. Terragrunt can also be asked about another unit's `directory`. */
  async outputs(directory?: string): Promise<string> {
    const args = ["output", "-json"];
    return documentIn(
      await (directory ? this.#commands.read(args, "init", { cwd: directory }) : this.#read(args, "init")),
    );
  }

  async import(address: string, id: string): Promise<void> {
    await this.#commands.run(["import", "-no-color", ...LOCKING, ...this.#options.variables, address, id], "plan");
  }

  /** Drops a resource from state, and leaves the thing itself alone. */
  async remove(address: string): Promise<void> {
    await this.#run(["state", "rm", "-lock-timeout=0s", address]);
  }

  async forceUnlock(id: string): Promise<void> {
    await this.#run(["force-unlock", "-no-color", "-force", id]);
  }

  /** The lock that another command has on the state, found by asking for it. Terragrunt and its hooks are left out. */
  async lockInForce(): Promise<StateLock | undefined> {
    const call = this.#engineAlone(this.#commands.identity?.program ?? "tofu");
    const args = ["state", "rm", "-dry-run", "-no-color", "-lock-timeout=0s", "holdfast_probe.lock"];
    if (!call) return undefined;
    return this.#read(args, "init", { call, quiet: true }).then(
      () => undefined,
      (error: unknown) => (isEngineError(error, "locked") ? error.lock : undefined),
    );
  }

  /** The backend that `init` set up. Its settings may hold secrets. */
  backend(): Promise<{ type: string; config: Record<string, unknown> }> {
    return recordedBackend(this.#options.environment.places().data);
  }

  /** For providers that have kept no client and no credential of the plan's: a unit's hooks need not restart them. */
  keepProviders(): void {
    this.#commands.keepProviders();
  }

  /** Ends the providers that it has kept running. */
  close(): Promise<void> {
    return this.#commands.stopProviders();
  }

  /** Whether a command takes the stack's var files. `undefined` until Terragrunt has shown which engine it runs. */
  async takesVariables(args: string[]): Promise<boolean | undefined> {
    const { engine, env } = this.#options.environment;
    const identity = this.#commands.identity ?? (engine === undefined ? undefined : await identifyEngine(engine, env));
    return takesVariables(args, identity);
  }

  #run(args: string[]): Promise<unknown> {
    return this.#withVariables(args, (all) => this.#commands.run(all, "init"));
  }

  #read(args: string[], deadline: Deadline, how?: Mode): Promise<string> {
    return this.#withVariables(args, (all) => this.#commands.read(all, deadline, how));
  }

  async #withVariables<T>(args: string[], command: (args: string[]) => Promise<T>): Promise<T> {
    const { variables } = this.#options;
    const takes = variables.length > 0 && (await this.takesVariables(args));
    if (takes === false) return command(args);
    return command(withFlags(args, variables)).catch((error: unknown) => {
      if (takes || !isEngineError(error, "takes-no-variables")) throw error;
      return command(args);
    });
  }

  /**
   * A plan file needs nothing from Terragrunt, which would first fetch the outputs of every dependency again. Where
   * it does after all, as for its encryption key, this gives `undefined`.
   */
  async #readPastTerragrunt(args: string[]): Promise<string | undefined> {
    const { environment } = this.#options;
    const call = environment.kind === "terragrunt" ? this.#engineAlone(this.#commands.identity?.program) : undefined;
    if (!call) return undefined;
    return this.#read(args, "plan", { call, quiet: true }).catch((error: unknown) => {
      if (error instanceof EngineError && !error.result.stopped) return undefined;
      throw error;
    });
  }

  /** How to start the engine with no Terragrunt. Where that has gone past the bridge, the unit's inputs are lacking. */
  #engineAlone(program: string | undefined): EngineCall | undefined {
    const { call } = this.#commands;
    if (call && existsSync(call.cwd)) return call;
    const { environment, directory } = this.#options;
    const engine = environment.engine ?? (program && which(program, environment.env, directory));
    return engine ? { engine, cwd: environment.places().working, env: environment.env } : undefined;
  }

  /** What `init` installed can go without Holdfast's knowledge, as when a provider cache is emptied. */
  async #afterInit<T>(command: () => Promise<T>): Promise<T> {
    try {
      return await command();
    } catch (error) {
      const curable = isEngineError(error, "needs-init") || isEngineError(error, "backend-changed");
      if (this.#initialised || !curable) throw error;
      await this.forgetInit();
      await this.init();
      return command();
    }
  }

  /** Terragrunt's copy keeps its workspace, also once the settings name it no more. One that a hook selects is left. */
  async #dropSelection(wanted: string | undefined): Promise<void> {
    const { environment, init, home } = this.#options;
    const mark = join(home, "selects-workspace");
    if (wanted !== undefined) return writeFile(mark, "");
    if (init.workspace === undefined && !existsSync(mark)) return;
    await rm(join(environment.places().data, "environment"), { force: true });
    await rm(mark, { force: true });
  }

  async #isReady(): Promise<boolean> {
    const { environment } = this.#options;
    const intact = environment.dataPaths.some((path) => existsSync(path));
    return intact && (await readFile(this.#stamp, "utf8").catch(ifMissing)) === (await this.#initKey());
  }

  async #initKey(): Promise<string> {
    const { environment, init } = this.#options;
    const shared = await Promise.all(environment.sharedFiles().map((file) => readFile(file, "utf8").catch(ifMissing)));
    return digest([init.key, init.args, init.workspace, environment.identity, environment.providerCache, shared]);
  }

  async #initSpeaksJson(): Promise<boolean> {
    const { engine, env } = this.#options.environment;
    return engine !== undefined && atLeast(await versionOf(engine, env), "1.9");
  }

  async #privateFile(name: string, content: string): Promise<string> {
    const file = this.#commands.scratchPath(name);
    await writeFile(file, content, { mode: 0o600 });
    return file;
  }
}
