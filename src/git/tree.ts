import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { UserError } from "../base/errors.ts";

/**
 * Files that read alike from a revision, the work tree or a plain directory. A path is absolute or relative to `root`,
 * and may lead above it. No method follows a symlink: `follow` does.
 */
export interface Tree {
  /** The directory it is seen from. A revision's files appear where a checkout would put them. */
  readonly root: string;
  /** The top of the repository. */
  readonly top: string;
  /** Where facts about its content may be kept between commands. */
  readonly cacheDirectory?: string;
  /** The files that a sparse checkout keeps off the disk, absolute. */
  readonly sparse?: readonly string[];
  /** The files and symlinks under `root`, sorted and relative to it, but for ignored ones and those of submodules. */
  files(): string[];
  entry(path: string): Entry | undefined;
  /** The sorted names in a directory. */
  children(path: string): string[];
  /** The git object id that a file, symlink or submodule has, or would have once committed. */
  id(path: string): string;
  /** A file's bytes, or a symlink's target. */
  read(path: string): Buffer;
  /** The same tree with every file read anew. It starts no git process unless a file has changed. */
  reread(): Tree;
}

export interface Entry {
  /** A submodule whose content is at hand is a `directory`. */
  type: "file" | "symlink" | "directory" | "submodule";
  /** `ignored` also stands for what lies outside the repository, and for a directory with nothing else in it. */
  status: "tracked" | "untracked" | "ignored";
}

export interface Followed {
  /** Absolute, with no symlink in it. A path into an absent submodule ends at the submodule. */
  path: string;
  entry: Entry | undefined;
  /** The symlinks on the way. */
  links: string[];
}

const MAX_READ_BYTES = 64 * 2 ** 20;
const MAX_LINKS = 40;
const NORMAL = /^(\/[^./][^/]*)+$/;
export const DIRECTORY: Entry = { type: "directory", status: "tracked" };

/** The directory that `follow` last came through. The next path mostly lies there too, and is walked from there. */
const lastDirectory = new WeakMap<Tree, string>();

/** Resolves a path as the operating system would. */
export function follow(tree: Tree, path: string): Followed {
  const links: string[] = [];
  const absolute = NORMAL.test(path) ? path : resolve(tree.root, path);
  const isAbove = (directory: string): boolean => absolute[directory.length] === "/" && absolute.startsWith(directory);
  let here = [lastDirectory.get(tree) ?? tree.top, tree.top].find(isAbove) ?? "/";
  let entry: Entry | undefined = DIRECTORY;
  const rest = absolute.slice(here.length).split("/").reverse();
  for (let name = rest.pop(); name !== undefined; name = rest.pop()) {
    if (name === "" || name === ".") continue;
    if (entry?.type === "submodule") break;
    if (entry?.type !== "directory") return { path: join(here, name, ...rest.reverse()), entry: undefined, links };
    if (rest.length === 0 && here.length > tree.top.length) lastDirectory.set(tree, here);
    // The caller's own string is quicker to look up than an equal one that is put together anew.
    if (rest.length === 0 && links.length === 0) here = absolute;
    else here = name === ".." ? dirname(here) : childOf(here, name);
    entry = isWithin(here, tree.top) ? DIRECTORY : tree.entry(here);
    if (entry?.type !== "symlink") continue;
    if (links.push(here) > MAX_LINKS) {
      throw new UserError(`${nameIn(tree, links[0] ?? here)} is a symlink loop`, { hint: "Point it at a real file." });
    }
    const target = tree.read(here).toString("utf8");
    rest.push(...target.split("/").reverse());
    here = isAbsolute(target) ? "/" : dirname(here);
    entry = DIRECTORY;
  }
  return { path: here, entry, links };
}

/** A file's text without its byte order mark, through any symlinks, or `undefined` if there is no such file. */
export function readText(tree: Tree, path: string): string | undefined {
  const found = follow(tree, path);
  return found.entry?.type === "file" ? new TextDecoder().decode(tree.read(found.path)) : undefined;
}

/** An absolute path as users see it: relative to the tree's root. */
export function nameIn(tree: Pick<Tree, "root">, path: string): string {
  return path.startsWith(`${tree.root}/`) ? path.slice(tree.root.length + 1) : relative(tree.root, path) || ".";
}

/** Whether `path` is `directory` or lies under it. Both are absolute and normal. */
export function isWithin(directory: string, path: string): boolean {
  return path.startsWith(directory) && (directory === "/" || (path[directory.length] ?? "/") === "/");
}

export function childOf(directory: string, name: string): string {
  return directory === "/" ? `/${name}` : `${directory}/${name}`;
}

/** For implementations. An absolute path is taken to be normal, since normalising would be most of a lookup's cost. */
export function absoluteIn(root: string, path: string): string {
  return path.startsWith("/") ? path : resolve(root, path);
}

export function namesUnder(root: string, paths: Iterable<string>): string[] {
  const start = childOf(root, "");
  return [...paths]
    .filter((path) => path.startsWith(start))
    .map((path) => path.slice(start.length))
    .sort();
}

export function refuseOversized(name: string, size: number): void {
  if (size > MAX_READ_BYTES) throw new UserError(`${name} is larger than the limit of ${MAX_READ_BYTES / 2 ** 20} MiB`);
}
