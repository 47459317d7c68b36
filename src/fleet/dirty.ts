import { findCommit, type Repository } from "../git/repository.ts";
import { revisionTree } from "../git/revision-tree.ts";
import type { Tree } from "../git/tree.ts";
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
  const head = commit && (await revisionTree(repo, commit.id));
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

function idIn(tree: Tree | undefined, name: string): string | undefined {
  const entry = tree?.entry(name);
  return entry && entry.type !== "directory" && entry.status !== "ignored" ? tree?.id(name) : undefined;
}
