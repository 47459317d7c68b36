import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import { ENGINE_DIRECTORIES } from "./directory-tree.ts";
import { childrenOnDisk, idOnDisk, readFromDisk, typeOnDisk } from "./disk.ts";
import type { Repository } from "./repository.ts";
import { cacheDirectoryOf, directoriesOf, entryOfMode } from "./revision-tree.ts";
import { type GitPlace, git, gitSync, nestedPlace } from "./run.ts";
import { absoluteIn, childOf, type Entry, nameIn, namesUnder, type Tree } from "./tree.ts";

/** A file that git knows of. */
interface Listed {
  entry: Entry;
  /** Its id in the index. */
  id?: string;
  /** Whether git vouches that the file on disk is the one in the index. */
  clean: boolean;
  place: GitPlace;
}

interface Listing {
  listed: ReadonlyMap<string, Listed>;
  directories: ReadonlyMap<string, unknown>;
}

const UNTRACKED: Entry = { type: "file", status: "untracked" };
const BATCHED_BYTES = 2 ** 18;

/** The files on disk. Ids come from the index where they can, so filters such as autocrlf and git-crypt do not show. */
export async function workTree(repo: Repository): Promise<Tree> {
  if (repo.bare) throw new UserError(`${repo.top} is a bare repository`, { hint: "Clone it, or name a revision." });
  const listed = new Map<string, Listed>();
  const sparse = await listInto(listed, repo);
  return { ...view(repo, { listed, directories: directoriesOf(listed.keys()) }, true), sparse };
}

function view(repo: Repository, listing: Listing, trustIndex: boolean): Tree {
  const { listed, directories } = listing;
  const { root, top } = repo;
  const entries = new Map<string, Entry | undefined>();
  const ids = new Map<string, string>();
  let batched = !trustIndex;
  let files: string[] | undefined;

  function entry(path: string): Entry | undefined {
    const known = listed.get(path);
    if (known && ((trustIndex && known.clean) || known.entry.type === "submodule")) return known.entry;
    if (!entries.has(path)) {
      const type = typeOnDisk(path);
      const status = directories.has(path) ? "tracked" : (known?.entry.status ?? "ignored");
      entries.set(path, type && { type, status });
    }
    return entries.get(path);
  }

  function identify(path: string): string {
    const known = listed.get(path);
    if (known?.id && ((trustIndex && known.clean) || known.entry.type === "submodule")) return known.id;
    if (!batched && known) {
      batched = true;
      const changed = [...listed].filter(([other, { clean, place }]) => !clean && place === repo && isSmall(other));
      hashInto(
        ids,
        repo,
        changed.map(([other]) => other),
      );
    }
    if (!ids.has(path)) {
      const raw = idOnDisk(path, repo.objectFormat);
      if (!known || known.id === raw || entry(path)?.type === "symlink") ids.set(path, raw);
      else hashInto(ids, known.place, [path]);
    }
    return ids.get(path) ?? "";
  }

  function isSmall(path: string): boolean {
    return entry(path)?.type === "file" && lstatSync(path).size <= BATCHED_BYTES;
  }

  function isOwnFile(path: string): boolean {
    const type = listed.get(path)?.place === repo && entry(path)?.type;
    return type === "file" || type === "symlink";
  }

  return {
    root,
    top,
    cacheDirectory: cacheDirectoryOf(repo),
    files: () => (files ??= namesUnder(root, [...listed.keys()].filter(isOwnFile))),
    entry: (path) => entry(absoluteIn(root, path)),
    children: (path) => childrenOnDisk(absoluteIn(root, path)),
    id: (path) => identify(absoluteIn(root, path)),
    read: (path) => readFromDisk(absoluteIn(root, path), nameIn(repo, absoluteIn(root, path))),
    reread: () => view(repo, listing, false),
  };
}

/** Gives the files that a sparse checkout has left out. */
async function listInto(listed: Map<string, Listed>, place: GitPlace): Promise<string[]> {
  const sparse: string[] = [];
  const which = ["--stage", "--modified", "--others", "--exclude-standard"];
  const skipped = ENGINE_DIRECTORIES.map((name) => `--exclude=${name}/`);
  const submodules = new Set<string>();
  for (const line of (await git(place, ["ls-files", "-z", "-v", ...which, ...skipped])).split("\0")) {
    if (line === "" || line.endsWith("/")) continue;
    if (line.startsWith("?")) {
      listed.set(childOf(place.top, line.slice(2)), { entry: UNTRACKED, clean: false, place });
      continue;
    }
    const tab = line.indexOf("\t");
    const path = childOf(place.top, line.slice(tab + 1));
    const entry = entryOfMode(line.slice(2, 8));
    // Any tag but H means modified, unmerged, or that git was told not to look (assume-unchanged, skip-worktree).
    const clean = line.startsWith("H") && !listed.has(path);
    if (line.startsWith("S") && !typeOnDisk(path)) sparse.push(path);
    if (entry.type === "submodule" && existsSync(join(path, ".git"))) submodules.add(path);
    else listed.set(path, { entry, id: line.slice(9, tab - 2), clean, place });
  }
  for (const path of submodules) await listInto(listed, nestedPlace(place, path));
  return sparse;
}

/** Asks git for ids, since only it can apply the filters that a commit would. */
function hashInto(ids: Map<string, string>, place: GitPlace, paths: string[]): void {
  if (paths.length === 0) return;
  const quoted = paths.map((path) => `"${path.slice(place.top.length + 1).replace(/["\\\n]/g, escaped)}"\n`);
  const answers = gitSync(place, ["hash-object", "--stdin-paths"], quoted.join("")).toString().split("\n");
  for (const [index, path] of paths.entries()) ids.set(path, answers[index] ?? "");
}

function escaped(character: string): string {
  return character === "\n" ? "\\n" : `\\${character}`;
}
