/** Every change to a stack's record. Each is pure, since the ledger calls it again if another writer came first. */

import type { DestroyRequest } from "../ledger/destroy-records.ts";
import { type DriftRecord, driftAfterApply } from "../ledger/drift-records.ts";
import type {
  Applied,
  Approval,
  JournalEntry,
  LastAttempt,
  Pause,
  Secrecy,
  StackRecord,
  SyncRequest,
} from "../ledger/records.ts";
import type { Breakage } from "../ledger/rollout-records.ts";
import type { Sighting } from "../outside/prober.ts";
import { afterProbe } from "../outside/sightings.ts";
import { breakageAfter } from "./breakage.ts";
import { BACK_IN_GIT, destroyIsApproved, triedDestroy } from "./changes.ts";
import { changeBeyondGit } from "./input-versions.ts";
import { type Outcome, WAS_INTERRUPTED } from "./outcome.ts";
import { ownChangesAfter } from "./own-changes.ts";
import type { RunRequest } from "./request.ts";

/** How many dead runs are kept only for the lock that they may have left. */
const LOCK_ONLY_KEPT = 5;

type Ending = Pick<Outcome, "reasons" | "hold" | "fixes"> & { state: LastAttempt["state"]; at: string };

// What a run does.

export function journalled(record: StackRecord, journal: JournalEntry): StackRecord {
  return { ...record, journal };
}

/** An approval is spent as its apply starts, whatever comes of it. A paused stack's record stays as it is. */
export function applyStarted(record: StackRecord, journal: JournalEntry, request: RunRequest): StackRecord {
  const { revision, stack, consumed } = request;
  if (record.paused) return record;
  const destroyed = [...new Set([...(record.attempted?.destroyed ?? []), ...(journal.part?.destroys ?? [])])];
  const attempted = {
    revision,
    kind: stack.kind,
    fingerprint: stack.fingerprint,
    beyondGit: changeBeyondGit(stack, record.applied, consumed),
    ...(destroyed.length > 0 && { destroyed }),
  };
  return { ...record, journal, approval: undefined, attempted };
}

export type StateFacts = Pick<Applied, "lineage" | "serial">;

/**
 * An apply of part of the stack has found the state as `before`, and left it as `after`. The guards or a person have
 * accepted that state, so the next round is not asked about it again, nor about a hold that has been approved.
 */
export function partApplied(
  record: StackRecord,
  { before, after }: { before: StateFacts; after: StateFacts & Pick<Secrecy, "secretCopies"> },
  journal: JournalEntry,
): StackRecord {
  const { applied, lastAttempt } = record;
  // A serial that stays behind shows that others have written the state, and that its values may be live ones.
  const othersWrote = before.lineage === applied?.lineage && (before.serial ?? 0) > (applied?.serial ?? 0);
  const hold = journal.approvedBy === undefined ? lastAttempt?.hold : undefined;
  return {
    ...record,
    applied: applied && { ...applied, ...after, ...(othersWrote && { serial: applied.serial }) },
    lastAttempt: lastAttempt && { ...lastAttempt, hold, appliedBasis: undefined },
  };
}

/** A plan has got past the locks and orphans of the dead runs. */
export function deadRunsSettled(record: StackRecord): StackRecord {
  return { ...record, interrupted: undefined };
}

