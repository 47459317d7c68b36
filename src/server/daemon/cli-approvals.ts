/** Moves the notes that `holdfast approve` leaves in the ledger into the audit trail. */
import type { Ledger } from "../../ledger/ledger.ts";
import type { Audit } from "../auth/audit.ts";
import { Alarm } from "./alarm.ts";
import { attempt, type DaemonContext } from "./context.ts";
import type { FleetCache } from "./fleet-cache.ts";

const LONGEST_REST_MS = 30_000;

/** Looks as soon as there is a ledger, and then once for each poll. */
export async function auditCliApprovals(context: DaemonContext, cache: FleetCache, audit: Audit): Promise<void> {
  const alarm = new Alarm(context.signal);
  let ledger: Ledger | undefined;
  cache.listen(({ checkout }) => {
    if (ledger !== checkout.ledger) alarm.ring();
    ledger = checkout.ledger;
  });
  let clean = false;
  while (await alarm.sleep(Math.min(context.options.pollMs, LONGEST_REST_MS))) {
    const current = ledger;
    if (current) clean = await attempt(context, "audit", () => moveNotes(current, audit, { mayBeRecorded: !clean }));
  }
}

/**
 * Each note is recorded and then removed, before the next is touched. So after a kill or a failure, only the first can
 * be in the trail already, and only for that one is the trail searched.
 */
export async function moveNotes(
  ledger: Ledger,
  audit: Audit,
  { mayBeRecorded }: { mayBeRecorded: boolean },
): Promise<void> {
  for (const [index, { id, by, at, approved }] of (await ledger.approvalNotes()).entries()) {
    const { key, subject } = approved;
    const recorded = mayBeRecorded && index === 0 && (await audit.page({ approval: key, limit: 1 })).entries.length > 0;
    if (!recorded) {
      const detail = `approved the hold on ${subject}`;
      await audit.record({
        at,
        user: by,
        action: "approve",
        target: id,
        outcome: "done",
        detail,
        approved,
        via: "cli",
      });
    }
    await ledger.updateApprovalNotes((notes) => notes.filter((note) => note.approved.key !== key));
  }
}
