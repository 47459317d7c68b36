import { execFile } from "node:child_process";
import { accessSync, closeSync, constants, createReadStream, openSync, readSync, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { promisify } from "node:util";
import { UserError } from "../base/errors.ts";

/** The absolute path of a program. A name with a slash is relative to `root`. */
export function which(name: string, env: NodeJS.ProcessEnv, root: string): string | undefined {
  return placesOf(name, env, root).find(isProgram);
}

/** Every program of that name on PATH, in its order. */
export function whichAll(name: string, env: NodeJS.ProcessEnv, root: string): string[] {
  return [...new Set(placesOf(name, env, root))].filter(isProgram);
}

function placesOf(name: string, env: NodeJS.ProcessEnv, root: string): string[] {
  const directories = name.includes("/") ? [root] : (env.PATH ?? "").split(delimiter);
  return directories.map((directory) => resolve(directory, name));
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Whether a program starts with `#!`, as a wrapper around an engine does. */
export function isScript(program: string): boolean {
  const start = Buffer.alloc(2);
  const file = openSync(program, "r");
  try {
    readSync(file, start);
  } finally {
    closeSync(file);
  }
  return start.toString() === "#!";
}

/** Go writes the path of its main package into every program that it builds. */
const MAIN_PACKAGES = ["github.com/opentofu/opentofu/cmd/tofu", "github.com/hashicorp/terraform"].map((path) =>
  Buffer.from(`path\t${path}\n`),
);
const builds = new Map<string, Promise<boolean>>();

/** Whether a program is a build of OpenTofu or Terraform, and no script or version manager in front of one. */
export function isEngineItself(program: string): Promise<boolean> {
  const key = JSON.stringify([program, statSync(program, { throwIfNoEntry: false })?.ctimeMs]);
  const known = builds.get(key) ?? namesAnEngine(program).catch(() => false);
  builds.set(key, known);
  return known;
}

async function namesAnEngine(program: string): Promise<boolean> {
  if (isScript(program)) return false;
  // One copy of the path lies in the last few megabytes, unless the program has kept its symbols.
  const { size } = statSync(program);
  return (await namesAnEngineFrom(program, Math.floor(size * 0.95))) || namesAnEngineFrom(program, 0);
}

async function namesAnEngineFrom(program: string, start: number): Promise<boolean> {
  let edge: Buffer = Buffer.alloc(0);
  for await (const chunk of createReadStream(program, { start, highWaterMark: 1 << 20 }) as AsyncIterable<Buffer>) {
    const seam = Buffer.concat([edge, chunk.subarray(0, 64)]);
    if (MAIN_PACKAGES.some((path) => seam.includes(path) || chunk.includes(path))) return true;
    edge = chunk.subarray(-64);
  }
  return false;
}

/** The engine that the settings name, or else `tofu`, or else `terraform`. */
export function findEngine(name: string | undefined, env: NodeJS.ProcessEnv, root: string): string {
  const found =
    name === undefined ? (which("tofu", env, root) ?? which("terraform", env, root)) : which(name, env, root);
  if (found !== undefined) return found;
  throw new UserError(
    name === undefined ? "neither tofu nor terraform is on PATH" : `the engine ${name} was not found`,
    {
      hint: "install OpenTofu or Terraform, or set `engine` in holdfast.yaml to its path",
    },
  );
}

export function findTerragrunt(env: NodeJS.ProcessEnv, root: string): string {
  const found = which("terragrunt", env, root);
  if (found === undefined)
    throw new UserError("terragrunt is not on PATH", { hint: "install Terragrunt 0.85 or later" });
  return found;
}

export interface EngineIdentity {
  program: "tofu" | "terraform";
  version: string | undefined;
}

/** A version manager's shim answers by the version files around `cwd`. Directories with the same `pins` share an answer. */
export interface Asking {
  cwd: string;
  pins: string;
}

const answers = new Map<string, Promise<string>>();

/** What a program prints when asked for its version. It is asked again only if it failed, or has been replaced. */
export function askVersion(program: string, args: string[], env: NodeJS.ProcessEnv, where?: Asking): Promise<string> {
  const key = JSON.stringify([program, statSync(program, { throwIfNoEntry: false })?.ctimeMs, where?.pins || null]);
  const known =
    answers.get(key) ??
    promisify(execFile)(program, args, {
      cwd: where?.cwd,
      // Holdfast downloads no engine, so a shim must not do that merely for being asked.
      env: { ...env, CHECKPOINT_DISABLE: "1", TENV_AUTO_INSTALL: "false", MISE_NOT_FOUND_AUTO_INSTALL: "false" },
      timeout: 60_000,
    }).then(
      ({ stdout }) => stdout,
      () => {
        answers.delete(key);
        return "";
      },
    );
  answers.set(key, known);
  return known;
}

/** `undefined` if the program does not say. */
export async function identifyEngine(
  engine: string,
  env: NodeJS.ProcessEnv,
  where?: Asking,
): Promise<EngineIdentity | undefined> {
  return identityIn(await askVersion(engine, ["version", "-json"], env, where));
}

/** Both engines use the key `terraform_version`, and only Terraform checks for a newer one. */
function identityIn(json: string): EngineIdentity | undefined {
  const version = /"terraform_version":\s*"([^"]+)"/.exec(json)?.[1];
  return version === undefined
    ? undefined
    : { program: json.includes('"terraform_outdated"') ? "terraform" : "tofu", version };
}

/** Such as `1.11.5`. */
export async function versionOf(engine: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  return (await identifyEngine(engine, env))?.version;
}
