import { type ChildProcess, spawn } from "node:child_process";
import { shellCommand } from "../src/base/words.ts";
import { which } from "../src/engine/binary.ts";

export interface ProgramOptions {
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  input?: string | undefined;
  /** Start it as the leader of a process group of its own. */
  detached?: boolean | undefined;
}

export interface Outcome {
  /** `null` if a signal ended it. */
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  done: Promise<Outcome>;
}

export function findProgram(name: string): string | undefined {
  return which(name, process.env, process.cwd());
}

export function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

export function start(program: string, args: readonly string[], options: ProgramOptions = {}): Running {
  const { input, ...spawnOptions } = options;
  const child = spawn(program, args, spawnOptions);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      output[stream] += text;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const done = new Promise<Outcome>((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => resolve({ code, signal, ...output }));
  });
  return { child, output, done };
}

/** Runs a program to its end, whatever its exit code. */
export function run(program: string, args: readonly string[], options?: ProgramOptions): Promise<Outcome> {
  return start(program, args, options).done;
}

/** Runs a program that must exit 0, and returns its standard output. */
export async function succeed(program: string, args: readonly string[], options?: ProgramOptions): Promise<string> {
  const { code, signal, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${shellCommand(program, ...args)} ended with ${code ?? signal}\n${stdout}${stderr}`);
  return stdout;
}
