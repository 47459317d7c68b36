import type { ReactNode } from "react";
import type { RunSummary } from "../../../src/ledger/records.ts";
import { isSettled, type StackState } from "../../../src/reconcile/status.ts";
import type { StackRow } from "../../../src/server/api-types.ts";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";

/** The most urgent first. Each has a shape of its own, so that none is told by colour alone. */
export const STATES: Record<StackState, { shape: string; meaning: string; person: boolean }> = {
  held: {
    shape: "M5.5 2h5L14 5.5v5L10.5 14h-5L2 10.5v-5zM6.5 6v4M9.5 6v4",
    meaning: "A guard refused its plan.",
    person: true,
  },
  failed: { shape: `${RING}M6 6l4 4M10 6l-4 4`, meaning: "Its last run failed.", person: true },
  locked: {
    shape: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
    meaning: "Someone else holds its state lock.",
    person: true,
  },
  drifted: { shape: "M2.5 6h11M2.5 10h11M10.5 2.5l-5 11", meaning: "What runs differs from git.", person: true },
  removed: {
    shape: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9",
    meaning: "It is gone from git, and what it made still runs.",
    person: true,
  },
  manual: {
    shape: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 13.5c.5-4.5 9.5-4.5 10 0",
    meaning: "It has changes that only a person applies.",
    person: true,
  },
  blocked: { shape: `${RING}M3.8 12.2l8.4-8.4`, meaning: "It waits for a stack that it depends on.", person: false },
  running: { shape: "M14 8a6 6 0 1 1-6-6", meaning: "A run is in flight.", person: false },
  pending: { shape: `${RING}M8 5v3.2l2 1.3`, meaning: "Git is ahead of what was last applied.", person: false },
  converged: { shape: "M3 8.5l3.2 3.2L13 4.5", meaning: "What was last applied is what git has.", person: false },
};

export function meaningOf({ state, gated }: Pick<StackRow, "state" | "gated">): string {
  if (!gated) return STATES[state].meaning;
  return state === "held" ? "Its change has failed in other stacks." : "It waits for an earlier wave.";
}

export const STATE_ORDER = Object.keys(STATES) as StackState[];

const collator = new Intl.Collator("en", { numeric: true });

export function byPath(a: { path: string }, b: { path: string }): number {
  return collator.compare(a.path, b.path);
}

/** The lower, the more urgent. What is unhealthy comes just after what has failed. */
export function urgencyOf(kind: StackState | "unhealthy"): number {
  return kind === "unhealthy" ? urgencyOf("failed") + 0.5 : STATE_ORDER.indexOf(kind);
}

export function byUrgency(a: StackRow, b: StackRow): number {
  const rank = ({ state, health }: StackRow): number =>
    Math.min(urgencyOf(state), health === "unhealthy" ? urgencyOf(health) : Infinity);
  return rank(a) - rank(b) || byPath(a, b);
}

/** Whether git asks something of a stack that it has not applied. */
export function isBehind(row: StackRow): boolean {
  return !isSettled(row) && row.state !== "removed";
}

export function StateIcon({ state }: { state: StackState }): ReactNode {
  return (
    <svg className="icon" data-state={state} viewBox="0 0 16 16" aria-hidden="true">
      <path d={STATES[state].shape} />
    </svg>
  );
}

export function State({ state, label = state }: { state: StackState; label?: string }): ReactNode {
  return (
    <span className="state" data-state={state}>
      <StateIcon state={state} />
      {label}
    </span>
  );
}

const OUTCOMES: Record<RunSummary["outcome"], StackState> = {
  applied: "converged",
  unchanged: "converged",
  planned: "pending",
  destroyed: "removed",
  interrupted: "failed",
  failed: "failed",
  locked: "locked",
  held: "held",
  blocked: "blocked",
};

export function Outcome({ run: { intent, outcome } }: { run: RunSummary }): ReactNode {
  if (intent === "drift" && outcome === "planned") return <State state="drifted" />;
  return <State state={OUTCOMES[outcome]} label={outcome} />;
}
