/** The report of `drift`: findings grouped by cause, with the affected resources under each. */
import { count, shorten, shortRevision, some, utcMinute } from "../../base/words.ts";
import type { DriftGroup } from "../../drift/report.ts";
import { code, codeBlock } from "../../forge/markdown.ts";
import { describeObject } from "../../kube/objects.ts";
import type { DriftScan, ScannedStack } from "../../reconcile/drift-scan.ts";
import { isSettled } from "../../reconcile/status.ts";
import { describeStack, statusReport } from "./status-report.ts";
import { color, indent, printable } from "./style.ts";

const SHOWN = 3;
const MARGIN = 12;
const LONGEST_VALUE = 70;

export function driftText(scan: DriftScan, groups: DriftGroup[], details: boolean): string {
  if (scan.hold) return statusReport(scan).text;
  const heading = (label: string, text: string): string => `${color.magenta(label.padEnd(MARGIN))}${text}`;
  const causes = groups.map((group) => {
    const next = [group.remedy && `next: ${group.remedy}`, group.advice].flatMap((line) => line ?? []);
    const lines = [...symptoms(group, details).map(printable), ...next.map((line) => color.dim(printable(line)))];
    const title = `${color.bold(printable(group.title))}    ${printable(extentOf(group))}`;
    return `${heading(group.cause, title)}\n${indent(lines.join("\n"), MARGIN)}`;
  });
  const others = unsettled(scan).map(([status, paths]) => describeStack(status, { paths }));
  const remarks = remarksOn(scan).map(
    ([label, text, paths]) => `${heading(label, printable(some(paths, 12)))}\n${indent(printable(text), MARGIN)}`,
  );
  return [...causes, ...others, ...remarks, summaryOf(scan)].join("\n\n");
}

/** Names and values are untrusted, so they are always written as code and cannot inject Markdown. */
export function driftMarkdown(scan: DriftScan, groups: DriftGroup[], details: boolean): string {
  const causes = groups.map((group) =>
    [
      `### ${group.cause}: ${code(group.title)}`,
      `${count(group.resources, "resource")} in ${count(group.stacks.length, "stack")}, first seen ${group.firstSeen}.`,
      codeBlock(symptoms(group, details)),
      ...(group.remedy ? [`Next: ${code(group.remedy, Number.POSITIVE_INFINITY)}`] : []),
      ...(group.advice ? [`${group.remedy ? "Otherwise" : "Next"}: ${code(group.advice)}`] : []),
    ].join("\n\n"),
  );
  const stacks = (paths: string[]): string =>
    some(
      paths.map((path) => code(path)),
      12,
    );
  const rest = [
    ...unsettled(scan).map(
      ([{ state, reasons }, paths]) => `- **${state}** ${stacks(paths)}: ${code(reasons.join("; "))}`,
    ),
    ...remarksOn(scan).map(([label, text, paths]) => `- **${label}** ${stacks(paths)}: ${code(text)}`),
  ];
  return [
    "## Drift",
    summaryOf(scan),
    ...causes,
    ...(rest.length > 0 ? ["### Other stacks", rest.join("\n")] : []),
  ].join("\n\n");
}

function extentOf({ resources, stacks }: DriftGroup): string {
  return `${count(resources, "resource")} in ${stacks.length === 1 ? stacks[0] : count(stacks.length, "stack")}`;
}

function symptoms({ findings }: DriftGroup, details: boolean): string[] {
  const shown = details ? findings : findings.slice(0, SHOWN);
  const brief = (value = "(none)"): string => (details ? value : shorten(value, LONGEST_VALUE));
  return shown.flatMap(({ stack, address, object, path, cause, wanted, found, changedAt, evidence }, at) => {
    const values = path === "" || cause === "unstable" ? "" : `: ${brief(wanted)} in git, ${brief(found)} found`;
    const when = changedAt ? `, ${utcMinute(changedAt)}` : "";
    const where = `${stack}  ${address}${object && (details || address.includes("helm_release")) ? ` (${describeObject(object)})` : ""}`;
    const last = at === shown.length - 1;
    const more =
      last && findings.length > shown.length ? [`and ${findings.length - shown.length} more (--details)`] : [];
    return [
      `${where}${details && path ? `  ${path}` : ""}${values}${when}`,
      ...more,
      ...(details || last ? [`why: ${evidence}`] : []),
    ];
  });
}

/** The stacks that are not settled, could not be checked or have drifted with no finding, grouped by state and reasons. */
function unsettled({ stacks }: DriftScan): [ScannedStack, string[]][] {
  const groups = new Map<string, [ScannedStack, string[]]>();
  for (const stack of stacks.filter(
    (one) => !isSettled(one) || (one.state === "drifted" && one.findings.length === 0),
  )) {
    const key = JSON.stringify([stack.state, stack.reasons, stack.state !== "pending" && stack.path]);
    const group = groups.get(key) ?? [stack, []];
    groups.set(key, group);
    group[1].push(stack.path);
  }
  return [...groups.values()];
}

function remarksOn({ stacks }: DriftScan): [label: string, text: string, paths: string[]][] {
  const remarks = new Map<string, [string, string, string[]]>();
  const add = (label: string, text: string, path: string): void => {
    const remark = remarks.get(label + text) ?? [label, text, []];
    remarks.set(label + text, remark);
    remark[2].push(path);
  };
  for (const { path, uncovered, notes = [], omitted } of stacks) {
    if (uncovered) add("not covered", uncovered, path);
    for (const note of notes) add("note", `not all causes could be looked for: ${note}`, path);
    if (omitted) add("note", `${count(omitted, "more finding")} left out for size`, path);
  }
  return [...remarks.values()];
}

function summaryOf({ stacks, revision }: DriftScan): string {
  const tally = new Map<string, number>();
  for (const { state, uncovered } of stacks) {
    const word = state === "converged" && uncovered ? "not covered" : state;
    tally.set(word, (tally.get(word) ?? 0) + 1);
  }
  const planned = stacks.filter((stack) => stack.planned).length;
  const states = [...tally].map(([word, amount]) => `${amount} ${word}`).join(", ");
  return `${count(stacks.length, "stack")} at ${shortRevision(revision)}: ${states} (${planned === 0 ? "no engine ran" : `planned ${planned}`})`;
}
