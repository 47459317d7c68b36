import { count, shorten, shortRevision, some } from "../base/words.ts";
import type { Action } from "../engine/formats/plan.ts";
import { describeContents } from "../ledger/destroyed-text.ts";
import type { LiveChange } from "../ledger/drift-records.ts";
import { byFate, describeLiveChange } from "../ledger/live-change-text.ts";
import type { AttributeChange, PlanSummary } from "../ledger/plan-records.ts";
import type { Hold } from "../ledger/records.ts";
import { describeWave, type Outlook } from "../ledger/rollout-records.ts";
import type { CommitStatus } from "./forge.ts";
import { code, codeBlock, link } from "./markdown.ts";

/** What a pull request would do. A `FleetStatus` is one. */
export interface PlanReport {
  revision: string;
  stacks: readonly PlannedStack[];
  /** A collapse. */
  hold?: Hold | undefined;
  violations?: readonly Violation[] | undefined;
  rollout?: Outlook | undefined;
  /** Whether it changes the settings, which the plans did not use. */
  settingsChanged?: boolean | undefined;
  /** The files of hooks that it changes, which the plans did not use either. */
  fromBase?: readonly string[] | undefined;
  /** Paragraphs of Markdown that Holdfast itself has written. */
  notes?: readonly string[] | undefined;
  /** Why nothing could be planned. */
  error?: string | undefined;
  /** Where the whole result can be read. */
  url?: string | undefined;
}

interface PlannedStack {
  path: string;
  state: string;
  reasons: readonly string[];
  ran?: boolean;
  hold?: Hold;
  plan?: PlanSummary;
}

interface Violation {
  rule: string;
  file: string;
  line: number;
  address: string;
}

/** In the order of the comment: what needs a person comes first, and is the last to be cut. */
const HEADINGS = {
  failed: "Not planned because of an error",
  conflict: "Conflicts: the apply would fail",
  held: "Held until someone approves",
  removed: "Removed from git, and left running",
  changes: "Changes",
  waiting: "Not planned yet",
  unchanged: "Planned, with no changes",
};
type Verdict = keyof typeof HEADINGS;

const SIGNS: Record<Action, string> = {
  delete: "-",
  replace: "-",
  invoke: "!",
  forget: "!",
  update: "!",
  move: "!",
  import: "+",
  create: "+",
};
const ACTIONS = Object.keys(SIGNS) as Action[];
/** Plan lines per stack, tried in turn until the comment fits. */
const DETAIL_STEPS = [400, 60, 12, 0];
const LIST_LIMIT = 50;

function verdictOf({ state, hold, plan, ran }: PlannedStack): Verdict | undefined {
  if (state === "failed" || state === "locked") return "failed";
  if (hold?.objections.some(({ guard }) => guard === "conflict")) return "conflict";
  if (state === "held" || state === "removed") return state;
  if (plan && (totals([plan]) !== "" || plan.outputs.length > 0)) return "changes";
  if (plan || (state === "converged" && ran)) return "unchanged";
  return state === "converged" || state === "drifted" ? undefined : "waiting";
}

function byVerdict({ stacks, hold }: PlanReport): Record<Verdict, PlannedStack[]> {
  const sorted = Object.fromEntries(Object.keys(HEADINGS).map((verdict) => [verdict, [] as PlannedStack[]]));
  for (const stack of stacks) {
    // A collapse holds every stack for one reason, which is said once.
    const verdict = hold && !stack.plan ? undefined : verdictOf(stack);
    if (verdict) sorted[verdict]?.push(stack);
  }
  return sorted as Record<Verdict, PlannedStack[]>;
}

function totals(plans: readonly (PlanSummary | undefined)[]): string {
  return ACTIONS.map((action) => [plans.reduce((sum, plan) => sum + (plan?.counts[action] ?? 0), 0), action] as const)
    .filter(([amount]) => amount > 0)
    .map(([amount, action]) => `${amount} to ${action}`)
    .join(", ");
}

