import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { shellCommand } from "../../src/base/words.ts";
import { color } from "../../src/cli/output/style.ts";
import type { Finding } from "../../src/ledger/drift-records.ts";
import type { FleetStatus, StackState } from "../../src/reconcile/status.ts";
import type { Homelab } from "../homelab.ts";
import type { Lab } from "../lab.ts";
import { run } from "../program.ts";
import type { Repository } from "../repository.ts";
import { type EngineLog, logEngines } from "./engine-log.ts";

/** One part of the demo. It throws unless what it shows is true. */
export interface Scene {
  title: string;
  play(stage: Stage): Promise<void>;
}

const TERMINAL = ["TERM", "NO_COLOR", "FORCE_COLOR"];

/** The homelab and the built CLI, as the scenes use them. */
export class Stage {
  readonly lab: Lab;
  readonly fleet: Repository;
  readonly secrets: readonly string[];
  readonly engines: EngineLog;
  readonly signal: AbortSignal;
  readonly #cli: string;
  readonly #env: NodeJS.ProcessEnv;

  constructor(lab: Lab, homelab: Homelab, cli: string, signal: AbortSignal) {
    this.lab = lab;
    this.fleet = homelab.repository;
    this.secrets = homelab.secrets;
    this.engines = logEngines(lab);
    this.signal = signal;
    this.#cli = cli;
    const terminal = Object.fromEntries(TERMINAL.map((name) => [name, process.env[name]]));
    this.#env = { ...lab.env, ...terminal, PATH: this.engines.PATH };
  }

  say(text: string): void {
    console.log(`\n${text}`);
  }

  /** Ends a scene with what its assertions have shown. */
  conclude(text: string): void {
    console.log(`\n${color.green("checked")}  ${text}`);
  }

  /** Replaces text that must be there, and commits. */
  edit(path: string, from: string, to: string, message: string): void {
    const text = this.fleet.read(path);
    assert.ok(text.includes(from), `${path} does not contain ${from}`);
    this.fleet.commit({ [path]: text.replace(from, () => to) }, message);
  }

  /** Prints a command, and starts it on the terminal. */
  start(args: readonly string[], env: NodeJS.ProcessEnv = {}): { child: ChildProcess; exit: Promise<number | null> } {
    this.signal.throwIfAborted();
    console.log(`\n${color.dim("$")} ${color.bold(shellCommand("holdfast", ...args))}`);
    this.engines.clear();
    const child = spawn(process.execPath, [this.#cli, ...args], {
      cwd: this.fleet.dir,
      env: { ...this.#env, ...env },
      stdio: ["ignore", "inherit", "inherit"],
    });
    const interrupt = (): boolean => child.kill();
    this.signal.addEventListener("abort", interrupt);
    const exit = once(child, "exit").then(() => {
      this.signal.removeEventListener("abort", interrupt);
      return child.exitCode;
    });
    return { child, exit };
  }

  /** Shows a command, which must end with `code`. */
  async show(args: readonly string[], code = 0): Promise<void> {
    const actual = await this.start(args).exit;
    assert.equal(actual, code, `holdfast ${args.join(" ")} exited with ${actual}, not ${code}`);
  }

  /** Runs a command out of sight, for its JSON. */
  async ask<Json>(...args: string[]): Promise<Json> {
    const { stdout } = await run(process.execPath, [this.#cli, ...args, "--json"], {
      cwd: this.fleet.dir,
      env: this.#env,
    });
    return JSON.parse(stdout) as Json;
  }

  /** What the last `drift` left in the ledger. */
  async findings(): Promise<Finding[]> {
    const { stacks } = await this.ask<FleetStatus>("status");
    return stacks.flatMap((stack) => stack.findings ?? []);
  }

  /** The stacks that `status` shows in any state but `state`, sorted. */
  async stacksNot(state: StackState): Promise<string[]> {
    const { stacks } = await this.ask<FleetStatus>("status");
    return stacks.flatMap((stack) => (stack.state === state ? [] : stack.path)).sort();
  }
}
