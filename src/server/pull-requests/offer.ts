/** Pushes a change that the daemon has worked out, and opens it as a pull request. */

import { rm } from "node:fs/promises";
import { join, posix } from "node:path";
import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import { shellCommand } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { Forge, PullRequest } from "../../forge/forge.ts";
import { code, codeBlock } from "../../forge/markdown.ts";
import { findCommit } from "../../git/repository.ts";
import { git } from "../../git/run.ts";
import { addToIndex, type Entries } from "../../guard/restore.ts";
import type { FileChange } from "../../rules/patch.ts";
import type { Offered } from "../api-types.ts";
import type { Clone } from "../daemon/clone.ts";
import { AS_HOLDFAST, COMMITTER } from "./committer.ts";

const OPEN_TRIES = 5;
const MOST_LINES = 50;

/** One commit on top of the revision in force. */
export interface Offer extends Pick<Offered, "kind" | "subjects" | "group"> {
  branch: string;
  /** The commit to put it on, if not that one. */
  parent?: string;
  changes: FileChange[];
  /** Files that git has already, from earlier commits. */
  restored?: Entries;
  /** The commit's. Its first line is the pull request's title. */
  message: string;
  /** Paragraphs of Markdown. */
  body: string[];
}

/** The same request gives the same branch, so asking again updates the pull request. */
export function branchFor(purpose: string, { repo }: Checkout, ...subject: unknown[]): string {
  return `holdfast/${purpose}-${digest([repo.prefix, ...subject]).slice(0, 8)}`;
}

/** A body's first paragraph. `args` are those of the `holdfast` command that makes the same change. */
export function introduction(by: string, args: string[], scope = ""): string {
  return `Opened at the request of ${code(by)}. It is the result of ${code(shellCommand("holdfast", ...args))}${scope}.`;
}

/** A paragraph, and under it the first of `lines`. */
export function section(paragraph: string, lines: string[]): string[] {
  const rest = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more`] : [];
  return lines.length > 0 ? [paragraph, codeBlock([...lines.slice(0, MOST_LINES), ...rest])] : [];
}

/** Updates the pull request if it is open already. */
export async function openOffer(offer: Offer, base: Checkout, forge: Forge, clone: Clone): Promise<PullRequest> {
  await push(offer, base, clone);
  const [title = ""] = offer.message.split("\n");
  const request = { head: offer.branch, base: clone.branch ?? "", title, body: offer.body.join("\n\n") };
  for (let tries = 1; ; tries++) {
    try {
      return await forge.openPullRequest(request);
    } catch (error) {
      // Gitea learns of a pushed branch a moment after the push has ended.
      if (tries === OPEN_TRIES) throw error;
      await pause(500 * tries);
    }
  }
}

/** Commits through an index of its own, so the clone's files stay as they are. */
async function push(offer: Offer, { repo, head }: Checkout, clone: Clone): Promise<void> {
  const { branch, parent = head.id, changes, restored, message } = offer;
  const env = { ...AS_HOLDFAST, GIT_INDEX_FILE: join(repo.gitDir, "holdfast-offer.index") };
  await rm(`${env.GIT_INDEX_FILE}.lock`, { force: true });
  await git(repo, ["read-tree", parent], { env });
  if (restored) await addToIndex({ ...repo, env: { ...repo.env, ...env } }, restored);
  for (const { path, after } of changes) {
    const name = posix.join(repo.prefix, path);
    // With its path, git stores the text as a commit would: with the line ends that the attributes ask for.
    const blob = (await git(repo, ["hash-object", "-w", `--path=${name}`, "--stdin"], { input: after })).trim();
    const listed = await git(repo, ["--literal-pathspecs", "ls-tree", parent, "--", name]);
    await git(repo, ["update-index", "--add", "--cacheinfo", listed.slice(0, 6) || "100644", blob, name], { env });
  }
  const tree = (await git(repo, ["write-tree"], { env })).trim();
  const commit = (
    await git(repo, ["commit-tree", "--no-gpg-sign", "-p", parent, tree], { env, input: message })
  ).trim();

  const ref = `refs/heads/${branch}`;
  const [there = ""] = (await clone.reach(repo, ["ls-remote", "origin", ref])).split("\t");
  if (there !== "") {
    await clone.reach(repo, ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "origin", ref]);
    if ((await git(repo, ["rev-parse", `${there}^{tree}`])).trim() === tree) return;
    if ((await findCommit(repo, there))?.author !== COMMITTER) {
      throw new UserError(`someone has added to the branch ${branch}`, { hint: "merge or delete it first" });
    }
  }
  await clone.reach(repo, ["push", "--quiet", `--force-with-lease=${ref}:${there}`, "origin", `${commit}:${ref}`]);
}
