import { type GitPlace, git } from "./run.ts";

/** By path, the commit of each submodule in the index. */
export async function submodulesInIndex(place: GitPlace): Promise<Map<string, string>> {
  return linksIn(await git(place, ["ls-files", "-z", "--stage"]), /^160000 (\w+) \d\t(.+)$/s);
}

/** The same for those of `paths` that are submodules in a commit. */
export async function submodulesAt(place: GitPlace, commit: string, paths: string[]): Promise<Map<string, string>> {
  const listing = await git(place, ["--literal-pathspecs", "ls-tree", "-z", "--full-tree", commit, "--", ...paths]);
  return linksIn(listing, /^160000 commit (\w+)\t(.+)$/s);
}

function linksIn(listing: string, pattern: RegExp): Map<string, string> {
  return new Map(
    listing.split("\0").flatMap((line) => {
      const [, commit, path] = pattern.exec(line) ?? [];
      return commit && path ? [[path, commit] as const] : [];
    }),
  );
}
