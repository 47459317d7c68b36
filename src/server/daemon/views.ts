/** What the API says of stacks, from the fleet and the ledger. All of it is pure. */
import { shorten } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { shownKey, wayBack } from "../../drift/heal/put-back.ts";
import { settingsFor } from "../../fleet/settings/strictness.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import { currentHealth, healthOf } from "../../ledger/health.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { Revision, StackRecord } from "../../ledger/records.ts";
import type { Loop } from "../../reconcile/loop.ts";
import type { Action } from "../../reconcile/next-action.ts";
import { type FleetStatus, isSettled, type StackStatus } from "../../reconcile/status.ts";
import { changedInputs } from "../../run/changes.ts";
import type { ShownFinding, StackDetail, StackRow } from "../api-types.ts";
import { commandsIn, forDashboard } from "../hints.ts";
import { likelyHeirs } from "./heirs.ts";
import { countOutside, outsideOf } from "./outside-views.ts";
import { isGated } from "./rollout-view.ts";

const ROW_REASONS = 3;
const REASON_LENGTH = 300;
const SUBJECT_LENGTH = 100;

/** Where the fleet stood at one moment. */
export interface Snapshot {
  checkout: Checkout;
  status: FleetStatus;
  records: Records;
}

export function rowsOf(snapshot: Snapshot, loop: Pick<Loop, "actionOf" | "waitsForSlot">): StackRow[] {
  const stacks = new Map(snapshot.checkout.fleet.stacks.map((stack) => [stack.path, stack]));
  return snapshot.status.stacks.map((status) => {
    const { path, directory, state, approval } = status;
    let reasons = [...status.reasons, ...(status.unchecked ?? []).map((why) => `not checked: ${why}`)];
    const stack = stacks.get(path);
    const record = snapshot.records.get(path);
    const action = loop.actionOf(path);
    // A stack whose own run is in flight waits for nothing yet.
    const waitsFor = action?.do === "wait" && "reasons" in action && state !== "running" ? action.reasons : [];
    if (loop.waitsForSlot(path)) reasons = ["waits for a free slot: see `parallelism`", ...reasons];
    // Why a stack has stopped matters more than what its next try waits for.
    const cause = state === "failed" || state === "locked" ? status.reasons.slice(0, 1) : [];
    const all = state === "blocked" ? reasons : [...new Set([...cause, ...waitsFor, ...reasons])];
    return {
      path,
      directory,
      state,
      reasons: all.slice(0, ROW_REASONS).map((reason) => shorten(forDashboard(reason), REASON_LENGTH)),
      health: status.health ?? "unknown",
      healthReasons: (status.healthReasons ?? []).slice(0, ROW_REASONS).map((reason) => shorten(reason, REASON_LENGTH)),
      healthSince: state === "removed" ? undefined : healthOf(record).since,
      unjudged: state === "removed" ? "gone from git" : whyUnjudged(record),
      gated: isGated(status) || undefined,
      dependsOn: stack?.dependencies.map((dependency) => dependency.path) ?? [],
      approval,
      paused: record?.paused,
      findings: status.findings?.length ?? 0,
      appliedAt: record?.applied?.at,
      appliedRevision: record?.applied && briefly(record.applied.revision),
      outside: countOutside(record?.applied?.outside),
      requested: record?.requested && { by: record.requested.by, at: record.requested.at },
      waiting: waitingOf(action),
      planning: (action?.do === "run" && action.lane === "preview") || undefined,
    };
  });
}

function whyUnjudged(record: StackRecord | undefined): StackRow["unjudged"] {
  if (record && currentHealth(record)) return undefined;
  if (record?.applied?.kubernetes === false) return "no Kubernetes objects";
  if (record?.attempted) return "an apply has not finished";
  return record?.applied ? "not looked at yet" : "never applied";
}

function briefly({ id, subject }: Revision): Revision {
  return { id, subject: subject && shorten(subject, SUBJECT_LENGTH) };
}

/** A hold waits for a person and not for a time, which its state says already. */
function waitingOf(action: Action | undefined): StackRow["waiting"] {
  if (action?.do !== "wait" || (action.for !== "retry" && action.for !== "window")) return undefined;
  const until = Number.isFinite(action.until) ? new Date(action.until).toISOString() : undefined;
  return until || action.for === "window" ? { for: action.for, until } : undefined;
}

export function detailOf(snapshot: Snapshot, row: StackRow, runs: Pick<StackDetail, "run" | "preview">): StackDetail {
  const { checkout, status, records } = snapshot;
  const { stacks } = checkout.fleet;
  const stack = stacks.find(({ path }) => path === row.path);
  const own = status.stacks.find(({ path }) => path === row.path);
  const { applied } = records.get(row.path) ?? {};
  const changed = new Set(stack && applied ? changedInputs(stack, applied) : []);
  return {
    ...row,
    reasons: [
      ...new Set([
        ...row.reasons.filter((reason) => reason.startsWith("waits for")),
        ...(own?.reasons.map(forDashboard) ?? row.reasons),
      ]),
    ],
    commands: commandsIn(own?.reasons ?? []),
    heirs: row.state === "removed" ? likelyHeirs(row.path, stacks, records) : undefined,
    healthReasons: own?.healthReasons ?? [],
    definition: stack && {
      kind: stack.kind,
      apply: stack.settings.apply,
      heal: stack.settings.heal,
      fingerprint: stack.fingerprint,
      dependencies: stack.dependencies,
      inputs: stack.inputs.map((input) => ({ ...input, changed: changed.has(input.name) })),
      widenings: stack.widenings,
      error: stack.error,
    },
    dependents: stacks
      .filter((other) => other.dependencies.some(({ path }) => path === row.path))
      .map(({ path }) => path),
    applied: applied && { at: applied.at, run: applied.run, revision: applied.revision, resources: applied.resources },
    ...outsideOf(stack, applied?.outside),
    hold: own?.hold ?? status.hold,
    findings: own?.findings?.map((finding) => withWayBack(finding, stack, own, snapshot)) ?? [],
    revert: own?.revert,
    ...runs,
  };
}

/** A finding can be put back only in a stack that has nothing else to apply. */
export function withWayBack<Given extends Finding>(
  finding: Given,
  stack: Stack | undefined,
  status: StackStatus | undefined,
  { checkout }: Snapshot,
): Given & ShownFinding {
  if (!stack || !isSettled(status) || status?.paused) return finding;
  const by = wayBack(finding, stack, settingsFor(stack, checkout.fleet.settings));
  return by ? { ...finding, putBack: { key: shownKey(finding), by } } : finding;
}
