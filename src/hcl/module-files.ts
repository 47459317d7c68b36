import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { HclFile } from "./ast.ts";
import { parse } from "./parse.ts";

export const LOCK_FILE = ".terraform.lock.hcl";

/** Whether the engine loads a file as part of a module. It skips hidden ones, which editors leave behind. */
export function isModuleFile(path: string): boolean {
  return /(^|\/)[^./][^/]*\.(tf|tofu)(\.json)?$/.test(path);
}

export function isOverrideFile(path: string): boolean {
  return /(^|[/_])override\.(tf|tofu)(\.json)?$/.test(path);
}

/** The configuration files of a module on disk, with override files last. */
export function readModuleFiles(directory: string): HclFile[] {
  const names = (existsSync(directory) ? readdirSync(directory) : [])
    .filter(isModuleFile)
    .sort((a, b) => Number(isOverrideFile(a)) - Number(isOverrideFile(b)) || (a < b ? -1 : 1));
  return readFiles(names.map((name) => join(directory, name)));
}

/** Leaves out any path that is not a file. */
export function readFiles(paths: string[]): HclFile[] {
  return paths
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) => parse(readFileSync(path, "utf8"), path));
}
