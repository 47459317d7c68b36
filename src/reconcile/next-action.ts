/** What one stack needs next. It is pure: the CLI and the daemon differ only in the `Schedule` that they pass. */

import type { Healing } from "../drift/heal/plan.ts";
import type { Stack } from "../fleet/stack.ts";
import type { DriftRecord } from "../ledger/drift-records.ts";
import type { PlanFlags, StackRecord, SyncRequest } from "../ledger/records.ts";
import { destroyIsApproved, isCheckable, isUnknown } from "../run/changes.ts";
import type { RunRequest } from "../run/request.ts";
import type { Lane } from "./engine-slots.ts";

/** What a front door wants of one stack now. An empty one leaves it alone. */
export interface Schedule {
  /** An engine or a Job that an earlier daemon started is at work on it. */
  inherited?: boolean;
  /** Take its inventory, if an earlier release applied it without one. */
  inventory?: boolean;
  /** Plan it, and apply nothing. */
  preview?: boolean;
  /** A person's `--target` and `--replace`, for the preview or the sync. */
  flags?: PlanFlags;
  /** Apply what git asks of it; for a removed stack, an approved destroy. */
  sync?: Sync;
  /** Plan it for drift at this time. With `firstContact`, also if it is not known to have been applied. */
  check?: { at: number; urgent: boolean; firstContact?: boolean } & Pick<RunRequest, "stateOnly" | "patch">;
  /** What a heal would put back, and whether the findings behind that are fresh enough to act on. */
  heal?: Healing & { checked: boolean };
  /** Why it cannot run on the files as they are. */
  obstacle?: string;
}

export interface Sync extends Pick<SyncRequest, "plan" | "putBack"> {
  /** A person has asked for it, which a `manual` stack needs. With `approved`, they have asked for one plan only. */
  asked?: "named" | "approved";
  force?: boolean;
  /** Plan a removed stack's destroy, which is then held unless that very plan has been approved. */
  destroy?: boolean;
  /** Not before these times. */
  retryAt?: number;
  windowOpensAt?: number;
}

export interface Facts {
  /** Absent if it is gone from git. */
  stack: Stack | undefined;
  record: StackRecord;
  /** How it differs from what was last applied. Empty if it is converged. */
  changes: string[];
  /** For each stack that has to go first, why. */
  waitsFor: string[];
  /** Why the rollout keeps it from taking its change, and when that ends by itself. */
  rollout?: { reasons: string[]; until?: number } | undefined;
  schedule: Schedule;
}

type RunOption =
  "force" | "revert" | "heal" | "approvedOnly" | "expectedPlan" | "inventoryOnly" | "stateOnly" | "patch" | "flags";

export type Work =
  | ({ kind: "run"; healing?: DriftRecord["healing"] } & Pick<RunRequest, "intent" | "reasons"> &
      Partial<Pick<RunRequest, RunOption>>)
  | { kind: "destroy" }
  | { kind: "recover" };

export type Wait =
  | { do: "wait"; for: "dependency" | "rollout" | "files"; reasons: string[]; until?: number }
  | { do: "wait"; for: "retry" | "window" | "check"; until: number };

export type Action = { do: "run"; lane: Lane; work: Work } | Wait | { do: "rest" };

const INVENTORY_RETRY_MS = 3_600_000;
const ASKED_FOR = "a person asked for it";
const REST: Action = { do: "rest" };

export function nextAction(facts: Facts, now: number): Action {
  const { stack, changes, waitsFor, schedule } = facts;
  if (schedule.inherited) {
    const until = schedule.sync?.retryAt ?? 0;
    return until > now ? { do: "wait", for: "retry", until } : { do: "run", lane: "apply", work: { kind: "recover" } };
  }
  if (stack?.error !== undefined) return REST;
  if (stack && schedule.inventory && !schedule.obstacle && lacksInventory(facts.record, now))
    return { do: "run", lane: "apply", work: { kind: "run", intent: "preview", reasons: [], inventoryOnly: true } };
  if (schedule.preview) {
    if (waitsFor.length > 0) return { do: "wait", for: "dependency", reasons: waitsFor };
    const { flags } = schedule;
    const reasons = flags && changes.length === 0 ? [ASKED_FOR] : changes;
    return { do: "run", lane: "preview", work: { kind: "run", intent: "preview", reasons, flags } };
  }

  const change = changeToMake(facts);
  const wait = change && whyWait(facts, now);
  if (change && !wait) return change;
  // Only what has been applied can drift. It is checked even while a heal or a forced sync has to wait.
  const checkable = isCheckable(facts.record, changes) || (schedule.check?.firstContact && isUnknown(facts.record));
  const check = stack && checkable && !schedule.obstacle ? schedule.check : undefined;
  if (!check) return wait ?? REST;
  if (check.at <= now) return driftCheck(check.urgent ? "drift" : "routine", check);
  if (wait && "reasons" in wait) return { ...wait, until: Math.min(wait.until ?? check.at, check.at) };
  return wait && wait.until <= check.at ? wait : { do: "wait", for: "check", until: check.at };
}