/** The end of a run that kept a journal. */
export function runEnded(
  before: StackRecord,
  request: RunRequest,
  result: Outcome,
  { journal, at }: { journal: JournalEntry; at: string },
): StackRecord {
  const { outcome, applied, unsettled, reasons, hold } = result;
  const interrupted = result.abrupt ? withDeadRun(before, { ...journal, endedBy: at }) : before.interrupted;
  const ownChanges = ownChangesAfter(before, request, result, at);
  const breakage = breakageAfter(before, request, result);
  // A destroy that was cut short is planned again, so that a person sees what is left.
  const destroyRequest = request.intent === "destroy" && outcome === "interrupted" ? before.destroyRequest : undefined;
  const record = { ...before, journal: undefined, interrupted, ownChanges, breakage, destroyRequest };
  const attempt = (state: Ending["state"], why: string[]): LastAttempt =>
    attemptOf(before, request, { state, at, reasons: why, hold, fixes: result.fixes });
  const pending = unsettled === undefined ? undefined : attempt("pending", [unsettled]);

  if (request.intent === "exec")
    return { ...record, applied: applied ?? before.applied, lastAttempt: pending ?? before.lastAttempt };
  // A hold, its approval and a request all stay for the run that takes the work up.
  if (result.deferred)
    return { ...record, lastAttempt: before.lastAttempt ?? (before.attempted && attempt("pending", reasons)) };
  if (result.targeted) return { ...record, lastAttempt: { ...attempt("pending", reasons), targeted: true } };
  switch (outcome) {
    case "destroyed":
      return { path: before.path };
    case "applied":
    case "unchanged":
    case "planned": {
      const drift = driftAfterApply(before.drift, at, { witness: result.witness, targets: request.targets });
      const settled = { applied, attempted: undefined, lastAttempt: pending, approval: undefined, drift };
      return { ...record, ...settled, requested: stillRequested(before, request) };
    }
    case "interrupted":
      return { ...record, lastAttempt: attempt("pending", reasons) };
    case "held": {
      // An approval that arrived during the run stands if it is for this very plan.
      const approval = before.approval?.id === hold?.approval ? before.approval : undefined;
      return {
        ...record,
        lastAttempt: attempt(outcome, reasons),
        approval,
        requested: stillRequested(before, request),
      };
    }
    default:
      return { ...record, lastAttempt: attempt(outcome, reasons), requested: stillRequested(before, request) };
  }
}

/** A Job ended with no result. Any journal stays, for the next run to recover from. */
export function runnerFailed(record: StackRecord, request: RunRequest, reasons: string[], at: string): StackRecord {
  if (request.intent === "drift") return driftCheckFailed(record);
  if (request.inventoryOnly) return inventoryTaken(record, { failedAt: at });
  if (request.intent === "destroy") return destroyRefused(record, reasons.join("\n"));
  if (request.intent !== "apply") return record;
  const lastAttempt = attemptOf(record, request, { state: "failed", at, reasons });
  return { ...record, lastAttempt, requested: stillRequested(record, request) };
}

/** The run in the journal is dead, and its engine has ended. `applied`: that engine finished an apply. */
export function deadRunRecovered(
  record: StackRecord,
  dead: JournalEntry,
  { abrupt, applied, fingerprint, at }: { abrupt: boolean; applied: boolean; fingerprint: string; at: string },
): StackRecord {
  return {
    ...record,
    journal: undefined,
    interrupted: abrupt ? withDeadRun(record, { ...dead, endedBy: at }) : record.interrupted,
    lastAttempt: {
      state: "pending",
      at,
      run: dead.run,
      fingerprint,
      reasons: [WAS_INTERRUPTED],
      failures: record.lastAttempt?.failures ?? 0,
      ...(applied && !dead.part && { appliedBasis: dead.basis }),
    },
  };
}

/** For a stack that an earlier release applied. It gains its state's serial and its outside inputs too. */
export function inventoryTaken(
  record: StackRecord,
  result: { failedAt: string } | (Secrecy & Pick<Applied, "serial" | "outside">),
): StackRecord {
  const { applied } = record;
  if (!applied || applied.inventory === true) return record;
  return {
    ...record,
    applied: { ...applied, ...("failedAt" in result ? { inventory: result } : { inventory: true, ...result }) },
  };
}

/** It has lost objects through no run of its own, or has a new key. One that has a last attempt will be planned anyway. */
export function madePending(record: StackRecord, reason: string, at: string): StackRecord {
  const { applied, lastAttempt } = record;
  if (!applied || lastAttempt) return record;
  const { run, fingerprint } = applied;
  return { ...record, lastAttempt: { state: "pending", at, run, fingerprint, reasons: [reason], failures: 0 } };
}

/** `asked` is the record whose inputs were probed. A run since then knows better, above all of the state that it writes. */
export function probed(
  record: StackRecord,
  asked: StackRecord,
  sightings: ReadonlyMap<string, Sighting>,
  at: string,
): StackRecord {
  const { applied, journal, lastAttempt } = record;
  const ranSince =
    applied?.run !== asked.applied?.run ||
    journal?.run !== asked.journal?.run ||
    lastAttempt?.run !== asked.lastAttempt?.run;
  if (!applied?.outside || ranSince) return record;
  const outside = afterProbe(applied.outside, sightings, at);
  return outside === applied.outside ? record : { ...record, applied: { ...applied, outside } };
}

export function inputsChangedBack(record: StackRecord): StackRecord {
  return { ...record, applied: record.applied && { ...record.applied, changedBack: true } };
}

/** A halt counts a stack under its new name too. */
export function breakageInherited(record: StackRecord, breakage: Breakage): StackRecord {
  return { ...record, breakage };
}

