/** What the API says of drift, and what a request to put some of it back comes to. All of it is pure. */
import { UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { groupFindings } from "../../drift/report.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { PutBack } from "../../ledger/drift-records.ts";
import { isSettled, type StackStatus } from "../../reconcile/status.ts";
import type { Actions, DriftView } from "../api-types.ts";
import { stuckDependencies } from "./sync-requests.ts";
import { type Snapshot, withWayBack } from "./views.ts";

const GROUP_FINDINGS = 200;
const NOT_SINCE_APPLY = "no check has run since the last apply";

export function driftOf(snapshot: Snapshot): DriftView {
  const { checkout, status, records } = snapshot;
  const stacks = new Map(checkout.fleet.stacks.map((stack) => [stack.path, stack]));
  const statuses = new Map(status.stacks.map((row) => [row.path, row]));
  const unchecked = new Map<string, string[]>();
  let checked = 0;
  for (const row of status.stacks) {
    const stack = stacks.get(row.path);
    if (!stack) continue;
    const why = whyUnchecked(stack, row, snapshot);
    if (why === undefined) checked++;
    else if (unchecked.has(why)) unchecked.get(why)?.push(row.path);
    else unchecked.set(why, [row.path]);
  }
  const checks = [...records.values()].flatMap(({ drift }) => drift?.checkedAt ?? []);
  return {
    groups: groupFindings(status.stacks).map((group) => ({
      ...group,
      findings: group.findings
        .slice(0, GROUP_FINDINGS)
        .map((finding) => withWayBack(finding, stacks.get(finding.stack), statuses.get(finding.stack), snapshot)),
    })),
    checkedAt: checks.sort().at(-1),
    checked,
    unchecked: [...unchecked].map(([why, paths]) => ({ why, stacks: paths })),
  };
}

function whyUnchecked(stack: Stack, status: StackStatus, snapshot: Snapshot): string | undefined {
  const { applied, drift } = snapshot.records.get(stack.path) ?? {};
  if (snapshot.status.hold) return "the whole fleet is held";
  if (stack.error !== undefined) return "its files cannot be read";
  if (status.state === "running") return "a run is in flight";
  if (!applied) return "it has never been applied";
  if (!isSettled(status)) return `it is ${status.state}, and only what has been applied can be checked`;
  if (drift?.failed) return "its last check failed";
  return (drift?.checkedAt ?? "") < applied.at ? NOT_SINCE_APPLY : undefined;
}

/** What to do in one stack. */
export interface Restoration {
  stack: Stack;
  apply: PutBack;
  /** The `shownKey` of each finding that is patched. */
  patch: string[];
}

/** Throws unless every finding is still as it was shown, and can be put back now. */
export function restorationsFor(
  snapshot: Snapshot,
  { findings: asked }: Actions["/api/drift/put-back"]["body"],
): Restoration[] {
  const stuck = stuckDependencies(snapshot, new Set());
  return [...new Set(asked.map(({ stack }) => stack))].map((path) => {
    const stack = snapshot.checkout.fleet.stacks.find((one) => one.path === path);
    const status = snapshot.status.stacks.find((one) => one.path === path);
    if (!stack || !status) throw new UserError(`there is no stack ${path}`);
    if (status.paused) throw new UserError(`paused: ${path}`, { hint: "resume first" });
    if (!isSettled(status)) throw new UserError(`${path} is ${status.state}`, { hint: "settle that first" });

    const keys = new Set(asked.filter((one) => one.stack === path).map(({ key }) => key));
    const chosen = (status.findings ?? [])
      .map((finding) => withWayBack(finding, stack, status, snapshot))
      .flatMap(({ address, putBack }) => (putBack && keys.has(putBack.key) ? [{ address, ...putBack }] : []));
    const gone = [...keys].filter((key) => !chosen.some((one) => one.key === key));
    if (gone.length > 0)
      throw new UserError(`the drift of ${path} has changed since it was shown`, {
        hint: `look at it again; no finding that can be put back has the key ${some(gone)}`,
      });
    const applied = chosen.filter(({ by }) => by === "apply");
    if (applied.length > 0 && stuck.has(path))
      throw new UserError(`${path} waits for ${stuck.get(path)}`, { hint: "settle that stack first" });
    return {
      stack,
      apply: { agreed: applied.map(({ key }) => key), targets: [...new Set(applied.map(({ address }) => address))] },
      patch: chosen.filter(({ by }) => by === "patch").map(({ key }) => key),
    };
  });
}
