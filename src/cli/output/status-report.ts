/** The fleet report that `status`, `plan` and `sync` print. */

import { count, shellCommand, shortRevision, some } from "../../base/words.ts";
import { describeContents, destroyedLines } from "../../ledger/destroyed-text.ts";
import { byFate, describeLiveChange } from "../../ledger/live-change-text.ts";
import { isPlanOnly } from "../../ledger/outside-inputs.ts";
import type { PlannedChange, PlanSummary } from "../../ledger/plan-records.ts";
import type { Hold, Objection, Pause } from "../../ledger/records.ts";
import { describeWave, type Outlook } from "../../ledger/rollout-records.ts";
import type { FleetStatus, StackState, StackStatus } from "../../reconcile/status.ts";
import { describePlan } from "../../run/plan-summary.ts";
import type { Report } from "../command.ts";
import { flagWords } from "../plan-flags.ts";
import { clockTime, color, indent, printable } from "./style.ts";

/** Also the order of printing: the most urgent states come last, so they are in view when the output ends. */
const PAINT: Record<StackState, (text: string) => string> = {
  converged: color.green,
  running: color.cyan,
  pending: color.yellow,
  manual: color.yellow,
  removed: color.magenta,
  drifted: color.magenta,
  blocked: color.yellow,
  locked: color.red,
  held: color.red,
  failed: color.red,
};
const MARGIN = 11;
const SIGNS = { create: "+", update: "~", replace: "±", delete: "-", import: "<", move: ">", forget: ".", invoke: "!" };

function paintState(state: StackState): string {
  return PAINT[state](state.padEnd(MARGIN - 2));
}

export function exitCodeOf({ stacks, hold }: FleetStatus): number {
  if (stacks.some(({ state }) => state === "failed")) return 1;
  return hold || stacks.some(({ state }) => state !== "converged") ? 2 : 0;
}

export function statusReport(status: FleetStatus, { plans = false, footnote = "", allHealth = false } = {}): Report {
  const order = Object.keys(PAINT);
  // Just after an apply most stacks are progressing, which is no news.
  const told = status.stacks.map((stack) =>
    allHealth || stack.health === "unhealthy" ? stack : { ...stack, healthReasons: undefined },
  );
  const shown = told
    .filter(
      (stack) =>
        stack.state !== "converged" ||
        stack.pause ||
        stack.driftCheckFailed ||
        stack.unchecked?.some((note) => stack.outsideInputs || !isPlanOnly(note)) ||
        stack.healthReasons ||
        readsOf(stack).length > 0 ||
        (plans && stack.plan),
    )
    // Why a stack ran, such as "never applied", is no longer true of it once it has converged.
    .map((stack) =>
      stack.state === "converged" && stack.ran && !plans && !stack.driftCheckFailed ? { ...stack, reasons: [] } : stack,
    )
    .sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
  const blocks = status.hold ? [describeCollapse(status.hold)] : grouped(shown, plans);
  const tally = order.flatMap((state) => {
    const amount = status.stacks.filter((stack) => stack.state === state).length;
    return amount > 0 ? [PAINT[state as StackState](`${amount} ${state}`)] : [];
  });
  const unchecked = status.stacks.filter((stack) => stack.unchecked).length;
  if (unchecked > 0) tally.push(color.yellow(`${unchecked} with inputs that were not checked`));
  const unhealthy = status.stacks.filter(({ health }) => health === "unhealthy").length;
  if (unhealthy > 0) tally.push(color.red(`${unhealthy} unhealthy`));
  const summary = `${count(status.stacks.length, "stack")} at ${shortRevision(status.revision)}: ${tally.join(", ") || "none"}${footnote}`;
  return {
    json: status,
    text: [...blocks, ...outlookBlock(status.rollout), summary].join("\n\n"),
    exit: exitCodeOf(status),
  };
}

function outlookBlock(outlook: Outlook | undefined): string[] {
  if (!outlook) return [];
  const reach = outlook.reach.map(({ input, stacks }) => `the change to ${input} reaches ${count(stacks, "stack")}`);
  const lines = [...reach, ...outlook.waves.map(describeWave)].map(printable);
  return [`${"rollout".padEnd(MARGIN)}${indent(lines.join("\n"), MARGIN).trimStart()}`];
}

/** Prints stacks with the same state and reasons as one block. */
function grouped(stacks: StackStatus[], plans: boolean): string[] {
  const groups = new Map<string, StackStatus[]>();
  for (const stack of stacks) {
    const alone =
      (stack.hold && stack.hold.objections[0]?.guard !== "rollout") ||
      (stack.plan && stack.state !== "converged") ||
      stack.state === "manual" ||
      stack.state === "failed";
    const key = JSON.stringify([
      stack.state,
      stack.reasons,
      stack.approval,
      stack.pause,
      stack.revert,
      stack.unchecked,
      stack.healthReasons,
      readsOf(stack),
      alone && stack.path,
    ]);
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    group.push(stack);
  }
  return [...groups.values()].map((group) =>
    describeStack(group[0] as StackStatus, { plans, paths: group.map(({ path }) => path) }),
  );
}

/** Every stack has a state and a cluster, so those go without saying. */
function readsOf({ outsideInputs = [] }: StackStatus): string[] {
  return outsideInputs
    .filter(({ shared }) => shared)
    .map(({ name, read }) => `reads ${name}${read ? ` (${read})` : ""}`);
}

