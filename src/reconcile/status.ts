import type { Finding } from "../ledger/drift-records.ts";
import type { Hold, PlanSummary } from "../ledger/records.ts";

export type StackState =
  "converged" | "pending" | "running" | "held" | "failed" | "locked" | "blocked" | "manual" | "drifted" | "removed";

/** One row of `status`, `plan` and `sync`. */
export interface StackStatus {
  path: string;
  state: StackState;
  /** Whether this pass started an engine for it. */
  ran: boolean;
  reasons: string[];
  approval?: string;
  hold?: Hold;
  /** The id of the run that the reasons come from. */
  run?: string;
  plan?: PlanSummary;
  findings?: Finding[];
  paused?: boolean;
  /** Its state then says nothing of drift since the check before. */
  driftCheckFailed?: true;
}

export interface FleetStatus {
  revision: string;
  stacks: StackStatus[];
  /** A collapse, which holds every stack. */
  hold?: Hold;
}

/** Whether a stack has applied all that git asks of it, whatever has drifted since. */
export function isSettled(status: Pick<StackStatus, "state"> | undefined): boolean {
  return status?.state === "converged" || status?.state === "drifted";
}
