/** Which stacks a `sync` checks for drift, because no probe can say that what they read is unchanged. It is pure. */
import type { DriftSettings } from "../fleet/settings/drift.ts";
import type { Stack } from "../fleet/stack.ts";
import type { Records } from "../ledger/ledger.ts";
import { allUncheckedIn } from "../ledger/outside-inputs.ts";

/** A fleet that was applied in one go comes due in one go, which must not keep a commit's sync waiting. */
const MOST_IN_ONE_SYNC = 8;

/** Those that have gone longest without a plan. One whose check has failed comes last, so that it crowds out no other. */
export function overdueAmong(
  stacks: Stack[],
  records: Records,
  { recheck }: Pick<DriftSettings, "recheck">,
  now: number,
): Set<string> {
  const overdue = stacks.flatMap(({ path }) => {
    const { applied, drift, lastAttempt } = records.get(path) ?? {};
    if (recheck === false || !applied || lastAttempt) return [];
    const planned = Math.max(Date.parse(applied.at), Date.parse(drift?.checkedAt ?? "") || 0);
    const isDue = now - planned >= recheck && allUncheckedIn(applied.outside).length > 0;
    return isDue ? { path, rank: drift?.failed ? now : planned } : [];
  });
  const first = overdue.sort((a, b) => a.rank - b.rank).slice(0, MOST_IN_ONE_SYNC);
  return new Set(first.map(({ path }) => path));
}
