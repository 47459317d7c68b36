import { UserError } from "../base/errors.ts";
import { shortRevision } from "../base/words.ts";
import { tryFetch } from "../git/fetch.ts";
import { type Commit, isAncestor, type Repository } from "../git/repository.ts";
import { git } from "../git/run.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { FleetRecord, Revision } from "../ledger/records.ts";

const EARLIER_KEPT = 200;

type Synced = Revision & { earlier?: string[] };

/**
 * By ancestry where the clone has it. A clone of depth 1 has none, so next by what earlier syncs saw, and last by the
 * commits' times, which also order the two sides of a force push.
 */
export async function isOlder(repo: Repository, head: Commit, other: Synced): Promise<boolean> {
  return (await knownOlder(repo, head, other)) ?? (other.time !== undefined && head.time < other.time);
}

async function knownOlder(repo: Repository, head: Commit, other: Synced): Promise<boolean | undefined> {
  if (other.id === head.id || head.parents.includes(other.id)) return false;
  if (await isAncestor(repo, other.id, head.id)) return false;
  return other.earlier?.includes(head.id) || (await isAncestor(repo, head.id, other.id)) || undefined;
}

/** Refuses a revision that is older than the latest sync's, as from a restarted pipeline. */
export async function refuseOlder(repo: Repository, head: Commit, { latest }: FleetRecord): Promise<void> {
  if (!latest) return;
  // Commits can share a second, and a clock can be wrong. The usual case, a later time, costs no request.
  const doubtful = repo.shallow && head.time <= (latest.time ?? "");
  if (doubtful && (await knownOlder(repo, head, latest)) === undefined)
    await tryFetch(repo, [head.id, latest.id], [`--deepen=${EARLIER_KEPT}`]);
  if (!(await isOlder(repo, head, latest))) return;
  throw new UserError(
    `revision ${shortRevision(head.id)} is older than ${shortRevision(latest.id)}, which was already synced`,
    {
      hint: "Sync the newest revision, or undo a change with `git revert`. To go back on purpose, pass --allow-older.",
    },
  );
}

/** Makes `head` the latest revision. Unless `rewind` is set, it refuses if a newer one has got there first. */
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
    seen = await ledger.updateFleet((record) => (record.latest?.id === replaced ? { ...record, latest } : record));
  }
}

/** Whether a sync that began after ours has already applied `applied`, so that ours would undo it. */
export function supersedes({ latest }: FleetRecord, applied: Revision, ours: Revision): boolean {
  if (!latest || latest.id === ours.id) return false;
  const newestFirst = [latest.id, ...latest.earlier];
  const theirs = newestFirst.indexOf(applied.id);
  return theirs >= 0 && theirs < newestFirst.indexOf(ours.id);
}
