import type { Finding } from "../ledger/drift-records.ts";
import { type Health, healthOf } from "../ledger/health.ts";
import type { Records } from "../ledger/ledger.ts";
import { type InputView, isUnsent } from "../ledger/outside-inputs.ts";
import type { PlanSummary } from "../ledger/plan-records.ts";
import { type Hold, NEVER_APPLIED, type Pause, type RunRecord } from "../ledger/records.ts";
import type { Outlook } from "../ledger/rollout-records.ts";

export type StackState =
  "converged" | "pending" | "running" | "held" | "failed" | "locked" | "blocked" | "manual" | "drifted" | "removed";

/** One row of `status`, `plan` and `sync`. */
export interface StackStatus {
  path: string;
  /** Where its code lies. It differs from `path` for a deployment. */
  directory: string;
  state: StackState;
  /** Whether this command started an engine for it. */
  ran: boolean;
  reasons: string[];
  approval?: string;
  hold?: Hold;
  /** The id of the run that the reasons come from. */
  run?: string;
  plan?: PlanSummary;
  findings?: Finding[];
  /** Whether what it last applied works, as last seen. Every report has it, from `withHealth`. */
  health?: Health;
  healthReasons?: string[];
  /** For a failed or unhealthy stack, the `git revert` that takes it back. */
  revert?: string;
  paused?: boolean;
  /** Who has paused it, and why. */
  pause?: Pause;
  /** Its state then says nothing of drift since the check before. */
  driftCheckFailed?: true;
  /** The outside inputs that could not be probed, each with why. Its state says nothing of them. */
  unchecked?: string[];
  /** Only from `status`, for stacks that are named. */
  outsideInputs?: InputView[];
}

export interface FleetStatus {
  revision: string;
  stacks: StackStatus[];
  /** Only from `plan`. */
  rollout?: Outlook | undefined;
  /** A collapse, which holds every stack. */
  hold?: Hold;
}

/** Health is a fact beside the state, so it is added once a report's states are known. */
export function withHealth<Status extends FleetStatus>(status: Status, records: Records): Status {
  const stacks = status.stacks.map((stack) => {
    // Nobody looks at the objects of a stack that is gone from git.
    const { status: health, reasons } = healthOf(stack.state === "removed" ? undefined : records.get(stack.path));
    return { ...stack, health, healthReasons: reasons.length > 0 ? reasons : undefined };
  });
  return { ...status, stacks };
}

/** Whether a stack has applied all that git asks of it, whatever has drifted since. */
export function isSettled(status: Pick<StackStatus, "state"> | undefined): boolean {
  return status?.state === "converged" || status?.state === "drifted";
}

/** A stack's row after a run. `recorded` is what the ledger says of it by then. */
export function statusAfter(
  { record: run, ran }: { record: RunRecord; ran: boolean },
  recorded: StackStatus,
): StackStatus {
  const state = stateAfter(run, recorded.state);
  const { plan, hold } = run;
  const succeeded =
    run.outcome === "applied" || run.outcome === "unchanged" || (run.intent === "drift" && run.outcome === "planned");
  // A check of a stack that the ledger does not know has found out more than "never applied".
  const isFirstContact = run.intent === "drift" && recorded.reasons.includes(NEVER_APPLIED);
  const knowsMore = isFirstContact || run.intent === "preview";
  const reasons = succeeded && state !== "converged" && !knowsMore ? recorded.reasons : run.reasons;
  const { path, directory, findings, paused, pause, unchecked } = recorded;
  return {
    path,
    directory,
    state,
    ran,
    reasons,
    approval: hold?.approval,
    hold,
    run: run.id,
    plan,
    findings,
    paused,
    pause,
    unchecked,
  };
}

/** One row for two runs of a stack. A check that finds nothing leaves what the run before it had to say. */
export function mergeStatus(before: StackStatus, after: StackStatus): StackStatus {
  if (before.ran && before.state === "converged" && after.state === "converged" && !after.plan?.changes.length)
    return before;
  return { ...after, ran: before.ran || after.ran, plan: after.plan ?? before.plan };
}

function stateAfter({ intent, outcome, hold, reasons }: RunRecord, recorded: StackState): StackState {
  switch (outcome) {
    case "applied":
    case "unchanged":
      if (intent !== "preview") return recorded;
      return reasons.some(isUnsent) ? "drifted" : "converged";
    case "planned":
      if (intent === "drift" || recorded === "manual" || recorded === "drifted") return recorded;
      return hold ? "held" : "pending";
    case "destroyed":
      return "converged";
    case "interrupted":
      return "pending";
    default:
      return outcome;
  }
}