function healthLines({ health, healthReasons = [] }: StackStatus): string[] {
  const label =
    health === "unhealthy" ? color.red(health) : color.yellow(health === "unknown" ? "health unknown" : "progressing");
  return healthReasons.map((reason, at) => `${at === 0 ? `${label}:` : " "} ${printable(reason)}`);
}

export function describeStack(status: StackStatus, { plans = false, paths = [status.path] } = {}): string {
  const { state, reasons, plan, hold, pause, unchecked = [] } = status;
  const lines = [
    ...[...reasons, ...unchecked.map((why) => `not checked: ${why}`), ...(pause ? [describePause(pause)] : [])].map(
      printable,
    ),
    ...healthLines(status),
    ...readsOf(status).map(printable),
    ...(plans && plan && state !== "converged" ? planLines(plan) : namesOf(hold)),
    ...(plans && state === "converged" && reasons.length === 0 ? ["the plan has no changes"] : []),
    ...settleLines(hold),
    ...nextSteps(status, plans),
    ...(status.revert ? [color.dim(`take it back: ${status.revert}`)] : []),
  ];
  return `${paintState(state)}  ${color.bold(printable(some(paths, 12)))}\n${indent(lines.join("\n"), MARGIN)}`.trimEnd();
}

function namesOf(hold: Hold | undefined): string[] {
  return hold?.destroys ? destroyedLines(hold.destroys, 20).map((line) => color.red(printable(line))) : [];
}

export function describePause({ by, at, reason }: Pause): string {
  return `paused by ${by} at ${clockTime(at)} UTC${reason ? `: ${reason}` : ""}`;
}

function describeCollapse(hold: Hold): string {
  const allow = hold.approval ? [color.dim(`if it was meant: holdfast approve ${hold.approval}`)] : [];
  const lines = [...hold.objections.map(({ reason }) => printable(reason)), ...settleLines(hold), ...allow];
  return `${paintState("held")}  ${color.bold("the whole fleet")}\n${indent(lines.join("\n"), MARGIN)}`;
}

function settleLines(hold: Hold | undefined): string[] {
  const labelOf = (guard: Objection["guard"], command: string): string =>
    command.startsWith("holdfast fix --keep") ? "keep it" : guard === "revert" ? "ignore the field" : "settle";
  const lines = hold?.objections.flatMap(({ guard, commands = [] }) =>
    commands.map((command) => `${labelOf(guard, command)}: ${printable(command)}`),
  );
  return [...new Set(lines)].map((line) => color.dim(line));
}

function nextSteps(status: StackStatus, planShown: boolean): string[] {
  const { path, state, approval, run, hold, findings, driftCheckFailed } = status;
  const holdfast = (label: string, ...words: string[]): string => `${label}: ${shellCommand("holdfast", ...words)}`;
  const flags = flagWords(hold?.flags);
  const steps = [
    state === "held" && !planShown && holdfast("review", "plan", path, ...flags),
    approval && holdfast(state === "blocked" ? "to go early" : "allow", "approve", approval),
    state === "held" &&
      !approval &&
      !hold?.objections.some(({ guard }) => guard === "policy" || guard === "destroy") &&
      holdfast("to get an id for approval", "sync", path, ...flags),
    state === "failed" && run && holdfast("output", "logs", run),
    state === "manual" && holdfast("apply", "sync", path),
    driftCheckFailed
      ? "check again: holdfast drift"
      : state === "drifted" && !!findings?.length && "causes: holdfast drift",
  ].filter(Boolean);
  return steps.length > 0 ? [color.dim(printable(steps.join("    ")))] : [];
}

export function planLines(plan: PlanSummary): string[] {
  const { changes, live, asked = changes } = plan;
  const own = [
    ...asked.flatMap((change) => changeLines(change)),
    ...(plan.omitted ? [`  and ${plan.omitted} more`] : []),
    ...plan.outputs.map((name) => `  ~ output.${printable(name)}`),
  ];
  if (!live) return [`${describePlan(plan)}${own.length > 0 ? ":" : ""}`, ...own];
  const outside = byFate(live).flatMap(({ heading, changes }) => [
    `${heading}:`,
    ...changes.flatMap((change) => [
      `  ${color.magenta(change.cause)} ${printable(change.address)}`,
      `      ${printable(describeLiveChange(change))}`,
    ]),
  ]);
  return [describePlan(plan), ...(own.length > 0 ? ["asked for by git:", ...own] : []), ...outside];
}

/** With `created`, the values of a new resource are shown too. */
export function changeLines(change: PlannedChange, { created = false } = {}): string[] {
  const { address, action, name, attributes, result, valuesOmitted } = change;
  const paint =
    action === "create" ? color.green : action === "delete" || action === "replace" ? color.red : color.yellow;
  const details = (action === "create" && !created ? [] : attributes).map(
    ({ path, before = "(none)", after = "(none)", forcesReplacement }) =>
      `      ${printable(`${path}: ${before} -> ${after}`)}${forcesReplacement ? color.red("  forces replacement") : ""}`,
  );
  const notes = [result, valuesOmitted && "values not kept"].filter(Boolean).join(", ");
  const along = describeContents(change);
  return [
    `  ${paint(SIGNS[action])} ${printable(name ? `${address}: ${name}` : address)}${notes && color.dim(`  (${notes})`)}`,
    ...(along ? [`      ${printable(along)}`] : []),
    ...details,
  ];
}
