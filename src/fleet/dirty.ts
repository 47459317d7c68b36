import { resolve } from "node:path";
import { findCommit, type Repository, seenFrom } from "../git/repository.ts";
import { revisionTree } from "../git/revision-tree.ts";
import { childOf, type Tree } from "../git/tree.ts";
import { compareFleets, loadBase } from "./affected.ts";
import { SETTINGS_FILE } from "./settings/load.ts";
import type { Fleet } from "./stack.ts";

/**
 * By stack, the inputs that differ between HEAD and the work tree that `fleet` was read from. An edit that moves no
 * fingerprint does not count, and neither does a file that git ignores.
 */
export async function dirtyInputs(
  repo: Repository,
  tree: Tree,
  fleet: Fleet,
  env: NodeJS.ProcessEnv,
): Promise<Map<string, string[]>> {
  const commit = await findCommit(repo, "HEAD");
  const whole = commit && (await revisionTree(seenFrom(repo, repo.top), commit.id));
  if (whole && isAsCommitted(whole, tree, fleet)) return new Map();
  const head = commit && repo.root !== repo.top ? await revisionTree(repo, commit.id) : whole;
  const committed = head ? loadBase(head, env) : { ...fleet, stacks: [] };
  const uncommitted = (name: string): boolean => idIn(head, name) !== idIn(tree, name);
  const dirty = new Map<string, string[]>();
  for (const { path, change, because } of compareFleets(committed, fleet)) {
    const files = because.filter(uncommitted);
    if (change === "added" && files.length === 0 && uncommitted(SETTINGS_FILE)) files.push(SETTINGS_FILE);
    if (change !== "removed" && files.length > 0) dirty.set(path, files);
  }
  return dirty;
}

/** Spares a second reading of the fleet. `head` is seen from the top, and does not list the files of submodules. */
function isAsCommitted(head: Tree, tree: Tree, { stacks, scopes = {} }: Fleet): boolean {
  const read = [
    ...stacks.flatMap(({ inputs }) => inputs.map(({ name }) => name)),
    ...Object.values(scopes).flatMap(Object.keys),
    SETTINGS_FILE,
  ];
  const paths = [
    ...head.files().map((file) => childOf(head.top, file)),
    ...read.map((name) => resolve(tree.root, name)),
  ];
  return !head.entry(".gitmodules") && paths.every((path) => idIn(head, path) === idIn(tree, path));
}

function idIn(tree: Tree | undefined, name: string): string | undefined {
  const entry = tree?.entry(name);
  return entry && entry.type !== "directory" && entry.status !== "ignored" ? tree?.id(name) : undefined;
}
