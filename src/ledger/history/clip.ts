/** Cuts runs to size, so that each entry fits a Kubernetes object even if it does not compress. */
import { shorten } from "../../base/words.ts";
import type { PlannedChange, PlanSummary } from "../plan-records.ts";
import type { RunRecord, RunSummary } from "../records.ts";

export const MAX_LOG_BYTES = 512 * 1024;
const MAX_PLAN_BYTES = 256 * 1024;
const MAX_LISTED_BYTES = 24 * 1024;
const MAX_ARCHIVE_BYTES = 900 * 1024;
/** What one plan in the archive may take at most, and has at least. */
const ARCHIVED_PLAN_BYTES = { most: 64 * 1024, least: 2048 };

interface Limits {
  reasons: number;
  /** Of a reason, which can quote whatever an engine, hook or policy has printed. */
  longest: number;
  commits: number;
}

const STORED: Limits = { reasons: 50, longest: 16_000, commits: 50 };
const LISTED: Limits = { reasons: 20, longest: 2000, commits: 50 };
const BRIEF: Limits = { reasons: 3, longest: 300, commits: 10 };
const BARE: Limits = { reasons: 1, longest: 100, commits: 1 };

export function storedForm(run: RunRecord): RunRecord {
  return { ...clipTexts(run, STORED), plan: run.plan && clipPlan(run.plan) };
}

/** Without the plan's changes, whose values belong in a Secret. */
export function listedForm(run: RunSummary): RunSummary {
  const { counts = {}, outputs = [], omitted, done, ...rest } = run.plan ?? {};
  const values = { changes: undefined, live: undefined, asked: undefined };
  const summary = { ...run, plan: run.plan && { ...rest, ...values, counts, outputs, omitted, done } };
  const listed = clipTexts(summary, LISTED);
  return bytesOf(listed) <= MAX_LISTED_BYTES ? listed : briefly(summary, BRIEF);
}

/** `runs` are newest first. The oldest plans lose their values first, and then their addresses. */
export function archivedForm(runs: RunRecord[]): RunRecord[] {
  const { most, least } = ARCHIVED_PLAN_BYTES;
  const share = MAX_ARCHIVE_BYTES / runs.length - least;
  const heads = runs.map((run) => {
    const summary = { ...listedForm(run), hold: undefined };
    return [summary, briefly(summary, BRIEF)].find((one) => bytesOf(one) <= share) ?? briefly(summary, BARE);
  });
  let spare = MAX_ARCHIVE_BYTES - bytesOf(heads) - least * runs.length;
  return heads.map(({ plan, ...head }, at) => {
    if (!plan) return head;
    const changes = runs[at]?.plan?.changes ?? [];
    const clipped = clipPlan({ ...plan, changes }, Math.min(most, least + Math.max(spare, 0)));
    spare -= Math.max(bytesOf(clipped.changes) - least, 0);
    return { ...head, plan: clipped };
  });
}

/** A run whose plan is gone. Its changes are counted as omitted. */
export function withoutChanges({ plan, ...run }: RunSummary): RunRecord {
  const omitted = Object.values(plan?.counts ?? {}).reduce((sum, amount) => sum + amount, 0);
  return { ...run, plan: plan && { ...plan, changes: [], omitted: omitted || undefined } };
}

export function clipPlan(plan: PlanSummary, bytes = MAX_PLAN_BYTES): PlanSummary {
  // A plan with live changes has three lists, which share the room.
  const room = plan.live ? bytes / 3 : bytes;
  const changes = fittingChanges(plan.changes, room);
  const groups = plan.live && { live: fitting(plan.live, room), asked: fittingChanges(plan.asked ?? [], room) };
  const left = plan.changes.length - changes.length;
  return { ...plan, changes, ...groups, ...(left > 0 && { omitted: (plan.omitted ?? 0) + left }) };
}

/** Keeps the start, which says what ran, and more of the end, which says how it went. */
export function clipLog(log: string): string {
  const bytes = Buffer.from(log);
  if (bytes.length <= MAX_LOG_BYTES) return log;
  const head = bytes.subarray(0, MAX_LOG_BYTES / 4);
  const tail = bytes.subarray(bytes.length - (MAX_LOG_BYTES * 3) / 4 + 100);
  return `${head}\n[${bytes.length - head.length - tail.length} bytes left out]\n${tail}`;
}

function briefly(run: RunSummary, limits: Limits): RunSummary {
  const { plan, hold, earlier, ...rest } = clipTexts(run, limits);
  const objections = hold?.objections.map(({ guard, reason }) => ({ guard, reason }));
  return {
    ...rest,
    earlier: limits === BARE ? earlier?.slice(0, 1) : earlier,
    plan: plan && { counts: plan.counts, omitted: plan.omitted, done: plan.done, outputs: fitting(plan.outputs, 500) },
    hold: objections && { approval: hold?.approval, objections },
  };
}

function clipTexts<Run extends RunSummary>(run: Run, { reasons: most, longest, commits }: Limits): Run {
  const { hold, omittedCommits = 0 } = run;
  const objections = hold?.objections.slice(0, most).map((one) => ({ ...one, reason: shorten(one.reason, longest) }));
  const left = (run.commits?.length ?? 0) - commits;
  return {
    ...run,
    reasons: run.reasons.slice(0, most).map((reason) => shorten(reason, longest)),
    ...(objections && { hold: { ...hold, objections } }),
    ...(left > 0 && { commits: run.commits?.slice(0, commits), omittedCommits: omittedCommits + left }),
  };
}

/** Addresses come before values, so that a resource's history still has the run. */
function fittingChanges(changes: PlannedChange[], bytes: number): PlannedChange[] {
  const bare = (change: PlannedChange): PlannedChange =>
    change.attributes.length > 0 ? { ...change, attributes: [], valuesOmitted: true } : change;
  const takes = roomFor(bytes);
  return changes
    .filter((change) => takes(bytesOf(bare(change)) + 1))
    .map((change) => (takes(bytesOf(change) - bytesOf(bare(change))) ? change : bare(change)));
}

function fitting<Item>(items: Item[], bytes: number): Item[] {
  const takes = roomFor(bytes);
  return items.filter((item) => takes(bytesOf(item) + 1));
}

/** Gives a function that takes `size` of the room, if that much is left. */
function roomFor(bytes: number): (size: number) => boolean {
  let room = bytes;
  return (size) => {
    if (size > room) return false;
    room -= size;
    return true;
  };
}

function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}