export function driftChecked(record: StackRecord, drift: DriftRecord): StackRecord {
  return { ...record, drift };
}

export function driftCheckFailed(record: StackRecord): StackRecord {
  return { ...record, drift: { findings: [], ...record.drift, failed: true } };
}

/** The limits of a heal are recorded before it runs, so that they outlast a hold, a failure or a kill. */
export function healPlanned(
  record: StackRecord,
  { keys, targets, agreed }: NonNullable<DriftRecord["healing"]>,
): StackRecord {
  return { ...record, drift: record.drift && { ...record.drift, healing: { keys, targets, agreed } } };
}

// What a person does.

/** An id that is not that of the stack's hold changes nothing. */
export function approved(record: StackRecord, approval: Approval): StackRecord {
  return record.lastAttempt?.hold?.approval === approval.id ? { ...record, approval } : record;
}

export function paused(record: StackRecord, pause: Pause): StackRecord {
  return { ...record, paused: pause };
}

export function resumed(record: StackRecord): StackRecord {
  return { ...record, paused: undefined };
}

/** A second request takes the place of one that still waits, and keeps its `force` unless that had limits. */
export function syncRequested(record: StackRecord, request: SyncRequest): StackRecord {
  const { force = false, plan, putBack } = record.requested ?? {};
  // Two requests to put findings back add up.
  const both = putBack &&
    request.putBack && {
      agreed: [...new Set([...putBack.agreed, ...request.putBack.agreed])],
      targets: [...new Set([...putBack.targets, ...request.putBack.targets])],
    };
  const requested = {
    ...request,
    force: request.force || (force && !plan && !putBack),
    ...(both && { putBack: both }),
  };
  return { ...record, requested };
}

export function patchRequested(record: StackRecord, keys: string[]): StackRecord {
  return { ...record, toPatch: [...new Set([...(record.toPatch ?? []), ...keys])] };
}

export function patchAnswered(record: StackRecord, keys: string[]): StackRecord {
  const left = record.toPatch?.filter((key) => !keys.includes(key));
  return { ...record, toPatch: left?.length ? left : undefined };
}

/** It asks for a plan. So an approval that a failed try has left behind must not let that plan through. */
export function destroyRequested(record: StackRecord, destroyRequest: DestroyRequest): StackRecord {
  const approval = destroyIsApproved(record) ? record.approval : undefined;
  return record.applied || record.attempted ? { ...record, destroyRequest, approval } : record;
}

export function destroyRefused(record: StackRecord, refused: string): StackRecord {
  return { ...record, destroyRequest: record.destroyRequest && { ...record.destroyRequest, refused } };
}

/** For a stack that is in git again. Were it removed once more, its destroy would have to be asked for anew. */
export function destroyCalledOff(record: StackRecord): StackRecord {
  const { lastAttempt, applied } = record;
  if (!lastAttempt || !triedDestroy(record)) return { ...record, destroyRequest: undefined };
  const { at, fingerprint } = lastAttempt;
  const run = applied?.run ?? lastAttempt.run;
  const pending: LastAttempt = { state: "pending", at, run, fingerprint, reasons: [BACK_IN_GIT], failures: 0 };
  return { ...record, destroyRequest: undefined, approval: undefined, lastAttempt: pending };
}

function attemptOf(before: StackRecord, { id, stack, intent }: RunRequest, ending: Ending): LastAttempt {
  const refused = ending.state === "held" || ending.state === "blocked";
  const failures = refused ? 0 : (before.lastAttempt?.failures ?? 0) + 1;
  return {
    ...ending,
    run: id,
    fingerprint: stack.fingerprint,
    failures,
    ...(intent === "destroy" && { destroy: true }),
  };
}

/** A request that came during a run is answered by it only if it asks for nothing more than the run has tried. */
function stillRequested({ requested }: StackRecord, { answers, stack }: RunRequest): SyncRequest | undefined {
  const answered = requested?.at === answers || (!requested?.force && requested?.fingerprint === stack.fingerprint);
  return answered ? undefined : requested;
}

/** Adds a dead run to those that await recovery. One that may have created something is never dropped. */
function withDeadRun({ interrupted = [] }: StackRecord, dead: JournalEntry): JournalEntry[] {
  const all = [...interrupted, { ...dead, blame: undefined }];
  return all.filter(({ creates }, index) => creates?.length || index >= all.length - LOCK_ONLY_KEPT);
}
