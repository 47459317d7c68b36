import { mkdtemp, rm } from "node:fs/promises";
import { join, posix } from "node:path";
import { UserError } from "../base/errors.ts";
import { count, shortRevision } from "../base/words.ts";
import { isEmptyBlob } from "../git/blobs.ts";
import { findCommit, type Repository, resolveCommit } from "../git/repository.ts";
import { git, tryGit } from "../git/run.ts";
import type { Damage } from "./damage.ts";

export interface Restored extends Damage {
  commit: string;
  files: number;
  /** Restored files that already lay in the work tree with other content. They are left as they were. */
  differing: string[];
}

/** What a commit on top of `head` has to put back, and its message. */
export async function repairOf(
  repo: Repository,
  { good, bad }: Damage,
  head: string,
): Promise<{ lost: Entries; message: string }> {
  const [before, after, now] = await Promise.all([entriesOf(repo, good), entriesOf(repo, bad), entriesOf(repo, head)]);
  const missing = new Map([...before].filter(([path]) => !after.has(path)));
  // Each file comes back as it last was. So does one that was added after `good`, and lost together with the others.
  for (const deleted of await deletionsIn(repo, `${good}..${bad}`)) {
    if (!deleted.some(([path]) => missing.has(path))) continue;
    for (const [path, object] of deleted) if (!after.has(path)) missing.set(path, object);
  }
  const isFree = freeAmong(now.keys());
  const emptied = [...before].filter(
    ([path, object]) => !isEmpty(object) && isEmpty(after.get(path)) && isEmpty(now.get(path)),
  );
  const lost = [...[...missing].filter(([path]) => isFree(path)), ...emptied];
  if (lost.length === 0) {
    throw new UserError(`${shortRevision(bad)} deleted nothing that is still missing`, {
      hint: "Name the commit that deleted the files, or give the last good one as --good.",
    });
  }
  const message = `Restore ${count(lost.length, "file")} lost by ${shortRevision(bad)}

The last good revision is ${good}.
Everything that was added or changed since then is kept.\n`;
  return { lost, message };
}

/**
 * Commits HEAD's tree plus the lost files. What the bad commit and later ones added or changed stays, and so does
 * everything in the index and the work tree: only an empty file is overwritten.
 */
export async function restore(repo: Repository, { good, bad }: Damage): Promise<Restored> {
  if (repo.bare) throw new UserError(`${repo.top} is a bare repository`, { hint: "Run restore in a clone of it." });
  await refuseUnfinishedWork(repo);
  const head = await resolveCommit(repo, "HEAD");
  const { lost, message } = await repairOf(repo, { good, bad }, head.id);
  const commit = await commitWith(repo, head.id, lost, message);
  const unstaged = freeAmong(await pathsOf(repo, ["ls-files"]));
  const returning = lost.filter(([path]) => unstaged(path));
  const refilled = await stillEmpty(repo, head.id, lost);
  await addToIndex(repo, [...returning, ...refilled]);
  await git(repo, ["update-ref", "-m", "holdfast restore", "HEAD", commit, head.id]);
  const checkOut = (entries: Entries, ...flags: string[]): Promise<unknown> =>
    tryGit(repo, ["checkout-index", ...flags, "--index", "--quiet", "-z", "--stdin"], {
      input: joined(entries.map(([path]) => path)),
    });
  // Without --force it skips a file that is in the way, and then exits non-zero.
  await checkOut(returning);
  await checkOut(refilled, "--force");
  await tryGit(repo, ["update-index", "-q", "--refresh"]);
  const modified = new Set(await pathsOf(repo, ["diff-index", "--name-only", commit]));
  const differing = lost.flatMap(([path]) => (modified.has(path) ? [Buffer.from(path, "latin1").toString()] : []));
  return { good, bad, commit, files: lost.length, differing };
}

