/** How a run's work ends, and how an error becomes such an end. */

import { messageOf, messageWithHint, UserError } from "../base/errors.ts";
import type { Secrets } from "../base/secrets.ts";
import { shellCommand } from "../base/words.ts";
import { describeLock, EngineError, type StateLock } from "../engine/errors.ts";
import { destroysOf } from "../ledger/destroyed-text.ts";
import type { Witness } from "../ledger/drift-records.ts";
import type { HoldFix } from "../ledger/hold-fixes.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { PlanSummary } from "../ledger/plan-records.ts";
import type { Applied, Hold, RunRecord } from "../ledger/records.ts";
import type { RunEnvironment, RunRequest, RunResult } from "./request.ts";
import type { RunLog } from "./run-log.ts";

export interface Outcome
  extends Pick<RunRecord, "outcome" | "reasons" | "plan" | "hold" | "approvedBy" | "collected" | "earlierRounds">,
    Pick<RunResult, "deferred" | "failure"> {
  /** What the stack has converged on. */
  applied?: Applied;
  witness?: Witness;
  /** For a preview, the id that an approval of its plan would have. */
  planId?: string;
  /** Why the stack has to be planned again although the work succeeded. */
  unsettled?: string;
  /** Only what a person had targeted was applied. */
  targeted?: true;
  /** The blocks that would settle a failure. */
  fixes?: HoldFix[];
  /** The engine had no chance to save state and unlock. */
  abrupt?: boolean;
}

export const WAS_INTERRUPTED = "its last run was interrupted";
export const INPUTS_CHANGED = "its inputs changed during the run";

/** Thrown by a step that ends the run for a reason that is no failure. */
export class Stopped extends UserError {
  readonly deferred: Outcome["deferred"];

  constructor(reason: string, deferred?: Outcome["deferred"]) {
    super(reason);
    this.deferred = deferred;
  }
}

/** An apply was refused for objects that exist, and that these blocks would import. */
export class AlreadyExists extends UserError {
  readonly reasons: string[];
  readonly fixes: HoldFix[];

  constructor(cause: EngineError, fixes: HoldFix[]) {
    super(cause.message, { cause });
    this.reasons = [...cause.reasons, "to import what exists: holdfast fix --from-holds"];
    this.fixes = fixes;
  }
}

export function hasSucceeded({ outcome }: Pick<Outcome, "outcome">): boolean {
  return ["applied", "unchanged", "planned"].includes(outcome);
}

export function stoppedByPause(): Stopped {
  return new Stopped("it was paused before its apply", "paused");
}

/** For a step that changes something before an apply's own look for a pause. */
export async function stopIfPaused({ ledger, request }: { ledger: Ledger; request: RunRequest }): Promise<void> {
  if ((await ledger.stack(request.stack.path)).paused) throw stoppedByPause();
}

export function needsTheClone(why: string): Stopped {
  return new Stopped(`left for the daemon's clone, since ${why}`, "spare");
}

export function skipped(outcome: Outcome["outcome"], ...reasons: string[]): Outcome {
  return { outcome, reasons, deferred: "skipped" };
}

export function held(hold: Hold, plan: PlanSummary): Outcome {
  const destroys = destroysOf(plan);
  const reasons = hold.objections.map(({ reason }) => reason);
  return { outcome: "held", reasons, plan, hold: destroys ? { ...hold, destroys } : hold };
}

export function outcomeOfError(
  {
    signal,
    log,
    request,
    readFleet,
  }: Pick<RunEnvironment, "signal" | "readFleet"> & { log: RunLog; request: RunRequest },
  error: unknown,
): Outcome {
  const failure = { phase: log.phase };
  if (error instanceof Stopped)
    return { outcome: "interrupted", reasons: [error.message], deferred: error.deferred, failure };
  const outcome = signal.aborted ? "interrupted" : "failed";
  if (error instanceof AlreadyExists) return { outcome, reasons: error.reasons, fixes: error.fixes, failure };
  if (error instanceof EngineError) {
    const { kind, lock, reasons, abrupt } = error;
    if (lock)
      return {
        outcome: "locked",
        reasons: lockReasons(lock, readFleet && request.stack.path),
        failure: { ...failure, kind, lock },
      };
    return { outcome, reasons, abrupt, failure: { ...failure, kind } };
  }
  const isBug = error instanceof Error && !(error instanceof UserError);
  log.write((isBug && error.stack) || messageOf(error));
  return { outcome, reasons: [messageWithHint(error)], failure };
}

/** `stack` is left out where no fleet has it, so that `exec` could not reach it. */
function lockReasons(lock: StateLock, stack: string | undefined): string[] {
  if (!lock.id || stack === undefined) return [describeLock(lock)];
  const unlock = shellCommand("holdfast", "exec", stack, "--", "force-unlock", "-force", lock.id);
  return [describeLock(lock), `if its holder is dead: ${unlock}`];
}

export function withoutSecrets(outcome: Outcome, secrets: Secrets): Outcome {
  const mask = (text: string): string => secrets.mask(text);
  const objections = outcome.hold?.objections.map((objection) => ({ ...objection, reason: mask(objection.reason) }));
  return { ...outcome, reasons: outcome.reasons.map(mask), hold: objections && { ...outcome.hold, objections } };
}
