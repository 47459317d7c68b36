import { spawn, spawnSync } from "node:child_process";
import { codeOf, UserError } from "../base/errors.ts";
import { signalProcess } from "../base/process-table.ts";

/** Where git runs. A `Repository` is one. */
export interface GitPlace {
  top: string;
  env: NodeJS.ProcessEnv;
}

export interface GitOptions {
  input?: string | Uint8Array;
  /** Added to the place's environment. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Nobody is at a terminal, so git gets a process group of its own, and an abort ends its helpers too. */
  unattended?: boolean;
}

export interface GitResult {
  code: number;
  stdout: Buffer;
  stderr: string;
}

/** Messages in English, since some are matched; no prompt; and no index refresh that could fail the user's own git. */
const QUIET = { LC_ALL: "C", GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0" };

/** Runs git and gives its standard output. A failure is a `UserError` with git's own words. */
export async function git(place: GitPlace, args: string[], options: GitOptions = {}): Promise<string> {
  return succeeded(args, await tryGit(place, args, options)).toString("utf8");
}

/** The paths that a command lists. `args` must have `-z`. */
export async function gitPaths(place: GitPlace, args: string[]): Promise<string[]> {
  return (await git(place, args)).split("\0").filter(Boolean);
}

/** Runs git, for commands whose exit code is an answer. */
export function tryGit(place: GitPlace, args: string[], options: GitOptions = {}): Promise<GitResult> {
  return new Promise((resolve, reject) => {
    const env = { ...place.env, ...QUIET, ...options.env };
    const { signal, unattended } = options;
    const child = spawn("git", args, { cwd: place.top, env, signal, detached: unattended });
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk));
    child.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
    child.on("error", (error) => {
      // A remote helper outlives its git for as long as the server stays silent.
      if (unattended && child.pid !== undefined) signalProcess(-child.pid, "SIGTERM");
      reject(notStarted(place, error));
    });
    child.on("close", (code) =>
      resolve({ code: code ?? 128, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString("utf8") }),
    );
    // Git may exit before it has read its input; its exit code then says why.
    child.stdin.on("error", () => {});
    child.stdin.end(options.input);
  });
}

/** For reads in the middle of evaluating HCL, which cannot wait for a promise. */
export function gitSync(place: GitPlace, args: string[], input: string): Buffer {
  const env = { ...place.env, ...QUIET };
  const result = spawnSync("git", args, { cwd: place.top, env, input, maxBuffer: Number.POSITIVE_INFINITY });
  if (result.error && codeOf(result.error) !== "EPIPE") throw notStarted(place, result.error);
  return succeeded(args, { code: result.status ?? 128, stdout: result.stdout, stderr: result.stderr.toString("utf8") });
}

/** The place for a repository inside another. Variables that a git hook sets would point back at the outer one. */
export function nestedPlace(outer: GitPlace, top: string): GitPlace {
  const cleared = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  return { top, env: { ...outer.env, ...cleared } };
}

function succeeded(args: string[], { code, stdout, stderr }: GitResult): Buffer {
  if (code === 0) return stdout;
  const command = args.find((arg) => /^[a-z-]+$/.test(arg) && !arg.startsWith("-")) ?? "";
  const said = stderr.replace(/(:\/\/)[^/@\s]+@/g, "$1").trim();
  throw new UserError(`git ${command} failed: ${said || `exit code ${code}`}`);
}

function notStarted(place: GitPlace, error: Error): Error {
  if (codeOf(error) !== "ENOENT") return error;
  return new UserError(`cannot run git in ${place.top}`, { hint: "Install git, and put it on PATH.", cause: error });
}
