import { UserError } from "../base/errors.ts";
import { shortRevision } from "../base/words.ts";
import { tryFetch } from "../git/fetch.ts";
import { type Commit, findCommit, isAncestor, type Repository } from "../git/repository.ts";
import { git } from "../git/run.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { FleetRecord, Revision } from "../ledger/records.ts";

const EARLIER_KEPT = 200;
const DEEPER = ["--deepen=50", "--deepen=1000", "--unshallow"];

type Synced = Revision & { earlier?: string[] };

/**
 * By ancestry where the clone has it. A clone of depth 1 has none, so next by what earlier syncs saw, and last by the
 * commits' times, which also order the two sides of a force push.
 */
export async function isOlder(repo: Repository, head: Commit, other: Synced): Promise<boolean> {
  if (await contains(repo, head, other.id)) return false;
  if (other.earlier?.includes(head.id) || (await isAncestor(repo, head.id, other.id))) return true;
  return other.time !== undefined && head.time < other.time;
}

/** Whether `head` is or descends from a commit, as far as this clone's history shows. */
export async function contains(repo: Repository, head: Commit, commit: string): Promise<boolean> {
  return head.id === commit || head.parents.includes(commit) || (await isAncestor(repo, commit, head.id)) === true;
}

/** Refuses a revision that does not contain the latest sync's, as from a restarted pipeline or a branch cut earlier. */
export async function refuseOlder(repo: Repository, head: Commit, { latest }: FleetRecord): Promise<void> {
  if (!latest || (await contains(repo, head, latest.id))) return;
  const seenBefore = latest.earlier.includes(head.id);
  let cutOff = repo.shallow && !seenBefore && (await isCutOff(repo, head));
  for (const flag of DEEPER) {
    if (!cutOff) break;
    // `origin` may not have the commit, if it was made in this clone.
    for (const commits of [[head.id], []]) if (await tryFetch(repo, commits, [flag])) break;
    if (await contains(repo, head, latest.id)) return;
    cutOff = await isCutOff(repo, head);
  }

  const [ours, theirs] = [shortRevision(head.id), shortRevision(latest.id)];
  if (seenBefore || (await isAncestor(repo, head.id, latest.id))) {
    throw new UserError(`revision ${ours} is older than ${theirs}, which was already synced`, {
      hint: "Sync the newest revision, or undo a change with `git revert`. To go back on purpose, pass --allow-older.",
    });
  }
  if (cutOff) {
    throw new UserError(`this shallow clone cannot tell whether ${ours} contains ${theirs}, which was already synced`, {
      hint: "Let it fetch from origin, or clone the whole history. To sync this revision anyway, pass --allow-older.",
    });
  }
  throw new UserError(`revision ${ours} does not contain ${theirs}, which was already synced`, {
    hint: `A sync would undo what only ${theirs} has. Merge it or rebase onto it. To drop it on purpose, pass --allow-older.`,
  });
}

/** Whether a shallow clone lacks part of a commit's history: one of its oldest commits then names a parent. */
async function isCutOff(repo: Repository, head: Commit): Promise<boolean> {
  const oldest = (await git(repo, ["rev-list", "--max-parents=0", head.id])).split("\n").filter(Boolean);
  for (const id of oldest) if ((await findCommit(repo, id))?.parents.length) return true;
  return false;
}

/** Makes `head` the latest revision. Unless `rewind` is set, it refuses if another has got there first. */
export async function advance(
  repo: Repository,
  head: Commit,
  ledger: Ledger,
  { rewind }: { rewind: boolean },
): Promise<void> {
  for (let seen = await ledger.fleet(); seen.latest?.id !== head.id; ) {
    if (!rewind) await refuseOlder(repo, head, seen);
    const ancestors = (
      await git(repo, ["rev-list", "--topo-order", `--max-count=${EARLIER_KEPT}`, "--skip=1", head.id])
    ).split("\n");
    const before = seen.latest && !rewind ? [seen.latest.id, ...seen.latest.earlier] : [];
    const earlier = [...new Set([...head.parents, ...ancestors, ...before])].filter(Boolean).slice(0, EARLIER_KEPT);
    const latest = { id: head.id, time: head.time, earlier };
    const replaced = seen.latest?.id;
    seen = await ledger.updateFleet((record) =>
      record.latest?.id === replaced ? { ...record, latest, takenOver: undefined } : record,
    );
  }
}

/** Whether a sync that began after ours has already applied `applied`, so that ours would undo it. */
export function supersedes({ latest }: FleetRecord, applied: Revision, ours: Revision): boolean {
  if (!latest || latest.id === ours.id) return false;
  const newestFirst = [latest.id, ...latest.earlier];
  const theirs = newestFirst.indexOf(applied.id);
  return theirs >= 0 && theirs < newestFirst.indexOf(ours.id);
}
