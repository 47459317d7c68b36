/** A unit whose source is not in this repository: what stands in for it, and where its files are kept once fetched. */
import { existsSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { filesOfCopy, STACK_DIRECTORY } from "../../../engine/terragrunt/copies.ts";
import { childOf, follow, isWithin, type Tree } from "../../../git/tree.ts";
import { printString } from "../../../hcl/print.ts";
import { alternatives, elementsOf, type Value } from "../../../hcl/value.ts";
import { escapeGlob } from "../../globs.ts";
import { SETTINGS_FILE } from "../../settings/load.ts";
import type { Stack } from "../../stack.ts";
import { REMOTE_SOURCE } from "../unit.ts";
import { type GeneratedFile, writtenFile } from "./overlay.ts";

const SHARED_CONFIG = /^(?!\.|terragrunt\.(stack|values|autoinclude)).*\.hcl$/;
const SHARED_DATA = /^[^.].*\.(ya?ml|json|tfvars)$/;

/** `undefined` where the tree has no place to keep anything. */
export function fetchedDirectory({ cacheDirectory }: Pick<Tree, "cacheDirectory">, key: string): string | undefined {
  return cacheDirectory && join(dirname(cacheDirectory), "sources", key);
}

/** A run deletes the kept files of a source that has moved. A fleet that was read with them has to be read again. */
export function hasLostSource(tree: Tree, { generation = [] }: Pick<Stack, "generation">): boolean {
  return generation.some(({ copies }) =>
    copies.some(({ remote }) => remote?.fetched && !existsSync(fetchedDirectory(tree, remote.key) ?? "")),
  );
}

export function sourceMoved(directory: string): string {
  return `the source of ${directory} has changed since it was fetched, and its dependencies may have too`;
}

/** For a run on another machine, which cannot delete the files that are kept here. `reasons` are those of its failure. */
export async function dropMovedSources(
  cacheDirectory: string,
  { generation = [] }: Stack,
  reasons: string[],
): Promise<void> {
  for (const { directory, remote } of generation.flatMap(({ copies }) => copies)) {
    const kept = remote && fetchedDirectory({ cacheDirectory }, remote.key);
    if (kept && reasons.some((reason) => reason.includes(sourceMoved(directory))))
      await rm(kept, { recursive: true, force: true });
  }
}

export function fetchedFiles(tree: Tree, key: string): Map<string, GeneratedFile> | undefined {
  const directory = fetchedDirectory(tree, key);
  if (directory === undefined || !existsSync(directory)) return undefined;
  return new Map(filesOfCopy(directory).map((name) => [name, writtenFile(readFileSync(join(directory, name)))]));
}

/**
 * A terragrunt.hcl that reads all that the real one is likely to: each configuration and data file in the directories
 * above it, which is where `find_in_parent_folders` looks, and whatever its values name.
 */
export function standIn(tree: Tree, copy: string, stackDirectory: string, source: string, values: Value): string {
  const above = filesAbove(tree, copy);
  const includes = above.flatMap(({ name, path }) => (SHARED_CONFIG.test(name) ? [path] : []));
  const data = above.flatMap(({ name, path }) => (SHARED_DATA.test(name) && name !== SETTINGS_FILE ? [path] : []));
  const named = stringsIn(values)
    .filter((text) => /[./]/.test(text) && !/[\0\n]/.test(text) && text.length < 256)
    .flatMap((text) => [resolve(stackDirectory, text), resolve(copy, text)])
    .filter((path) => isWithin(tree.top, path) && !isWithin(path, copy) && !path.includes(`/${STACK_DIRECTORY}/`));
  const reads = [...data, ...named].flatMap((path) => {
    const { entry } = follow(tree, path);
    if (entry === undefined || entry.status === "ignored") return [];
    const glob = `${escapeGlob(path)}/**`;
    return entry.type === "directory"
      ? `mark_glob_as_read(${printString(glob)})`
      : `mark_as_read(${printString(path)})`;
  });
  return [
    ...includes.map(
      (path, index) => `include "${index}" {\npath = ${printString(path)}\nmerge_strategy = "no_merge"\n}`,
    ),
    `terraform {\nsource = ${printString(REMOTE_SOURCE.test(source) ? source : `remote::${source}`)}\n}`,
    `locals {\nread = [${reads.join(", ")}]\n}\n`,
  ].join("\n");
}

function filesAbove(tree: Tree, directory: string): { name: string; path: string }[] {
  if (directory === tree.top || directory === "/") return [];
  const parent = dirname(directory);
  const files = tree.children(parent).flatMap((name) => {
    const path = childOf(parent, name);
    const entry = tree.entry(path);
    return entry && entry.type !== "directory" && entry.status !== "ignored" ? [{ name, path }] : [];
  });
  return [...files, ...filesAbove(tree, parent)];
}

function stringsIn(value: Value): string[] {
  return alternatives(value).flatMap((option) =>
    typeof option === "string" ? [option] : (elementsOf(option) ?? []).flatMap(([, item]) => stringsIn(item)),
  );
}
