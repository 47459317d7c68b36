/** Finds in history what `restore` has to undo. */
import { join, posix } from "node:path";
import { UserError, unlessBug } from "../base/errors.ts";
import { shortRevision } from "../base/words.ts";
import { SETTINGS_FILE } from "../fleet/settings/load.ts";
import { tryFetch } from "../git/fetch.ts";
import { findCommit, isAncestor, type Repository, resolveCommit, seenFrom } from "../git/repository.ts";
import { git } from "../git/run.ts";
import { collapseBetween } from "./collapse-git.ts";

/** How many of the latest commits that delete anything are looked at, to find the one that broke the tree. */
const SEARCHED = 50;
/** How many commits that add anything are looked at, to find a repair. */
const LONGEST_HISTORY = 1000;
const NAME_IT =
  "Name the last good revision, which the hold has: holdfast restore --good REV. To put back what one commit deleted: holdfast restore REV";

/** What to undo: the files that were lost between `good` and `bad`. */
export interface Damage {
  good: string;
  bad: string;
}

/** The damage that one commit did. */
export async function damageOf(repo: Repository, revision: string): Promise<Damage> {
  const bad = await resolveCommit(repo, revision);
  if ((await isAncestor(repo, bad.id, "HEAD")) === false) {
    throw new UserError(`${revision} is not part of this branch`, { hint: "Check out the branch that has it." });
  }
  const [parent] = bad.parents;
  if (parent === undefined && !repo.shallow)
    throw new UserError(`${revision} is the first commit, so it deleted nothing`);
  return { good: (await resolveCommit(repo, parent ?? `${revision}^`)).id, bad: bad.id };
}

/** All that `head` has lost of a good revision. It is refused unless that is a collapse. */
export async function damageSince(repo: Repository, revision: string, head = "HEAD"): Promise<Damage> {
  // After a forced push, or in a shallow clone, only the remote has it.
  if (/^[\da-f]{40,}$/.test(revision) && !(await findCommit(repo, revision)))
    await tryFetch(repo, [revision], repo.shallow ? ["--depth=1"] : []);
  const [good, bad] = await Promise.all([resolveCommit(repo, revision), resolveCommit(repo, head)]);
  if (await collapseBetween(repo, good.id, bad.id)) return { good: good.id, bad: bad.id };
  throw new UserError(
    `${shortRevision(head)} is no collapse from ${shortRevision(good.id)}, so there is nothing to restore`,
    { hint: "If the branch has moved on, pull it first. To put back what one commit deleted: holdfast restore REV" },
  );
}

/** As `damageSince`, for whichever of the repository's fleets has collapsed. Its directory may be gone altogether. */
export async function damageInAnyFleet(repo: Repository, revision: string): Promise<Damage> {
  return damageSince(repo, revision).catch(async (error: unknown) => {
    const good = await findCommit(repo, revision);
    const files = good ? await git(repo, ["ls-tree", "-r", "-z", "--name-only", good.id]) : "";
    for (const file of files.split("\0").filter((path) => posix.basename(path) === SETTINGS_FILE)) {
      const root = join(repo.top, posix.dirname(file));
      const damage = await damageSince(seenFrom(repo, root), revision).catch(unlessBug);
      if (damage) return damage;
    }
    throw error;
  });
}

/**
 * Finds the collapse that HEAD suffers from, and never one that has been repaired. `accepted` is the last revision that
 * passed the guard, if the ledger knows one. That ledger may be far behind the one that holds the fleet.
 */
export async function findDamage(repo: Repository, accepted: string | undefined): Promise<Damage> {
  const head = await resolveCommit(repo, "HEAD");
  const whole = accepted === undefined ? undefined : await damageSince(repo, accepted);
  const latest = await latestCollapse(repo, head.id, whole?.good);
  if (whole) {
    // One commit is to blame only if the tree was whole before it. Otherwise it took several, or a forced push.
    const isOneCommit = latest?.isOneCommit && !(await collapseBetween(repo, whole.good, latest.good));
    if (!isOneCommit && !(await wasRepaired(repo, whole.good, head.id))) return whole;
  }
  if (latest?.bad) return { good: latest.good, bad: latest.bad };
  if (latest) {
    throw new UserError(`HEAD is a collapse from ${shortRevision(latest.good)}, but no one change is to blame`, {
      hint: `If all that was deleted since then is to come back: holdfast restore --good ${latest.good}`,
    });
  }
  if (repo.shallow && head.parents[0]) await resolveCommit(repo, head.parents[0]);
  throw new UserError("no recent commit is a collapse that still stands, so there is nothing to restore", {
    hint: NAME_IT,
  });
}

/**
 * The newest commit that `head` is a collapse from. `bad` ends the run of deleting commits that follows it, and is absent
 * if those are no collapse by themselves.
 */
async function latestCollapse(
  repo: Repository,
  head: string,
  since: string | undefined,
): Promise<{ good: string; bad: string | undefined; isOneCommit: boolean } | undefined> {
  const deleting = await commitsThat(repo, "D", since ? `${since}..${head}` : head);
  const parents = new Map(deleting.map(({ id, parent }) => [id, parent]));
  const children = new Map(deleting.map(({ id, parent }) => [parent, id]));
  const endOfRun = (id: string): string => (children.has(id) ? endOfRun(children.get(id) as string) : id);
  const startOfRun = async (id: string): Promise<string> => {
    const before = parents.get(id);
    const isPart = before && (await collapseBetween(repo, before, id)) && !(await wasRepaired(repo, before, head));
    return isPart ? startOfRun(before) : id;
  };
  for (const { id, parent } of deleting) {
    if (!(await collapseBetween(repo, parent, head))) continue;
    if (await wasRepaired(repo, parent, head)) return undefined;
    const [good, bad] = [await startOfRun(parent), endOfRun(id)];
    const isToBlame = (await collapseBetween(repo, good, bad)) !== undefined;
    return { good, bad: isToBlame ? bad : undefined, isOneCommit: isToBlame && parents.get(bad) === good };
  }
  return undefined;
}

/** Whether the tree has collapsed from `good` and been whole again since. One that was long lived with counts as whole. */
async function wasRepaired(repo: Repository, good: string, head: string): Promise<boolean> {
  let whileCollapsed = 0;
  for (const { id, parent } of await commitsThat(repo, "A", `${good}..${head}`, LONGEST_HISTORY)) {
    if (!(await collapseBetween(repo, good, parent))) continue;
    if (++whileCollapsed > SEARCHED || !(await collapseBetween(repo, good, id))) return true;
  }
  return false;
}

/** The commits that add or delete a file, along first parents and newest first. */
async function commitsThat(
  repo: Repository,
  change: "A" | "D",
  range: string,
  limit = SEARCHED,
): Promise<{ id: string; parent: string }[]> {
  const flags = ["--first-parent", "--no-renames", `--diff-filter=${change}`, "--no-patch", "--no-show-signature"];
  const log = await git(repo, ["log", `-${limit}`, ...flags, "--format=%H %P", range, "--"]);
  return log.split("\n").flatMap((line) => {
    const [id = "", parent] = line.split(" ");
    return parent ? { id, parent } : [];
  });
}