/** Those of the lost files that `head` has, and so has empty, and that nobody has edited or staged since. */
async function stillEmpty(repo: Repository, head: string, lost: Entries): Promise<Entries> {
  await tryGit(repo, ["update-index", "-q", "--refresh"]);
  const present = await entriesOf(repo, head);
  const edited = new Set(await pathsOf(repo, ["diff-index", "--name-only", head]));
  return lost.filter(([path]) => present.has(path) && !edited.has(path));
}

function isEmpty(object = ""): boolean {
  return isEmptyBlob(object.slice(object.lastIndexOf(" ") + 1));
}

async function refuseUnfinishedWork(repo: Repository): Promise<void> {
  for (const [ref, work] of Object.entries({
    MERGE_HEAD: "merge",
    CHERRY_PICK_HEAD: "cherry-pick",
    REVERT_HEAD: "revert",
  })) {
    if (await findCommit(repo, ref))
      throw new UserError(`a ${work} is in progress`, { hint: "Finish or abort it first." });
  }
}

async function commitWith(repo: Repository, parent: string, entries: Entries, message: string): Promise<string> {
  const scratch = await mkdtemp(join(repo.gitDir, "holdfast-restore-"));
  try {
    const apart = { ...repo, env: { ...repo.env, GIT_INDEX_FILE: join(scratch, "index") } };
    await git(apart, ["read-tree", parent]);
    await addToIndex(apart, entries);
    const tree = (await git(apart, ["write-tree"])).trim();
    const signing = (await tryGit(repo, ["config", "--bool", "commit.gpgSign"])).stdout.includes("true") ? ["-S"] : [];
    return (await git(repo, ["commit-tree", ...signing, "-p", parent, tree], { input: message })).trim();
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Paths with their mode and id, as `update-index` reads them. Git's paths are bytes, which latin1 carries unchanged whatever their encoding. */
export type Entries = [path: string, object: string][];

async function entriesOf(repo: Repository, commit: string): Promise<Map<string, string>> {
  const lines = await pathsOf(repo, ["ls-tree", "-r", commit]);
  return new Map(lines.map((line) => [line.slice(line.indexOf("\t") + 1), line.slice(0, line.indexOf("\t"))]));
}

/** For each commit of a range that deletes files, those files. The oldest comes first. */
async function deletionsIn(repo: Repository, range: string): Promise<Entries[]> {
  const flags = ["--first-parent", "-m", "--reverse", "--no-renames", "--diff-filter=D", "--no-show-signature"];
  const fields = await pathsOf(repo, ["log", ...flags, "--raw", "--no-abbrev", "--format=%H", range, "--"]);
  const commits: Entries[] = [];
  for (let at = 0; at < fields.length; at++) {
    const [, mode, id] = /^\n?:(\d+) \d+ (\w+) /.exec(fields[at] as string) ?? [];
    if (id === undefined) commits.push([]);
    else commits.at(-1)?.push([fields[++at] as string, `${mode} ${id}`]);
  }
  return commits;
}

async function pathsOf(repo: Repository, [command = "", ...args]: string[]): Promise<string[]> {
  const { code, stdout, stderr } = await tryGit(repo, [command, "-z", ...args]);
  if (code !== 0) throw new UserError(`git ${command} failed: ${stderr.trim()}`);
  return stdout.toString("latin1").split("\0").filter(Boolean);
}

export async function addToIndex(repo: Repository, entries: Entries): Promise<void> {
  const input = joined(entries.map(([path, object]) => `${object}\t${path}`));
  await git(repo, ["update-index", "-z", "--index-info"], { input });
}

function joined(lines: string[]): Buffer {
  return Buffer.from(lines.map((line) => `${line}\0`).join(""), "latin1");
}

/** Whether a file can be put at a path without displacing one of `taken`, as a file or as a directory. */
function freeAmong(taken: Iterable<string>): (path: string) => boolean {
  const files = new Set(taken);
  const directories = new Set([...files].flatMap(ancestorsOf));
  return (path) => !files.has(path) && !directories.has(path) && !ancestorsOf(path).some((above) => files.has(above));
}

function ancestorsOf(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === "." ? [] : [parent, ...ancestorsOf(parent)];
}
