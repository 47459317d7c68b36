import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { HclFile } from "./ast.ts";
import { parse } from "./parse.ts";

/** The configuration files of a module on disk, with override files last. */
export function readModuleFiles(directory: string): HclFile[] {
  const isOverride = (name: string): number => Number(/(^|_)override\./.test(name));
  const names = (existsSync(directory) ? readdirSync(directory) : [])
    .filter((name) => /^[^.#].*\.(tf|tofu)(\.json)?$/.test(name))
    .sort((a, b) => isOverride(a) - isOverride(b) || (a < b ? -1 : 1));
  return readFiles(names.map((name) => join(directory, name)));
}

/** Leaves out any path that is not a file. */
export function readFiles(paths: string[]): HclFile[] {
  return paths
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) => parse(readFileSync(path, "utf8"), path));
}
