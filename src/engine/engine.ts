import { existsSync } from "node:fs";
import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../base/digest.ts";
import { ifMissing, UserError } from "../base/errors.ts";
import type { ProcessId } from "../base/process-id.ts";
import { versionOf } from "./binary.ts";
import type { Invocation } from "./invocation.ts";
import { LOCK_FILE } from "./lock-file.ts";
import { documentIn, type Message } from "./output.ts";
import type { Plan } from "./plan.ts";
import { launch } from "./process.ts";
import { withProviderCache } from "./provider-cache.ts";
import { parseState, type State } from "./state.ts";
import { EngineError, followStep, type StepResult } from "./step.ts";

const DOCUMENT_LIMIT = 256 << 20;
/** Holdfast does its own waiting for a lock, to show the holder and to tell its own dead run's from anyone else's. */
const LOCKING = ["-input=false", "-lock-timeout=0s"];

export interface EngineOptions {
  invocation: Invocation;
  /** The stack's directory. */
  directory: string;
  /** Holdfast's lasting directory for this stack. */
  home: string;
  /** A private directory for this run's output and plan files. */
  scratch: string;
  /** All that `init` depends on, and who owns the lock file. */
  init: { key: string; lockFile: "committed" | "ours" | "theirs"; args: string[]; workspace: string | undefined };
  /** `-var-file` and the like, for each command that evaluates the configuration. */
  variables: string[];
  timeouts: { init: number; plan: number; apply: number; stop: number };
  signal: AbortSignal;
  locate(file: string): string;
  /** Awaited before the command does anything. */
  onStart(step: { command: string; files: string; process: ProcessId }): Promise<void>;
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
  changes: boolean;
  /** Whether Terragrunt said that it stood in `mock_outputs`. */
  mocked: boolean;
}

/** The engine for one stack, for the length of one run. Every method throws `EngineError` if its command fails. */
export class Engine {
  readonly #options: EngineOptions;
  #steps = 0;
  #initialised = false;

  constructor(options: EngineOptions) {
    this.#options = options;
  }

  /** Does nothing where nothing that it depends on has changed since it last ran. */
  async init(): Promise<void> {
    const { invocation, init, home, directory } = this.#options;
    const stamp = join(home, "initialised");
    const key = digest([init.key, init.args, init.workspace, invocation.identity, invocation.providerCache]);
    const intact = invocation.dataPaths.some((path) => existsSync(path));
    if (intact && (await readFile(stamp, "utf8").catch(ifMissing)) === key) return;
    await rm(stamp, { force: true });
    await Promise.all(invocation.backendMemory.map((path) => rm(path, { force: true })));
    if (init.lockFile === "ours") await rm(join(directory, LOCK_FILE), { force: true });
    const args = ["init", "-input=false", "-no-color", ...invocation.initArgs, ...init.args];
    if (init.lockFile === "committed" && !args.includes("-upgrade")) args.push("-lockfile=readonly");
    if (await this.#initSpeaksJson()) args.push("-json");
    const cache = {
      cache: invocation.providerCache,
      lockFilePath: join(directory, LOCK_FILE),
      signal: this.#options.signal,
    };
    await withProviderCache(cache, () => this.#run(args, "init"));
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
    return { file, changes: exit === 2, mocked: /mock outputs provided and returning those/.test(stderr) };
  }

  async show(file: string): Promise<Plan> {
    return JSON.parse(documentIn(await this.#read(["show", "-json", file], "plan")));
  }

  showText(file: string): Promise<string> {
    return this.#read(["show", "-no-color", file], "plan");
  }

  async apply(file: string, args: string[] = []): Promise<void> {
    await this.#run(["apply", "-json", ...LOCKING, ...args, file], "apply");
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
    return documentIn(await this.#read(["output", "-json"], "init", directory));
  }

  async providerSchemas(): Promise<unknown> {
    return JSON.parse(documentIn(await this.#read(["providers", "schema", "-json"], "plan")));
  }

  async import(address: string, id: string): Promise<void> {
    await this.#run(["import", "-no-color", ...LOCKING, ...this.#options.variables, address, id], "plan");
  }

  async forceUnlock(id: string): Promise<void> {
    await this.#run(["force-unlock", "-no-color", "-force", id], "init");
  }

  /** The type of the backend that `init` set up. */
  async backend(): Promise<string> {
    const [recorded] = await this.#options.invocation.backendRecords();
    return recorded === undefined ? "local" : (JSON.parse(await readFile(recorded, "utf8")).backend?.type ?? "local");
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
    const version = engine === undefined ? undefined : await versionOf(engine, env);
    return version !== undefined && version.localeCompare("1.9", "en", { numeric: true }) >= 0;
  }

  async #read(args: string[], deadline: "init" | "plan", cwd?: string): Promise<string> {
    const { files } = await this.#run(args, deadline, { document: true, cwd });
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
    { document = false, cwd = this.#options.directory } = {},
  ): Promise<StepResult & { files: string }> {
    const { invocation, scratch, signal, timeouts, locate, onStart, onMessage } = this.#options;
    const command = args[0] as string;
    if (signal.aborted) {
      throw new EngineError(command, { exit: "unstarted", stopped: "interrupted", errors: [], stderr: "" }, locate);
    }
    const files = join(scratch, `${this.#steps++}-${command}`);
    const running = await launch(
      { argv: [...invocation.argv, ...args], cwd, env: { ...invocation.env, PWD: cwd }, files },
      (process) => onStart({ command, files, process }),
    );
    const watch = { signal, deadline: Date.now() + timeouts[deadline], grace: timeouts.stop, document, onMessage };
    const result = await followStep(running, watch);
    const succeeded = result.exit === 0 || (command === "plan" && result.exit === 2 && result.errors.length === 0);
    if (!succeeded) throw new EngineError(command, result, locate);
    return { ...result, files };
  }
}
