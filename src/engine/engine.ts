import { existsSync } from "node:fs";
import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../base/digest.ts";
import { ifMissing, UserError } from "../base/errors.ts";
import type { ProcessId } from "../base/process-id.ts";
import { atLeast, versionOf, which } from "./binary.ts";
import type { Invocation } from "./invocation.ts";
import { LOCK_FILE, type LockFileLoan } from "./lock-file.ts";
import { documentIn, type Message } from "./output.ts";
import type { Plan } from "./plan.ts";
import { launch } from "./process.ts";
import { withProviderCache } from "./provider-cache.ts";
import { hostProviders, type ProviderHost } from "./provider-host.ts";
import { reusableProviders } from "./reusable-providers.ts";
import { parseState, type State } from "./state.ts";
import { EngineError, followStep, type StepResult } from "./step.ts";

const DOCUMENT_LIMIT = 256 << 20;
/** Holdfast does its own waiting for a lock, to show the holder and to tell its own dead run's from anyone else's. */
const LOCKING = ["-input=false", "-lock-timeout=0s"];

const STARTS_PROVIDERS = new Set(["plan", "show", "apply", "import"]);

export interface EngineOptions {
  invocation: Invocation;
  /** The stack's directory. */
  directory: string;
  /** Holdfast's lasting directory for this stack. */
  home: string;
  /** A private directory for this run's output and plan files. */
  scratch: string;
  /** All that `init` depends on, and who owns the lock file. */
  init: { key: string; lockFile: LockFileLoan["owner"]; args: string[]; workspace: string | undefined };
  /** `-var-file` and the like, for each command that evaluates the configuration. */
  variables: string[];
  /** Run the Kubernetes and Helm providers once for all commands, where that is safe. */
  reuseProviders: boolean;
  timeouts: { init: number; plan: number; apply: number; stop: number };
  signal: AbortSignal;
  locate(file: string): string;
  /** Awaited before the command does anything. One that only `reads` takes no lock and changes nothing. */
  onStart(step: { command: string; files: string; process: ProcessId }, reads: boolean): Promise<void>;
  onMessage(message: Message): void;
}

export interface PlanOptions {
  /** A plan that will not be applied takes no state lock. */
  lock: boolean;
  destroy?: boolean;
  targets?: string[] | undefined;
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

interface How {
  /** Its stdout is an answer to read, not a log. */
  document?: boolean;
  quiet?: boolean;
  cwd?: string | undefined;
  argv?: string[];
}

/** The engine for one stack, for the length of one run. Every method throws `EngineError` if its command fails. */
export class Engine {
  readonly #options: EngineOptions;
  #steps = 0;
  #initialised = false;
  /** What the engine has said that it is. Terragrunt may have chosen it. */
  #heard: { program: "tofu" | "terraform"; version: string | undefined } | undefined;
  #providers: Promise<ProviderHost | undefined> | undefined;

  constructor(options: EngineOptions) {
    this.#options = options;
  }

