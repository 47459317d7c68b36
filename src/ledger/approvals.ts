/** What an approval has let go, in a form that stays readable after its run has left the history. */
import { shorten } from "../base/words.ts";
import type { PlannedChange, PlanSummary } from "./plan-records.ts";
import type { Approval, Blame, Objection, Revision, RunRecord } from "./records.ts";

const MOST = { stacks: 50, objections: 20, changes: 50, commits: 10 };
const LONGEST_REASON = 1000;
/** Fits a Kubernetes object even if it does not compress. */
const MOST_NOTE_BYTES = 900 * 1024;
const DESTRUCTIVE: PlannedChange["action"][] = ["delete", "replace"];

export interface ApprovedHold {
  /** Names this act of approving. A hold's id does not, since the same plan may be held again. */
  key: string;
  /** In words: a stack, `the whole fleet`, or a wave. */
  subject: string;
  /** Those whose plans were held. Empty for a collapse, a halt or a wave. */
  stacks: string[];
  omittedStacks?: number;
  objections: Pick<Objection, "guard" | "reason">[];
  omittedObjections?: number;
  /** The run that made the plan, where the hold was one stack's. */
  run?: HeldRun;
}

export interface HeldRun extends Blame {
  id: string;
  revision: Revision;
  counts: PlanSummary["counts"];
  /** Deletes and replacements come first. It has no values. */
  changes: Pick<PlannedChange, "address" | "action" | "name">[];
  omittedChanges?: number;
}

/** An approval from the CLI, which waits in the ledger for a daemon to put it in its audit trail. */
export interface ApprovalNote extends Approval {
  approved: ApprovedHold;
}

export function describeHold(
  { key, subject, stacks, objections }: Pick<ApprovedHold, "key" | "subject" | "stacks" | "objections">,
  run?: RunRecord,
): ApprovedHold {
  const distinct = [...new Map(objections.map((one) => [`${one.guard} ${one.reason}`, one])).values()];
  return {
    key,
    subject,
    stacks: stacks.slice(0, MOST.stacks),
    omittedStacks: beyond(stacks.length, MOST.stacks),
    objections: distinct
      .slice(0, MOST.objections)
      .map(({ guard, reason }) => ({ guard, reason: shorten(reason, LONGEST_REASON) })),
    omittedObjections: beyond(distinct.length, MOST.objections),
    run: run && describeRun(run),
  };
}

function describeRun({ id, revision, plan, commits = [], omittedCommits = 0, commitsIncomplete }: RunRecord): HeldRun {
  const { counts = {}, changes = [], omitted = 0 } = plan ?? {};
  const harm = ({ action }: PlannedChange): number => Number(DESTRUCTIVE.includes(action));
  const kept = changes.toSorted((a, b) => harm(b) - harm(a)).slice(0, MOST.changes);
  return {
    id,
    revision,
    counts,
    changes: kept.map(({ address, action, name }) => ({ address, action, ...(name && { name }) })),
    omittedChanges: beyond(changes.length + omitted, kept.length),
    commits: commits.slice(0, MOST.commits),
    omittedCommits: beyond(commits.length + omittedCommits, Math.min(commits.length, MOST.commits)),
    commitsIncomplete,
  };
}

function beyond(total: number, kept: number): number | undefined {
  return total > kept ? total - kept : undefined;
}

/** In a fleet with no daemon, nobody ever takes the notes. */
export function latestThatFit(notes: ApprovalNote[]): ApprovalNote[] {
  let room = MOST_NOTE_BYTES;
  const lastLeftOut = notes.findLastIndex((note) => {
    room -= Buffer.byteLength(JSON.stringify(note)) + 1;
    return room < 0;
  });
  return notes.slice(lastLeftOut + 1);
}
