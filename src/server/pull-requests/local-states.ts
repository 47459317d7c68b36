/** Which of the clone's local states a pull request's plan is given. */
import { dirname, join, relative, resolve } from "node:path";
import type { Checkout } from "../../checkout/in-place.ts";
import { statePathspecs } from "../../checkout/local-state.ts";
import { cacheOwnerOf, workingDirectoryOf } from "../../engine/terragrunt/working-copy.ts";
import type { Stack } from "../../fleet/stack.ts";
import { localStateAddress } from "../../fleet/state/address.ts";
import { gitPaths } from "../../git/run.ts";
import { isWithin } from "../../git/tree.ts";

export interface LocalState {
  /** From the repository's top. */
  file: string;
  /** The stacks that read it when they were last applied. */
  readers: string[];
}

/** Those that a commit does not have as they are. */
export async function localStatesIn({ fleet, root, repo, ledger }: Checkout): Promise<LocalState[]> {
  const readers = new Map<string, string[]>();
  for (const { path, applied } of (await ledger.stacks()).values()) {
    for (const { source } of applied?.outside?.inputs ?? []) {
      const file = source.kind === "local-state" && relative(repo.top, resolve(root, source.file));
      if (file) readers.set(file, [...(readers.get(file) ?? []), path]);
    }
  }
  const flags = ["-z", "--others", "--modified", "--exclude=.terraform/"];
  // A cache also has the copies of earlier sources, and of whatever state lies in a source's folder.
  const isInUse = (file: string): boolean => {
    const owner = cacheOwnerOf(file);
    return !owner || isWithin(workingDirectoryOf(owner.unit, owner.deployment), file);
  };
  return (await gitPaths(repo, ["ls-files", ...flags, "--", ...statePathspecs(repo, fleet)]))
    .filter((file) => isInUse(join(repo.top, file)))
    .map((file) => ({ file, readers: readers.get(file) ?? [] }));
}

/** The files of the stacks `toPlan`, and of all that those depend on. `stacks` are the merged pull request's. */
export function statesNeeded(
  states: LocalState[],
  toPlan: string[],
  { stacks, top, root }: { stacks: Stack[]; top: string; root: string },
): string[] {
  const byId = new Map(stacks.map((stack) => [stack.path, stack]));
  const ids = new Set(toPlan);
  for (const id of ids) for (const { path } of byId.get(id)?.dependencies ?? []) ids.add(path);
  const needed = stacks.filter(({ path }) => ids.has(path));
  const addresses = new Set(needed.map(({ state }) => state));
  const known = new Set(stacks.map(({ state }) => state));
  // Where the files do not tell, a state is taken to lie in its stack's directory.
  const unplaced = [
    ...needed.filter(({ state }) => state === undefined),
    ...needed.flatMap(({ outsideUpstreams = [] }) => outsideUpstreams.map((directory) => ({ directory }))),
  ].map((one: Pick<Stack, "directory" | "deployment">) => ({ ...one, directory: resolve(root, one.directory) }));
  const directories = new Set([...stacks, ...unplaced].map(({ directory }) => resolve(root, directory)));
  const homeOf = (path: string): string =>
    directories.has(path) || path === dirname(path) ? path : homeOf(dirname(path));

  const isNeeded = ({ file, readers }: LocalState): boolean => {
    const path = join(top, file);
    const address = localStateAddress(path);
    if (addresses.has(address) || readers.some((reader) => ids.has(reader))) return true;
    if (known.has(address)) return false;
    const cache = cacheOwnerOf(path);
    return unplaced.some(({ directory, deployment }) =>
      cache ? cache.unit === directory && cache.deployment === deployment : homeOf(path) === directory,
    );
  };
  return states.filter(isNeeded).map(({ file }) => file);
}
