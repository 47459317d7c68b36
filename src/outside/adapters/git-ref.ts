/** The commit behind a branch or a tag of a module's repository. One `ls-remote` serves all of a repository's. */
import { UserError } from "../../base/errors.ts";
import { maskUrls } from "../../base/secrets.ts";
import { shortRevision } from "../../base/words.ts";
import { git, nestedPlace } from "../../git/run.ts";
import { ABSENT, type Version } from "../../ledger/outside-inputs.ts";
import { textAt } from "../../provider/values.ts";
import type { Adapter, SourceOf } from "../adapter.ts";
import { versionOf } from "../version.ts";

export function versionOfCommit(commit: string | undefined): Version {
  return commit === undefined ? ABSENT : versionOf(`commit ${shortRevision(commit)}`, commit);
}

export async function remoteCommits(
  url: string,
  refs: string[],
  { root, env, signal }: { root: string; env: NodeJS.ProcessEnv; signal: AbortSignal },
): Promise<(string | undefined)[]> {
  const patterns = refs.flatMap((ref) => [ref, `${ref}^{}`]);
  const place = nestedPlace({ top: root, env }, root);
  const listed = await git(place, ["ls-remote", "--", url, ...patterns], { signal, unattended: true });
  const commits = new Map(listed.split("\n").map((line) => line.split("\t").toReversed() as [string, string]));
  // As for `git checkout`, a tag comes before a branch. An annotated one is listed a second time, with its commit.
  const spellings = (ref: string): string[] => [`refs/tags/${ref}^{}`, `refs/tags/${ref}`, `refs/heads/${ref}`, ref];
  return refs.map((ref) => spellings(ref).flatMap((name) => commits.get(name) ?? [])[0]);
}

export const gitRef: Adapter<SourceOf<"git">> = {
  variables: /^(GIT|SSH)_/,
  connect(given, { root, env }) {
    const url = textAt(given, "url");
    if (url === undefined) throw new UserError("the credentials in its address are not known here");
    const commitsOf = (refs: string[], signal: AbortSignal): Promise<(string | undefined)[]> =>
      remoteCommits(url, refs, { root, env, signal });
    return {
      address: maskUrls(url),
      versionsOf(sources, signal) {
        const commits = commitsOf(
          sources.map(({ ref }) => ref),
          signal,
        );
        return sources.map(async (_source, at) => versionOfCommit((await commits)[at]));
      },
      confirms: async ({ ref }, commit, signal) => (await commitsOf([ref], signal))[0] === commit,
    };
  },
};