/** A hold of one plan passes: it is approved after the merge, so failing here would keep it from ever being applied. */
export function planStatus(report: PlanReport): CommitStatus {
  const { url, error, hold, violations = [] } = report;
  if (error !== undefined) return { state: "failure", description: "The fleet could not be planned", url };
  if (hold) return { state: "failure", description: "The fleet collapses, so every stack would be held", url };
  const sorted = byVerdict(report);
  const facts: [number, string][] = [
    [sorted.failed.length, `${sorted.failed.length} failed`],
    [sorted.conflict.length, `${sorted.conflict.length} in conflict`],
    [sorted.held.length, `${sorted.held.length} held`],
    [sorted.removed.length, `${sorted.removed.length} removed`],
    [sorted.changes.length, `${sorted.changes.length} with changes`],
    [sorted.waiting.length, `${sorted.waiting.length} not planned yet`],
  ];
  const affected = Object.values(sorted).flat().length;
  const said = facts.flatMap(([amount, text]) => (amount > 0 ? [text] : [])).join(", ") || "no changes";
  const stacks = affected === 0 ? "No stack is affected" : `${count(affected, "stack")} affected: ${said}`;
  return {
    state: sorted.failed.length + sorted.conflict.length + violations.length > 0 ? "failure" : "success",
    description: violations.length > 0 ? `${stacks}; ${count(violations.length, "rule violation")}` : stacks,
    url,
  };
}

/** Markdown of at most `limit` bytes. Detail is dropped first, then whole stacks from the end; it says so. */
export function planComment(report: PlanReport, limit: number): string {
  const where = report.url ? link("the full result", report.url) : "`holdfast plan`";
  const revision = `${report.error === undefined ? "Planned" : "Tried"} at ${code(shortRevision(report.revision))}.`;
  let blocks: string[] = [];
  for (const lines of DETAIL_STEPS) {
    blocks = body(report, lines);
    const whole = [...blocks, report.url ? `${revision} See ${where}.` : revision].join("\n\n");
    if (Buffer.byteLength(whole) <= limit) return whole;
  }
  const footer = `**The rest does not fit in a comment.** ${revision} See ${where}.`;
  let room = limit - Buffer.byteLength(footer);
  const fitting = blocks.filter((block) => {
    room -= Buffer.byteLength(block) + 2;
    return room >= 0;
  });
  return [...fitting, footer].join("\n\n");
}

/** For a pull request that the trust rules turned away. */
export function unplannedComment(reason: string): string {
  const why = "A plan runs the code of the pull request with credentials, and this one is not trusted:";
  return ["### Holdfast: not planned", why, codeBlock([reason])].join("\n\n");
}

export const UNISOLATED_STATUS: CommitStatus = {
  state: "failure",
  description: "Not planned: plans need isolation. Set up bubblewrap or --plan-namespace; `holdfast doctor` says how",
};

export const ABANDONED_STATUS: CommitStatus = {
  state: "failure",
  description: "Not planned: the pull request changed or was closed before its plans ended",
};

/** For a pull request that the daemon has nowhere to plan. */
export function unisolatedComment(reason: string): string {
  const why = "A plan runs the code of the pull request, and the daemon cannot isolate that from itself:";
  return ["### Holdfast: not planned", why, codeBlock([reason])].join("\n\n");
}

function body(report: PlanReport, lines: number): string[] {
  const blocks = [`### Holdfast: ${planStatus(report).description}`];
  if (report.error !== undefined) return [...blocks, codeBlock([shorten(report.error, 4000)])];
  if (report.settingsChanged)
    blocks.push("This changes `holdfast.yaml`. The plans used the settings of the base branch.");
  const scripts = report.fromBase?.map((file) => code(shorten(file, 200))) ?? [];
  if (scripts.length > 0)
    blocks.push(
      `This changes ${some(scripts, 10)}, among the settings' scripts. The plans used those of the base branch.`,
    );
  blocks.push(...(report.notes ?? []));
  if (report.hold) blocks.push(codeBlock(objections(report.hold)));
  const resources = totals(report.stacks.map(({ plan }) => plan));
  if (resources) blocks.push(`Resources: ${resources}.`);
  if (report.rollout) blocks.push(...rolloutBlocks(report.rollout));
  for (const [verdict, stacks] of Object.entries(byVerdict(report)) as [Verdict, PlannedStack[]][]) {
    if (verdict === "changes") blocks.push(...violationBlocks(report.violations ?? []));
    if (stacks.length === 0) continue;
    blocks.push(`#### ${HEADINGS[verdict]}`);
    if (verdict === "unchanged") blocks.push(list(stacks, ({ path }) => code(path)));
    else blocks.push(...stacks.map((stack) => stackBlock(stack, verdict, lines)));
  }
  return blocks;
}

