import { dirname, join } from "node:path";
import { type Repository, resolveCommit } from "./repository.ts";
import { directoriesOf, revisionTree } from "./revision-tree.ts";
import { gitSync } from "./run.ts";
import { absoluteIn, childOf, DIRECTORY, type Tree } from "./tree.ts";
import { workTree } from "./work-tree.ts";

/** The work tree as it will be once `paths`, given from the repository's top, have been checked out from `commit`. */
export async function patchedWorkTree(repo: Repository, commit: string, paths: string[]): Promise<Tree> {
  if (paths.length === 0) return workTree(repo);
  const [onDisk, revision] = await Promise.all([workTree(repo), revisionTree(repo, commit)]);
  const names = new Map(paths.map((path) => [join(repo.top, path), path]));
  const read = (path: string): Buffer => {
    const name = revision.entry(path)?.type === "file" ? names.get(path) : undefined;
    // Through the filters of a checkout, so that a git-crypt file is unlocked.
    return name === undefined ? revision.read(path) : gitSync(repo, ["cat-file", "--filters", `${commit}:${name}`], "");
  };
  return patchedTree(onDisk, { ...revision, read }, new Set(names.keys()));
}

/** The work tree, with what a sparse checkout leaves out as HEAD has it. */
export async function wholeWorkTree(repo: Repository): Promise<Tree> {
  const onDisk = await workTree(repo);
  if (!onDisk.sparse?.length) return onDisk;
  const head = await revisionTree(repo, (await resolveCommit(repo, "HEAD")).id);
  return patchedTree(onDisk, head, new Set(onDisk.sparse));
}

function patchedTree(onDisk: Tree, revision: Tree, patched: ReadonlySet<string>): Tree {
  const directories = directoriesOf([...patched].filter((path) => revision.entry(path)));
  const absolute = (path: string): string => absoluteIn(onDisk.root, path);
  // A patched path may be a submodule, or a directory that takes the place of a file.
  const isPatched = (path: string): boolean => patched.has(path) || (path !== "/" && isPatched(dirname(path)));
  const over = (work: Tree): Tree => ({
    ...work,
    files: () =>
      [
        ...work.files().filter((file) => !isPatched(absolute(file))),
        ...revision.files().filter((file) => isPatched(absolute(file))),
      ].sort(),
    entry(path) {
      if (isPatched(absolute(path))) return revision.entry(path);
      return directories.has(absolute(path)) ? DIRECTORY : work.entry(path);
    },
    children(path) {
      if (isPatched(absolute(path))) return revision.children(path);
      const kept = work.children(path).filter((name) => !patched.has(childOf(absolute(path), name)));
      return [...new Set([...kept, ...(directories.get(absolute(path)) ?? [])])].sort();
    },
    id: (path) => (isPatched(absolute(path)) ? revision : work).id(path),
    read: (path) => (isPatched(absolute(path)) ? revision.read(absolute(path)) : work.read(path)),
    reread: () => over(work.reread()),
  });
  return over(onDisk);
}
