import { lstatSync } from "node:fs";
import { link, mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { ifMissing, UserError } from "../base/errors.ts";
import type { Fleet } from "../fleet/stack.ts";
import type { Repository } from "../git/repository.ts";
import { type GitPlace, gitPaths } from "../git/run.ts";
import { isWithin } from "../git/tree.ts";

export const STATE_FILES = ["*.tfstate", "*.tfstate.backup"];

export function untrackedState(place: GitPlace, pathspecs: string[] = []): Promise<string[]> {
  return gitPaths(place, ["ls-files", "-z", "--others", "--exclude=.terraform/", "--", ...STATE_FILES, ...pathspecs]);
}

/** For git: every `*.tfstate`, and the states that `local` backends keep under other names. */
export function statePathspecs({ root, top }: Repository, fleet: Fleet): string[] {
  const named = fleet.stacks.flatMap(({ directory, localBackend }) =>
    localBackend?.path && !localBackend.path.endsWith(".tfstate") ? resolve(root, directory, localBackend.path) : [],
  );
  const inside = named.filter((path) => isWithin(top, path));
  return ["*.tfstate", ...inside.map((path) => `:(literal)${relative(top, path)}`)];
}

/**
 * Runs a forced checkout of `commit` so that it costs no state. Git leaves untracked files alone, unless the commit
 * has something at their path; and it would undo what applies have written to a state file that is tracked.
 */
export async function keepingLocalState(place: GitPlace, commit: string, checkOut: () => Promise<void>): Promise<void> {
  const shelf = join(place.top, ".git", "holdfast", "shelf");
  await putBack(place, shelf);
  const incoming = await gitPaths(place, ["ls-tree", "-r", "-z", commit]);
  // A submodule is a directory on disk, which git does not replace.
  const files = new Set(incoming.flatMap((line) => /^\d+ blob \w+\t(.*)$/s.exec(line)?.slice(1) ?? []));
  const tracked = new Set(await gitPaths(place, ["ls-files", "-z", "--", ...STATE_FILES]));
  const untracked = await untrackedState(place);

  const states = [...tracked, ...untracked].filter((file) =>
    lstatSync(join(place.top, file), { throwIfNoEntry: false })?.isFile(),
  );
  // Before anything is shelved: applies go on after a refusal, and the shelf would later be put back over their state.
  for (const file of states) refuseIfBuried(file, files);
  for (const file of states.filter((file) => tracked.has(file) || files.has(file))) {
    await mkdir(dirname(join(shelf, file)), { recursive: true });
    await link(join(place.top, file), join(shelf, file));
  }
  await checkOut();
  await putBack(place, shelf);
}

function refuseIfBuried(file: string, files: Set<string>): void {
  for (let directory = dirname(file); directory !== "."; directory = dirname(directory)) {
    if (!files.has(directory)) continue;
    throw new UserError(`the revision puts a file in place of ${directory}, which holds the state ${file}`, {
      hint: "move that state out of the daemon's clone",
    });
  }
}

async function putBack(place: GitPlace, shelf: string): Promise<void> {
  for (const file of (await readdir(shelf, { recursive: true }).catch(ifMissing)) ?? []) {
    if (!lstatSync(join(shelf, file)).isFile()) continue;
    await mkdir(dirname(join(place.top, file)), { recursive: true });
    await rename(join(shelf, file), join(place.top, file));
  }
  await rm(shelf, { recursive: true, force: true });
}
