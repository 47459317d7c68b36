import { existsSync } from "node:fs";
import { join } from "node:path";
import { blobReader } from "./blobs.ts";
import { findCommit, type Repository } from "./repository.ts";
import { type GitPlace, git, nestedPlace } from "./run.ts";
import { absoluteIn, childOf, DIRECTORY, type Entry, nameIn, namesUnder, type Tree } from "./tree.ts";

interface Stored {
  entry: Entry;
  id: string;
  read: ReturnType<typeof blobReader>;
}

const FILE: Entry = { type: "file", status: "tracked" };
const BY_MODE: Record<string, Entry> = {
  "120000": { type: "symlink", status: "tracked" },
  "160000": { type: "submodule", status: "tracked" },
};

export function entryOfMode(mode: string): Entry {
  return BY_MODE[mode] ?? FILE;
}

/** The files of one commit, from git objects alone. `commit` is an id, as `resolveCommit` gives it. */
export async function revisionTree(repo: Repository, commit: string): Promise<Tree> {
  const stored = new Map<string, Stored>();
  const own = await listInto(stored, repo, commit);
  const directories = directoriesOf(stored.keys());
  const { root, top } = repo;
  let files: string[] | undefined;

  function at(path: string): Stored {
    const found = stored.get(absoluteIn(root, path));
    if (!found) throw new Error(`${path} is not a file of ${commit}`);
    return found;
  }

  const tree: Tree = {
    root,
    top,
    cacheDirectory: cacheDirectoryOf(repo),
    files: () => (files ??= namesUnder(root, own)),
    entry(path) {
      const absolute = absoluteIn(root, path);
      return stored.get(absolute)?.entry ?? (directories.has(absolute) ? DIRECTORY : undefined);
    },
    children: (path) => directories.get(absoluteIn(root, path))?.sort() ?? [],
    id: (path) => at(path).id,
    read: (path) => at(path).read(absoluteIn(root, path), nameIn(tree, absoluteIn(root, path))),
    reread: () => tree,
  };
  return tree;
}

export function cacheDirectoryOf(repo: Repository): string {
  return join(repo.gitDir, "holdfast", "cache");
}

/** Adds a commit's entries, with those of each submodule that is at hand. Gives the paths of its own files. */
async function listInto(stored: Map<string, Stored>, place: GitPlace, commit: string): Promise<Iterable<string>> {
  const ids = new Map<string, string>();
  const read = blobReader(place, ids);
  for (const line of (await git(place, ["ls-tree", "-r", "-z", "--full-tree", commit])).split("\0")) {
    if (line === "") continue;
    const tab = line.indexOf("\t");
    const path = childOf(place.top, line.slice(tab + 1));
    const id = line.slice(line.indexOf(" ", 7) + 1, tab);
    const entry = entryOfMode(line.slice(0, 6));
    const nested = entry.type === "submodule" && existsSync(join(path, ".git")) && nestedPlace(place, path);
    if (nested && (await findCommit(nested, id))) {
      await listInto(stored, nested, id);
      continue;
    }
    stored.set(path, { entry, id, read });
    if (entry.type !== "submodule") ids.set(path, id);
  }
  return ids.keys();
}

/** The names in each directory on the way to these paths. */
export function directoriesOf(paths: Iterable<string>): Map<string, string[]> {
  const directories = new Map<string, string[]>();
  for (let path of paths) {
    while (path !== "/") {
      const slash = path.lastIndexOf("/");
      const parent = path.slice(0, slash) || "/";
      const siblings = directories.get(parent);
      if (siblings) {
        siblings.push(path.slice(slash + 1));
        break;
      }
      directories.set(parent, [path.slice(slash + 1)]);
      path = parent;
    }
  }
  return directories;
}
