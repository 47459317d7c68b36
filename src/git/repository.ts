import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import type { Fetchable } from "./fetch.ts";
import { type GitPlace, git, tryGit } from "./run.ts";

/** A git repository, seen from one of its directories. Paths are absolute and free of symlinks. */
export interface Repository extends Fetchable {
  /** The top of the work tree, where every git command runs. In a bare repository, the git directory. */
  top: string;
  /** The directory it is seen from. */
  root: string;
  /** `root` as git names it: `infra/prod`, or empty at the top. */
  prefix: string;
  /** This work tree's own git directory. */
  gitDir: string;
  /** The git directory that all linked work trees share. */
  commonDir: string;
  bare: boolean;
  shallow: boolean;
  objectFormat: string;
}

export interface Commit {
  id: string;
  /** The committer's time, in ISO 8601 and UTC. */
  time: string;
  subject: string;
  author: string;
  /** As the commit names them. A shallow clone may not have them. */
  parents: string[];
}

/** What a record or a message keeps of a commit. */
export function revisionOf({ id, time, subject }: Commit): Pick<Commit, "id" | "time" | "subject"> {
  return { id, time, subject: subject.slice(0, 200) };
}

/** The same repository from another of its directories, which need not exist. */
export function seenFrom(repo: Repository, root: string): Repository {
  return { ...repo, root, prefix: relative(repo.top, root) };
}

export async function openRepository(directory: string, env: NodeJS.ProcessEnv): Promise<Repository> {
  const root = realpathSync(directory);
  const flags = ["--is-bare-repository", "--is-shallow-repository", "--show-object-format"];
  const paths = ["--git-dir", "--git-common-dir", "--show-prefix"];
  const { code, stdout, stderr } = await tryGit({ top: root, env }, ["rev-parse", ...flags, ...paths]);
  if (stderr.includes("not a git repository")) {
    throw new UserError(`${directory} is not in a git repository`, {
      hint: "A fleet lives in git. Go to its checkout, name it with -C, or run `git init`.",
    });
  }
  if (code !== 0) throw new UserError(`git cannot open the repository at ${directory}`, { hint: stderr.trim() });
  const [bare, shallow, objectFormat = "", gitDir = "", commonDir = "", prefix = ""] = stdout.toString().split("\n");
  return {
    top: resolve(root, prefix.replace(/[^/]+/g, "..")),
    env,
    root,
    prefix: prefix.replace(/\/$/, ""),
    gitDir: resolve(root, gitDir),
    commonDir: resolve(root, commonDir),
    bare: bare === "true",
    shallow: shallow === "true",
    objectFormat,
  };
}

/** The commit that a revision names, or `undefined` if this clone has none (for `HEAD`: no commits yet). */
export async function findCommit(repo: GitPlace, revision: string): Promise<Commit | undefined> {
  if (/[\n\0]/.test(revision)) return undefined;
  // `git log` hides the parents of a shallow clone's oldest commit, while the object itself names them.
  const answer = await git(repo, ["cat-file", "--batch"], { input: `${revision}^{commit}\n` });
  const id = /^([0-9a-f]{40,}) commit \d+\n/.exec(answer)?.[1];
  if (id === undefined) return undefined;
  const [header = "", message = ""] = answer.split("\n\n", 2);
  return {
    id,
    time: new Date(Number(/^committer .*> (\d+)/m.exec(header)?.[1] ?? 0) * 1000).toISOString(),
    subject: message.trim().replace(/\s*\n\s*/g, " "),
    author: /^author (.*?) ?</m.exec(header)?.[1] ?? "",
    parents: header.match(/(?<=^parent )[0-9a-f]+$/gm) ?? [],
  };
}

/** As `findCommit`, with an error that names the likely cause. */
export async function resolveCommit(repo: Repository, revision: string): Promise<Commit> {
  const commit = await findCommit(repo, revision);
  if (commit) return commit;
  if (revision.startsWith("HEAD") && !(await findCommit(repo, "HEAD"))) {
    throw new UserError("this repository has no commits yet", { hint: "Commit the fleet first." });
  }
  if (repo.shallow) {
    throw new UserError(`revision ${revision} is not in this shallow clone`, {
      hint: "Fetch more history: `git fetch --deepen=50`, or `git fetch --unshallow`.",
    });
  }
  throw new UserError(`unknown revision ${revision}`, { hint: "Name a commit, branch or tag that this clone has." });
}

/** Whether `descendant` is or contains `ancestor`; `undefined` where this clone lacks the history to tell. */
export async function isAncestor(repo: Repository, ancestor: string, descendant: string): Promise<boolean | undefined> {
  const ask = async (...args: string[]): Promise<number> => (await tryGit(repo, ["merge-base", ...args])).code;
  const code = await ask("--is-ancestor", "--end-of-options", ancestor, descendant);
  if (code === 0) return true;
  if (code !== 1) return undefined;
  return repo.shallow && (await ask("--end-of-options", ancestor, descendant)) !== 0 ? undefined : false;
}
