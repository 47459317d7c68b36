/** Which runs a stack's history keeps, and which count as one. All of it is pure. */
import type { RunSummary } from "../records.ts";

/**
 * Runs are counted by kind, so that no number of failures, holds or checks pushes out an apply. A `partial` apply has
 * failed or was interrupted, and may have done some of its plan.
 */
type RunKind = "apply" | "partial" | "other" | "look";

/** With their logs. */
export const KEPT_IN_FULL: Record<RunKind, number> = { apply: 10, partial: 5, other: 10, look: 5 };
/** Beyond those, without their logs. */
export const KEPT_IN_ARCHIVE: Record<RunKind, number> = { apply: 90, partial: 15, other: 0, look: 0 };
/** Of the runs that a repeat stands for, how many stay known by id and time. */
const EARLIER_KEPT = 20;

const REPEATING: RunSummary["outcome"][] = ["failed", "held", "locked", "blocked"];
/** Times, durations and request ids, which differ each time that an error is told. */
const VARYING = /\b(?=[a-f]*\d)[\da-fTZ:.+-]{8,}\b|\b[\d.hm]*\dm?s\b/g;

export function kindOf({ intent, outcome, plan }: RunSummary): RunKind {
  if (intent === "preview" || intent === "drift") return "look";
  if (intent === "exec") return "other";
  if (outcome === "applied" || outcome === "destroyed") return "apply";
  return (outcome === "failed" || outcome === "interrupted") && plan && plan.done !== 0 ? "partial" : "other";
}

export function newestFirst(a: { id: string }, b: { id: string }): number {
  return a.id < b.id ? 1 : -1;
}

/** Those of `runs`, newest first, that are past the limit of their kind. */
export function surplus<Run extends RunSummary>(runs: Run[], limits: Record<RunKind, number>): Run[] {
  const room = { ...limits };
  return runs.filter((run) => --room[kindOf(run)] < 0);
}

/** The entry that `run` only repeats: the one just before it, if that ended the same way for the same commits. */
export function repeatedBy(run: RunSummary, listed: RunSummary[]): RunSummary | undefined {
  if (!REPEATING.includes(run.outcome) || run.intent === "exec" || kindOf(run) === "partial") return undefined;
  const looks = (one: RunSummary): boolean => kindOf(one) === "look";
  const last = listed.find((one) => looks(one) === looks(run));
  return last && last.id < run.id && endingOf(last) === endingOf(run) ? last : undefined;
}

/** What `run` gains by standing for `last` too. The first of the repeats always stays known. */
export function repeatOf(last: RunSummary): Pick<RunSummary, "repeats" | "earlier"> {
  const { id, startedAt, endedAt, repeats = 1, earlier = [] } = last;
  const all = [...earlier, { id, startedAt, endedAt }];
  return { repeats: repeats + 1, earlier: all.filter((_run, at) => at === 0 || at > all.length - EARLIER_KEPT) };
}

function endingOf({ intent, outcome, reasons, hold, approvedBy, commits = [] }: RunSummary): string {
  const wording = reasons.map((reason) => reason.replace(VARYING, "#"));
  return JSON.stringify([intent, outcome, wording, hold?.approval, approvedBy, commits[0]?.id]);
}
