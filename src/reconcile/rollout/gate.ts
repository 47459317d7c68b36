import type { Fleet, Stack } from "../../fleet/stack.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { StackRecord } from "../../ledger/records.ts";
import type { RolloutApproval } from "../../ledger/rollout-records.ts";
import type { RolloutRules } from "../../ledger/strictness.ts";
import { timeOf } from "../../run/run-id.ts";
import type { StackStatus } from "../status.ts";

/** All that a rollout is decided from. */
export interface RolloutFacts {
  fleet: Pick<Fleet, "settings" | "stacks">;
  revision: string;
  records: Records;
  approvals: readonly RolloutApproval[];
  /** Whether a stack's recorded health is how it is now. Left out where nothing will be started. */
  healthIsCurrent?: ((path: string) => boolean) | undefined;
  /** Whether a person has asked for a `manual` stack to be applied. */
  isAskedFor?: ((stack: Stack) => boolean) | undefined;
}

/** What keeps a stack from taking its change, and the approval that would let it. */
export interface Gate {
  state: "held" | "blocked";
  reasons: string[];
  approval: Pick<RolloutApproval, "id" | "changes">;
  /** What that approval is for: `wave 2 (*@production)`. */
  subject: string;
  /** A halt, or else the stack's own wave and the one that it waits for, counted from 0. */
  cause: { inputs: string[]; broken: string[] } | { wave: number; awaited: number };
  /** Set if it waits only for health or a soak, which need nobody. */
  passing?: true;
  /** The end of the soak. */
  until?: number;
  /** The settings that it comes from, if those have been loosened since. */
  former?: RolloutRules;
}

export function statusAt({
  state,
  reasons,
  approval,
}: Gate): Pick<StackStatus, "state" | "reasons" | "approval" | "hold"> {
  const objections = reasons.map((reason) => ({ guard: "rollout" as const, reason }));
  return { state, reasons, approval: approval.id, hold: { approval: approval.id, objections } };
}

/** The stack has taken all that was asked of it before this time. 0 if it was never applied. */
export function upToDateAt(record: StackRecord | undefined): number {
  return record?.applied ? timeOf(record.applied.run) : 0;
}

export function covers({ at }: RolloutApproval, record: StackRecord | undefined): boolean {
  return upToDateAt(record) < Date.parse(at);
}