function list<T>(items: readonly T[], line: (item: T) => string): string {
  const rest = items.length - LIST_LIMIT;
  return [...items.slice(0, LIST_LIMIT).map(line), ...(rest > 0 ? [`and ${rest} more`] : [])]
    .map((text) => `- ${text}`)
    .join("\n");
}

function rolloutBlocks({ reach, waves }: Outlook): string[] {
  const changes = reach.map(({ input, stacks }) => `The change to ${code(input)} reaches ${count(stacks, "stack")}.`);
  const order = waves.map((wave) => shorten(describeWave(wave), 500));
  return ["#### Rollout", ...changes, ...(order.length > 0 ? [codeBlock(order)] : [])];
}

function violationBlocks(violations: readonly Violation[]): string[] {
  if (violations.length === 0) return [];
  const line = ({ rule, file, line, address }: Violation): string =>
    `${code(rule)} is not met by ${code(address)} at ${code(`${file}:${line}`)}`;
  return ["#### Rule violations", list(violations, line), "`holdfast fix` establishes the rules."];
}

function objections({ objections }: Hold): string[] {
  const shown = objections.slice(0, 10);
  const commands = new Set(shown.flatMap(({ commands = [] }) => commands));
  return [
    ...shown.map(({ reason }) => shorten(reason, 500)),
    ...[...commands].map((line) => `  $ ${shorten(line, 300)}`),
  ];
}

function stackBlock({ path, reasons, hold, plan }: PlannedStack, verdict: Verdict, lines: number): string {
  const counts = totals([plan]);
  const parts = [`**Stack** ${code(path)}${counts && `: ${counts}`}`];
  const why = hold ? objections(hold) : reasons.slice(0, 10).map((reason) => shorten(reason, lines > 0 ? 1500 : 300));
  if (verdict !== "changes" && why.length > 0) parts.push(codeBlock(why));
  const waits = hold || verdict === "changes" ? plan?.waits?.slice(0, 10) : undefined;
  if (waits) parts.push("This is the first of several rounds.", codeBlock(waits.map((wait) => shorten(wait, 300))));
  const diff = plan && lines > 0 ? diffLines(plan, lines) : [];
  if (diff.length > 0) {
    const open = diff.length <= 12 ? " open" : "";
    parts.push(`<details${open}><summary>Plan</summary>`, codeBlock(diff, "diff"), "</details>");
  }
  return parts.join("\n\n");
}

/** Destroys come first. If the attributes do not fit they all go, so that every resource can still be named. */
function diffLines(plan: PlanSummary, limit: number): string[] {
  const { asked: changes = plan.changes, live = [], outputs, omitted = 0 } = plan;
  const ordered = changes.toSorted((a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action));
  const detailed = changes.reduce((sum, { attributes }) => sum + 1 + attributes.length, 0) <= limit;
  const lines = ordered
    .slice(0, limit)
    .flatMap(({ action, address, name, contents, attributes }) => [
      `${SIGNS[action]} ${action} ${shorten(address, 300)}${name ? `: ${shorten(name, 200)}` : ""}`,
      ...[describeContents({ contents }, 20) ?? []].flat().map((along) => `-     ${shorten(along, 2000)}`),
      ...(detailed ? attributes.map(attributeLine) : []),
    ]);
  const rest = omitted + Math.max(0, changes.length - limit);
  if (rest > 0) lines.push(`# and ${count(rest, "more resource")}`);
  if (!detailed) lines.push("# attributes are left out for size");
  if (outputs.length > 0) lines.push(`! outputs ${shorten(outputs.join(", "), 300)}`);
  if (live.length > 0 && lines.length > 0) lines.unshift("# asked for by git");
  for (const { heading, changes } of byFate(live.slice(0, limit))) {
    const line = (change: LiveChange): string => `! ${change.cause} ${change.address}: ${describeLiveChange(change)}`;
    lines.push(`# ${heading}`, ...changes.map((change) => shorten(line(change), 600)));
  }
  if (live.length > limit) lines.push(`# and ${count(live.length - limit, "more live change")}`);
  return lines;
}

function attributeLine({ path, before, after, forcesReplacement }: AttributeChange): string {
  const values = before === undefined ? [after ?? "null"] : [before, after ?? "null"];
  const change = values.map((value) => shorten(value, 200)).join(" -> ");
  return `      ${shorten(path, 200)}: ${change}${forcesReplacement ? "  # forces replacement" : ""}`;
}
