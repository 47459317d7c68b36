/** Runs the engine for one stack, one command at a time, and says whether each command succeeded. */
import { readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import type { ProcessId } from "../../base/process-id.ts";
import type { EngineIdentity } from "../binary.ts";
import type { EngineCall, EngineEnvironment } from "../environment.ts";
import { EngineError, wasKilled } from "../errors.ts";
import { DOCUMENT_LIMIT, type Message } from "../formats/output.ts";
import { ProviderReuse } from "../providers/reuse.ts";
import { answerCalls } from "../terragrunt/bridge.ts";
import type { Involvement } from "../terragrunt/involvement.ts";
import { nearlyFull } from "./disk-space.ts";
import { launch } from "./process.ts";
import { type CommandResult, followCommand } from "./result.ts";
import { Router, type Via } from "./route.ts";

const STARTS_PROVIDERS = new Set(["plan", "show", "apply", "import"]);
const SPEAKS = new Set(["plan", "apply"]);
const AUTO_INIT_WARNING = /Detected that init is needed, but Auto-Init is disabled/;

export interface CommandOptions {
  environment: EngineEnvironment;
  /** The stack's directory. */
  directory: string;
  /** A private directory for this run's output and plan files. */
  scratch: string;
  /** As the setting. Unset, providers are reused only where Holdfast can tell that it is safe. */
  reuseProviders: boolean | undefined;
  /** For a unit, the commands that need Terragrunt. */
  involvement: Involvement;
  timeouts: { init: number; plan: number; apply: number; stop: number };
  signal: AbortSignal;
  locate(file: string): string;
  /** Awaited before the command does anything. One that only `reads` takes no lock and changes nothing. */
  onStart(step: { command: string; files: string; process: ProcessId }, reads: boolean): Promise<void>;
  /** Called once a unit's hooks have run for a plan, and before its engine starts in `working`. */
  beforePlan?(working: string): void;
  onMessage(message: Message): void;
}

export type Deadline = "init" | "plan" | "apply";

export interface Mode extends Via {
  /** Its stdout is an answer to read, not a log. */
  document?: boolean;
  quiet?: boolean;
  /** Variables for this command alone. */
  env?: NodeJS.ProcessEnv;
}

/** What the engine's messages tell, whatever its exit code. */
interface Said {
  anything: boolean;
  error: boolean;
  changes: boolean;
  /** The plan has a step that every plan has, such as the read for a `check` block. */
  routine: boolean;
}

interface Completed extends CommandResult {
  files: string;
  said: Said;
}

export class Commands {
  /** What the engine has said that it is. Terragrunt may have chosen it. */
  identity: EngineIdentity | undefined;
  readonly #options: CommandOptions;
  #files = 0;
  readonly #router: Router;
  readonly #providers: ProviderReuse | undefined;

  constructor(options: CommandOptions) {
    const { reuseProviders, signal, onMessage } = options;
    const scratchPath = (name: string): string => this.scratchPath(name);
    const say = (text: string): void => onMessage({ type: "text", text });
    this.#options = options;
    this.#router = new Router(options);
    if (reuseProviders !== false)
      this.#providers = new ProviderReuse({ vouched: reuseProviders === true, signal, scratchPath, say });
  }

  /** How the engine was last started. For a unit it is known once Terragrunt has started it through the bridge. */
  get call(): EngineCall | undefined {
    return this.#router.call;
  }

  /** A new path in the run's private directory. */
  scratchPath(name: string): string {
    return join(this.#options.scratch, `${this.#files++}-${name}`);
  }

  async run(args: string[], deadline: Deadline, how: Mode = {}): Promise<Completed> {
    const { environment, directory, scratch, signal, timeouts, locate, onStart } = this.#options;
    const { document = false, quiet = false } = how;
    const command = args[0] as string;
    const route = await this.#router.routeOf(args, how);
    const providers = STARTS_PROVIDERS.has(command) ? this.#providers : undefined;
    const addresses =
      route.call && (await (providers?.addressesFor(route.call) ?? this.#providers?.addressesIfRunning()));
    if (signal.aborted) {
      throw new EngineError(command, { exit: "unstarted", stopped: "interrupted", errors: [], stderr: "" }, locate);
    }
    const full = nearlyFull([directory, scratch]);
    if (full)
      throw new UserError(`${full}, so the engine might lose state`, { hint: "Free some space, and run again." });
    if (route.reports) providers?.lookAhead(environment.places());
    const files = this.scratchPath(command);
    const env = { ...route.env, ...(addresses && { TF_REATTACH_PROVIDERS: addresses }), ...how.env };
    const lifeline = addresses || route.reports ? providers?.lifeline() : undefined;
    const running = await launch(
      { argv: [...route.argv, ...args], cwd: route.cwd, env, files, lifeline, channel: route.reports },
      (process) => onStart({ command, files, process }, document),
    );
    if (running.channel) {
      answerCalls(running.channel, async (call) => {
        this.#router.learn(call);
        if (command === "plan") this.#options.beforePlan?.(call.cwd);
        return providers?.addressesFor(call);
      });
    }
    const said: Said = { anything: false, error: false, changes: false, routine: false };
    const onMessage = (message: Message): void => {
      this.#note(message, said);
      if (!quiet && !(route.skipsAutoInit && AUTO_INIT_WARNING.test(message.text))) this.#options.onMessage(message);
    };
    const watch = { signal, deadline: Date.now() + timeouts[deadline], grace: timeouts.stop, document, onMessage };
    const result = await followCommand(running, watch).finally(() => running.channel?.destroy());
    const exitedWell = result.exit === 0 || (command === "plan" && result.exit === 2 && !wasKilled(result));
    // After a failure a provider may have crashed, or still be at work.
    if (!exitedWell) await providers?.stop();
    if (command === "apply") providers?.noteApply();
    // A wrapper script, or Terragrunt's `errors` block, can swallow the exit code of an engine that failed.
    if (exitedWell && !said.anything && SPEAKS.has(command) && args.includes("-json"))
      throw notRun(command, environment);
    if (exitedWell && !said.error) return { ...result, files, said };
    const error = new EngineError(command, result, locate);
    // An engine that fills the disk cannot write that it has.
    const filled = nearlyFull([directory, scratch]);
    if (filled) error.reasons.push(filled);
    throw error;
  }

  /** The standard output of a command that changes nothing. */
  async read(args: string[], deadline: Deadline, how: Mode = {}): Promise<string> {
    const { files } = await this.run(args, deadline, { ...how, document: true });
    if ((await stat(`${files}.out`)).size > DOCUMENT_LIMIT) {
      throw new UserError(`the output of ${args[0]} is larger than ${DOCUMENT_LIMIT >> 20} MiB`, {
        hint: "split the stack",
      });
    }
    const text = await readFile(`${files}.out`, "utf8");
    await rm(`${files}.out`);
    return text;
  }

  /** Lets the running providers serve the next start of Terragrunt too. */
  keepProviders(): void {
    this.#providers?.outlastHooks();
  }

  /** Ends the providers that it has kept running. */
  async stopProviders(): Promise<void> {
    await this.#providers?.close();
  }

  #note({ type, text, diagnostic, planned }: Message, said: Said): void {
    if (type === "version") {
      const [name, version] = text.split(" ");
      this.identity = { program: name === "OpenTofu" ? "tofu" : "terraform", version };
      // Terragrunt may start the engine again after an error, and only its last try counts.
      said.error = said.changes = said.routine = false;
    }
    said.anything ||= type !== "text";
    said.error ||= type === "diagnostic" && diagnostic?.severity === "error";
    said.changes ||= planned === "change";
    said.routine ||= planned === "routine";
  }
}

/** Terragrunt exits with 0 for a unit that it leaves out, and so may a wrapper script. */
function notRun(command: string, { kind }: EngineEnvironment): UserError {
  return new UserError(`no engine ran the ${command}, although the command succeeded`, {
    hint:
      kind === "terragrunt"
        ? "Terragrunt leaves this unit out: see its `exclude` block or `skip`."
        : "If the engine is a wrapper script, it must pass the engine's output on.",
  });
}
