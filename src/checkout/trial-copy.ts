/** A copy of the work tree as it is on disk, in which a dry run can try its edits. */
import { constants, cp, mkdir, readdir, rm, symlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ifMissing } from "../base/errors.ts";
import { STACK_DIRECTORY } from "../engine/terragrunt/copies.ts";
import { ENGINE_DIRECTORIES } from "../git/directory-tree.ts";
import type { Repository } from "../git/repository.ts";
import { git, gitPaths, nestedPlace } from "../git/run.ts";
import type { Checkout } from "./in-place.ts";
import { generatedFiles } from "./isolated.ts";

const NOT_COPIED = [".git", ...ENGINE_DIRECTORIES];

/** `work` is given the fleet's root in the copy. There is one place for it, so the caller must hold the `fix` lock. */
export async function withTrialCopy<Result>(
  { repo, home, head }: Checkout,
  work: (root: string) => Promise<Result>,
): Promise<Result> {
  const base = join(home, "trial-copy");
  const remove = (): Promise<void> => rm(base, { recursive: true, force: true });
  await remove();
  try {
    await mkdir(base, { recursive: true, mode: 0o700 });
    await linkSurroundings(repo.top, base);
    // Terragrunt and hooks ask git for the repository's top.
    const copy = nestedPlace(repo, join(base, repo.top));
    await git(repo, ["clone", "--quiet", "--no-checkout", "--shared", "--", repo.top, copy.top]);
    await git(copy, ["reset", "--quiet", head.id]);
    await copyFiles(repo, copy.top);
    return await work(join(base, repo.root));
  } finally {
    await remove();
  }
}

/** So that a relative path which leaves the repository, as to a state or a kubeconfig, leads to the same file. */
async function linkSurroundings(path: string, base: string): Promise<void> {
  const parent = dirname(path);
  if (parent === path) return;
  await mkdir(join(base, parent), { recursive: true });
  const others = (await readdir(parent).catch(() => [])).filter((name) => name !== basename(path));
  for (const name of others) await symlink(join(parent, name), join(base, parent, name));
  await linkSurroundings(parent, base);
}

/** A directory that git ignores may be large, and gets no edit. So it is linked, unless a run generates units in it. */
async function copyFiles(repo: Repository, top: string): Promise<void> {
  const list = (...args: string[]): Promise<string[]> => gitPaths(repo, ["ls-files", "-z", "--others", ...args]);
  const isWanted = (path: string): boolean => !NOT_COPIED.includes(basename(path));
  const options = { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE, filter: isWanted };
  const own = await list("--cached", "--exclude-standard", ...ENGINE_DIRECTORIES.map((name) => `--exclude=${name}/`));
  const ignored = (await list("--ignored", "--exclude-standard", "--directory")).filter(isWanted);
  const directories = ignored.filter((path) => path.endsWith("/"));
  const outermost = ignored.filter((path) => !directories.some((outer) => outer !== path && path.startsWith(outer)));
  const generated = [...(await generatedFiles(repo))];
  const isLinked = (path: string): boolean =>
    directories.includes(path) && !path.includes(STACK_DIRECTORY) && !generated.some((file) => file.startsWith(path));
  for (const path of new Set([...own, ...outermost])) {
    const [from, to] = [repo.top, top].map((one) => join(one, path.replace(/\/$/, ""))) as [string, string];
    await mkdir(dirname(to), { recursive: true });
    await (isLinked(path) ? symlink(from, to) : cp(from, to, options).catch(ifMissing));
  }
}
