import { UserError } from "../../base/errors.ts";
import { childOf, type Followed, follow, type Tree } from "../../git/tree.ts";
import { isEngineWritten } from "./file-names.ts";
import { unlessUnreadable } from "./unreadable.ts";

/** A file met on a walk. `name` is the way to it from the start; `path` is where that really leads. */
export interface Walked extends Followed {
  name: string;
}

const MAX_ENTRIES = 1_000_000;

/** Every file under a directory, through symlinks, with absent submodules and dangling links as they are. */
export function walkFiles(tree: Tree, directory: string, limits: { depth: number; ignored: boolean }): Walked[] {
  const files: Walked[] = [];
  let entries = 0;

  function visit(found: Followed, name: string, ancestors: string[]): void {
    if (++entries > MAX_ENTRIES) throw new UserError(`${directory} leads to more than ${MAX_ENTRIES} files`);
    if (found.entry?.status === "ignored" && !limits.ignored) files.push({ ...found, name, entry: undefined });
    else if (found.entry?.type !== "directory") files.push({ ...found, name });
    else if (ancestors.length < limits.depth && !ancestors.includes(found.path)) {
      const way = [...ancestors, found.path];
      for (const child of tree.children(found.path)) {
        if (!isEngineWritten(child)) visit(step(tree, found, child), name === "" ? child : `${name}/${child}`, way);
      }
    }
  }

  visit(follow(tree, directory), "", []);
  return files;
}

/** Goes from a directory that is already resolved to one of its names. A symlink loop there leads nowhere. */
function step(tree: Tree, parent: Followed, name: string): Followed {
  const path = childOf(parent.path, name);
  const entry = tree.entry(path);
  if (entry?.type !== "symlink") return { path, entry, links: parent.links };
  const found = unlessUnreadable(
    () => follow(tree, path),
    () => ({ path, entry: undefined, links: [path] }),
  );
  return { ...found, links: [...parent.links, ...found.links] };
}

/** How many directories deep a glob can reach. */
export function depthOf(glob: string): number {
  return glob.includes("**") ? Number.POSITIVE_INFINITY : glob.split("/").length;
}
