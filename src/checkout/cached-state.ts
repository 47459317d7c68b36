/** A unit with no backend keeps its state in Terragrunt's cache, which a checkout of a past revision does not get. */
import { existsSync, readFileSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { stateInFile } from "../engine/formats/state.ts";
import { cacheNamesOf, cacheOwnerOf, workingDirectoryOf } from "../engine/terragrunt/working-copy.ts";
import type { StackPlace } from "../fleet/stack-id.ts";
import { type GitPlace, gitPaths } from "../git/run.ts";
import { lineageOf } from "../guard/state-identity.ts";
import type { Applied } from "../ledger/records.ts";

/** The state that was last applied to, if it lies in the cache of one of `places`. `file` is named from `root`. */
export function cachedState(
  root: string,
  applied: Pick<Applied, "kind" | "lineage"> | undefined,
  places: StackPlace[],
): { file: string; text: string } | undefined {
  if (applied?.kind !== "terragrunt" || applied.lineage === undefined) return undefined;
  for (const { directory, deployment } of places) {
    const unit = resolve(root, directory);
    const working = workingDirectoryOf(unit, deployment);
    const file = join(working, "terraform.tfstate");
    // A backend's `path` may lead to a file in the unit's directory, which Terragrunt then copies into its cache.
    if (!existsSync(file) || existsSync(join(unit, "terraform.tfstate"))) continue;
    const text = readFileSync(file, "utf8");
    if (lineageOf(stateInFile(text) ?? {}) === applied.lineage) return { file: relative(root, file), text };
  }
  return undefined;
}

/**
 * Where Terragrunt looks for each of `files` in the checkout at `to`, when it wrote them in the one at `from`. It names
 * the folders of its cache after absolute paths. `either` is one of the two, and `files` are from its top.
 */
export async function placesAfterMove(
  either: GitPlace,
  files: string[],
  { from, to }: { from: string; to: string },
): Promise<[file: string, place: string][]> {
  const cached = files.filter((file) => cacheOwnerOf(join(from, file)));
  const names = new Map<string, string>();
  if (cached.length > 0) {
    const directories = new Set([...cached, ...(await gitPaths(either, ["ls-files", "-z"]))]);
    for (const path of directories) directories.add(dirname(path));
    const top = await realpath(to);
    for (const path of directories) {
      const [before, after] = [cacheNamesOf(resolve(from, path)), cacheNamesOf(resolve(top, path))];
      names.set(before[0], after[0]).set(before[1], after[1]);
    }
  }
  return files.map((file) => [file, file.replace(/[^/]+/g, (name) => names.get(name) ?? name)]);
}