  /** Does nothing where nothing that it depends on has changed since it last ran. */
  async init(): Promise<void> {
    const { invocation, init, home, directory, signal } = this.#options;
    const stamp = join(home, "initialised");
    const key = digest([init.key, init.args, init.workspace, invocation.identity, invocation.providerCache]);
    const intact = invocation.dataPaths.some((path) => existsSync(path));
    if (intact && (await readFile(stamp, "utf8").catch(ifMissing)) === key) return;
    await this.close();
    await rm(stamp, { force: true });
    await Promise.all(invocation.backendMemory.map((path) => rm(path, { force: true })));
    if (init.lockFile === "ours") await rm(join(directory, LOCK_FILE), { force: true });
    const args = ["init", "-input=false", "-no-color", ...invocation.initArgs, ...init.args];
    if (init.lockFile === "committed" && !args.includes("-upgrade")) args.push("-lockfile=readonly");
    if (await this.#initSpeaksJson()) args.push("-json");
    await withProviderCache({ cache: invocation.providerCache, directory, signal }, () => this.#run(args, "init"));
    if (init.workspace !== undefined && init.workspace !== "default") {
      await this.#run(["workspace", "select", "-or-create", "-no-color", init.workspace], "init");
    }
    await writeFile(stamp, key);
    this.#initialised = true;
  }

  async plan({ lock, destroy, targets = [], args = [] }: PlanOptions): Promise<SavedPlan> {
    const file = join(this.#options.scratch, `${this.#steps}.tfplan`);
    await writeFile(file, "", { mode: 0o600 });
    const flags = [
      ...(lock ? [] : ["-lock=false"]),
      ...(destroy ? ["-destroy"] : []),
      ...targets.map((target) => `-target=${target}`),
      ...this.#options.variables,
      ...args,
    ];
    const { exit, stderr } = await this.#afterInit(() =>
      this.#run(["plan", "-json", "-detailed-exitcode", ...LOCKING, `-out=${file}`, ...flags], "plan"),
    );
    const varFiles = flags.filter((flag) => flag.startsWith("-var-file="));
    return { file, varFiles, changes: exit === 2, mocked: /mock outputs provided and returning those/.test(stderr) };
  }

  async show(file: string): Promise<Plan> {
    const args = ["show", "-json", file];
    return JSON.parse(documentIn((await this.#readPastTerragrunt(args)) ?? (await this.#read(args, "plan"))));
  }

  showText(file: string): Promise<string> {
    return this.#read(["show", "-no-color", file], "plan");
  }

  async apply({ file, varFiles }: SavedPlan, args: string[] = []): Promise<void> {
    // Engines with ephemeral variables read all variables again, and refuse any that differs. Older ones refuse the flag.
    const rereads = atLeast(this.#heard?.version, this.#heard?.program === "tofu" ? "1.11" : "1.10");
    await this.#run(["apply", "-json", ...LOCKING, ...(rereads ? varFiles : []), ...args, file], "apply");
  }

  async state(): Promise<State> {
    return parseState(await this.pullState());
  }

  async pullState(): Promise<string> {
    return documentIn(await this.#afterInit(() => this.#read(["state", "pull"], "init")));
  }

  /** Replaces the state, whatever its lineage. */
  async pushState(state: string): Promise<void> {
    const file = join(this.#options.scratch, "pushed.tfstate");
    await writeFile(file, state, { mode: 0o600 });
    await this.#run(["state", "push", "-force", file], "init");
  }

  /** `output -json`, as printed. Terragrunt can also be asked about another unit's `directory`. */
  async outputs(directory?: string): Promise<string> {
    return documentIn(await this.#read(["output", "-json"], "init", { cwd: directory }));
  }

  async providerSchemas(): Promise<unknown> {
    return JSON.parse(documentIn(await this.#read(["providers", "schema", "-json"], "plan")));
  }

  async import(address: string, id: string): Promise<void> {
    await this.#run(["import", "-no-color", ...LOCKING, ...this.#options.variables, address, id], "plan");
  }

  /** Drops a resource from state, and leaves the thing itself alone. */
  async remove(address: string): Promise<void> {
    await this.#run(["state", "rm", "-lock-timeout=0s", address], "init");
  }

  async forceUnlock(id: string): Promise<void> {
    await this.#run(["force-unlock", "-no-color", "-force", id], "init");
  }

  /** The type of the backend that `init` set up. */
  async backend(): Promise<string> {
    const recorded = await readFile(join(this.#options.invocation.places().data, "terraform.tfstate"), "utf8").catch(
      ifMissing,
    );
    return JSON.parse(recorded ?? "{}").backend?.type ?? "local";
  }

  /** Ends the providers that it has kept running. */
  async close(): Promise<void> {
    const providers = this.#providers;
    this.#providers = undefined;
    (await providers)?.stop();
  }

  /**
   * Never through Terragrunt. It can give the engine an environment that Holdfast does not see, and with it another
   * cluster, and would hand the providers to the engines of the unit's dependencies too.
   */
  #hostedProviders(command: string): Promise<ProviderHost | undefined> | undefined {
    const { reuseProviders, invocation, directory, scratch, signal } = this.#options;
    const { kind, env } = invocation;
    if (!reuseProviders || kind === "terragrunt" || env.TF_REATTACH_PROVIDERS || !STARTS_PROVIDERS.has(command))
      return undefined;
    this.#providers ??= reusableProviders(directory, invocation.places().data).then(async (providers) => {
      const host = await hostProviders(providers, {
        cwd: directory,
        env,
        files: join(scratch, `${this.#steps++}-providers`),
        signal,
      });
      const names = host ? providers.map(({ source }) => source).join(", ") : "no provider";
      this.#options.onMessage({ type: "text", text: `reusing ${names}` });
      return host;
    });
    return this.#providers;
  }

  /**
   * A plan file needs nothing from Terragrunt, which would first fetch the outputs of every dependency again. Where
   * it does after all, as for its encryption key, this gives `undefined`.
   */
  async #readPastTerragrunt(args: string[]): Promise<string | undefined> {
    const { invocation, directory } = this.#options;
    const program = invocation.engine ?? (this.#heard && which(this.#heard.program, invocation.env, directory));
    if (invocation.kind !== "terragrunt" || !program) return undefined;
    return this.#read(args, "plan", { cwd: invocation.places().working, argv: [program], quiet: true }).catch(
      (error: unknown) => {
        if (error instanceof EngineError && !error.result.stopped) return undefined;
        throw error;
      },
    );
  }

  /** What `init` installed can go without Holdfast's knowledge, as when a provider cache is emptied. */
  async #afterInit<T>(command: () => Promise<T>): Promise<T> {
    try {
      return await command();
    } catch (error) {
      const asksForInit =
        error instanceof EngineError &&
        /(tofu|terraform)\s+init|Required plugins|Failed to load plugin/.test(error.message);
      if (this.#initialised || !asksForInit) throw error;
      await rm(join(this.#options.home, "initialised"), { force: true });
      await this.init();
      return command();
    }
  }

  async #initSpeaksJson(): Promise<boolean> {
    const { engine, env } = this.#options.invocation;
    return engine !== undefined && atLeast(await versionOf(engine, env), "1.9");
  }

  async #read(args: string[], deadline: "init" | "plan", how: How = {}): Promise<string> {
    const { files } = await this.#run(args, deadline, { ...how, document: true });
    if ((await stat(`${files}.out`)).size > DOCUMENT_LIMIT) {
      throw new UserError(`the output of ${args[0]} is larger than ${DOCUMENT_LIMIT >> 20} MiB`, {
        hint: "split the stack",
      });
    }
    const text = await readFile(`${files}.out`, "utf8");
    await rm(`${files}.out`);
    return text;
  }

  async #run(
    args: string[],
    deadline: "init" | "plan" | "apply",
    how: How = {},
  ): Promise<StepResult & { files: string }> {
    const { invocation, directory, scratch, signal, timeouts, locate, onStart } = this.#options;
    const { document = false, quiet = false, cwd = directory, argv = invocation.argv } = how;
    const command = args[0] as string;
    const providers = await this.#hostedProviders(command);
    if (signal.aborted) {
      throw new EngineError(command, { exit: "unstarted", stopped: "interrupted", errors: [], stderr: "" }, locate);
    }
    const files = join(scratch, `${this.#steps++}-${command}`);
    const running = await launch(
      {
        argv: [...argv, ...args],
        cwd,
        env: { ...invocation.env, ...providers?.env },
        files,
        lifeline: providers?.lifeline,
      },
      (process) => onStart({ command, files, process }, document),
    );
    const onMessage = (message: Message): void => {
      if (message.type === "version") {
        const [name, version] = message.text.split(" ");
        this.#heard = { program: name === "OpenTofu" ? "tofu" : "terraform", version };
      }
      if (!quiet) this.#options.onMessage(message);
    };
    const watch = { signal, deadline: Date.now() + timeouts[deadline], grace: timeouts.stop, document, onMessage };
    const result = await followStep(running, watch);
    const succeeded = result.exit === 0 || (command === "plan" && result.exit === 2 && result.errors.length === 0);
    if (!succeeded) throw new EngineError(command, result, locate);
    return { ...result, files };
  }
}