/** The work that would change something, were nothing in its way. */
function changeToMake({ stack, record, changes, schedule }: Facts): Action | undefined {
  const { sync, heal } = schedule;
  if (!sync || record.paused) return undefined;
  const run = (work: Work): Action => ({ do: "run", lane: "apply", work });
  if (!stack) return sync.destroy || destroyIsApproved(record) ? run({ kind: "destroy" }) : undefined;
  const manual = stack.settings.apply === "manual";
  if (manual && !sync.asked) return undefined;

  const { force = false, plan: expectedPlan, putBack } = sync;
  if (putBack) {
    // Whoever asks for a finding to be put back has not asked for anything else that a `manual` stack has to apply.
    const approvedOnly = manual && changes.length > 0;
    const reasons = [...changes, "putting back drift"];
    const healing = { ...putBack, keys: [] };
    return run({ kind: "run", intent: "apply", reasons, force: true, heal: true, healing, approvedOnly });
  }
  const flags = schedule.flags ?? approvedFlags(stack, record);
  if (changes.length > 0 || force || flags) {
    const reasons = changes.length > 0 ? changes : [force ? "forced" : ASKED_FOR];
    const approvedOnly = manual && sync.asked === "approved";
    const limits = { approvedOnly, expectedPlan, flags };
    return run({ kind: "run", intent: "apply", reasons, force: force || !!flags, revert: force, ...limits });
  }

  if (!heal || heal.applied.length + heal.patched.length === 0) return undefined;
  if (!heal.checked) return driftCheck("drift");
  const healing = { kind: "run" as const, reasons: ["healing drift"], heal: true };
  // Applies come first: what a patch creates may belong in a namespace that only an apply brings back.
  if (heal.applied.length > 0) return run({ ...healing, intent: "apply", force: true, healing: heal });
  return run({ ...healing, intent: "drift" });
}

function whyWait({ waitsFor, rollout, schedule: { sync = {}, obstacle } }: Facts, now: number): Wait | undefined {
  const { retryAt = 0, windowOpensAt = 0 } = sync;
  if (waitsFor.length > 0) return { do: "wait", for: "dependency", reasons: waitsFor };
  if (rollout) return { do: "wait", for: "rollout", reasons: rollout.reasons, until: rollout.until };
  if (retryAt > now) return { do: "wait", for: "retry", until: retryAt };
  if (windowOpensAt > now) return { do: "wait", for: "window", until: windowOpensAt };
  return obstacle === undefined ? undefined : { do: "wait", for: "files", reasons: [obstacle] };
}

function lacksInventory({ applied }: StackRecord, now: number): boolean {
  if (!applied || applied.resources === 0 || applied.inventory === true) return false;
  return applied.inventory === undefined || now - Date.parse(applied.inventory.failedAt) > INVENTORY_RETRY_MS;
}

function driftCheck(lane: Lane, { stateOnly, patch }: Pick<RunRequest, "stateOnly" | "patch"> = {}): Action {
  return { do: "run", lane, work: { kind: "run", intent: "drift", reasons: [], stateOnly, patch } };
}

/** An approval is of a plan that only these flags give, so whichever sync comes next uses them. */
function approvedFlags({ fingerprint }: Stack, { approval, lastAttempt }: StackRecord): PlanFlags | undefined {
  const hold = lastAttempt?.fingerprint === fingerprint ? lastAttempt.hold : undefined;
  return approval && approval.id === hold?.approval ? hold.flags : undefined;
}
