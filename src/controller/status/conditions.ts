/**
 * Turns a run's report into status, conditions, Events and the checkpoint. These functions change only the StatusPatch.
 */
import { formatDuration } from "../../base/duration.ts";
import { count } from "../../base/words.ts";
import type { Basis, Checkpoint, PendingPlan } from "../api/checkpoint.ts";
import { timestamp } from "../api/fields.ts";
import { planIdOf, type Terraform } from "../api/terraform.ts";
import type { Neighbours } from "../context.ts";
import type { Warning } from "../module/prepare.ts";
import { appliesUnasked, approvalHint, pendingPlanFor, pendingPlanId, retiredIdsAfter } from "../reconcile/approval.ts";
import { failuresSoFar, isExhausted, retryDelay } from "../reconcile/decide.ts";
import type { Report } from "../runner/task.ts";
import type { Failure } from "./failure.ts";
import { recordHealth } from "./healthy.ts";
import type { StatusPatch } from "./status-patch.ts";

type Outcome = NonNullable<Checkpoint["last"]>["outcome"];

/** `object` is the current version, which may be newer than the one that the run was based on. */
export interface FinishedRun {
  object: Terraform;
  basis: Basis;
  report: Report;
  /** The result of the health checks, if they were made. */
  health?: { failure?: string | undefined } | undefined;
  /** As they were when the run began. Absent if the run was resumed, so a plan that they hold is made once more. */
  neighbours?: Neighbours | undefined;
  now: number;
}

export function recordStart(patch: StatusPatch, basis: Basis, task: string): void {
  const message = basis.goal === "delete" ? "Deletion in progress" : "Reconciliation in progress";
  // A routine drift check leaves Ready alone, so that dependants and Flux's health checks do not wait for it.
  if (basis.goal !== "check" || !patch.condition("Ready") || patch.checkpoint.blocked) {
    patch.setCondition("Ready", "Unknown", "Progressing", message);
  }
  patch.setCondition("Reconciling", "True", "Progressing", message);
  patch.checkpoint.flight = { ...basis, task };
}

export function recordResult(patch: StatusPatch, finished: FinishedRun): void {
  const { object, basis, report, now } = finished;
  const { status, checkpoint } = patch;
  const failures = failuresSoFar(patch, checkpoint, basis) + 1;
  patch.generation = basis.generation;
  recordWarnings(patch, report);
  recordLock(patch, report);
  recordDrift(patch, finished);
  recordPlan(patch, finished);
  recordApply(patch, finished);
  recordOutputs(patch, finished);
  recordHealth(patch, report);
  const outcome = recordOutcome(patch, finished);

  const failed = outcome === "failed" || outcome === "drifted" || outcome === "stalled";
  status.reconciliationFailures = failed ? failures : undefined;
  if (!failed) status.lastSuccessfulReconcileAt = timestamp(now);
  if (failed && basis.goal !== "delete" && isExhausted(object.spec, failures)) markRetriesExhausted(patch);
  else if (outcome === "failed") {
    const retry = `retry after ${formatDuration(retryDelay(object.spec, failures))}`;
    patch.addEvent(
      "Warning",
      "ReconciliationFailed",
      `Reconciliation failed, ${retry}. Generation: ${basis.generation}`,
    );
  }
  status.lastAttemptedRevision = basis.revision;
  patch.markHandled(basis.requestedAt);
  // The id that is still in `approvePlan` is not retired: any later plan will list it as an earlier approval.
  const { shown, retired } =
    outcome === "converged"
      ? { shown: undefined, retired: retiredIdsAfter(checkpoint, object.spec.approvePlan) }
      : checkpoint;
  patch.checkpoint = {
    last: { ...basis, outcome, at: now, rivals: outcome === "held" ? rivalsOf(finished) : undefined },
    shown,
    retired,
    awaited: checkpoint.awaited,
    outputs: report.outputs?.secret && true,
  };
}

function rivalsOf({ report: { rivals = [] }, neighbours }: FinishedRun): Record<string, string> | undefined {
  if (rivals.length === 0) return undefined;
  return Object.fromEntries(rivals.map((name) => [name, neighbours?.get(name)?.lastApply ?? ""]));
}

/** Records a new source revision without a run, because it leaves the fingerprint unchanged. */
export function advanceRevision(patch: StatusPatch, object: Terraform, { revision, seen }: Basis): void {
  const { status, checkpoint } = patch;
  status.lastAttemptedRevision = revision;
  if (object.spec.approvePlan === "disable") patch.setCondition("Ready", "True", "NoDrift", `No drift: ${revision}`);
  else {
    status.lastPlannedRevision = revision;
    if (!checkpoint.shown) markUnchanged(patch, revision);
    else markPending(patch, object, revision, checkpoint.shown);
  }
  patch.markHandled(undefined);
  patch.checkpoint = {
    ...patch.checkpoint,
    last: checkpoint.last && { ...checkpoint.last, revision, seen },
    blocked: undefined,
    looping: undefined,
  };
}

export function markRetriesExhausted(patch: StatusPatch): void {
  const message = "Resource reached maximum number of retries.";
  if (patch.condition("Ready")?.status !== "False") patch.setCondition("Ready", "False", "RetryLimitReached", message);
  if (patch.setCondition("Stalled", "True", "RetryLimitReached", message))
    patch.addEvent("Warning", "RetryLimitReached", message);
}

export function setWarnings(patch: StatusPatch, warnings: Warning[]): void {
  const known = patch.condition("Warnings")?.message ?? "";
  for (const { reason, message } of warnings) if (!known.includes(message)) patch.addEvent("Warning", reason, message);
  if (!warnings[0]) patch.removeCondition("Warnings");
  else patch.setCondition("Warnings", "True", warnings[0].reason, warnings.map(({ message }) => message).join("\n"));
}

/** Adds the runner's warnings to those that were known when it started. */
function recordWarnings(patch: StatusPatch, { warnings }: Report): void {
  const known = patch.condition("Warnings");
  const fresh = warnings.filter(({ message }) => !known?.message.includes(message));
  if (fresh.length > 0) setWarnings(patch, known ? [known, ...fresh] : fresh);
}

function recordLock(patch: StatusPatch, { unlocked, failure }: Report): void {
  const { pending, lastApplied } = patch.status.lock ?? {};
  if (failure?.lock) {
    patch.setCondition("StateLocked", "True", "LockHeld", `Terraform Locked with Lock Identifier: ${failure.lock}`);
    patch.status.lock = {
      pending: failure.lock,
      lastApplied: pending && pending !== failure.lock ? pending : lastApplied,
    };
  } else if (unlocked) {
    patch.setCondition(
      "StateLocked",
      "False",
      "ForceUnlock",
      `Terraform Force Unlock with Lock Identifier: ${unlocked}`,
    );
    patch.status.lock = { lastApplied: unlocked };
  } else if (!failure) {
    patch.removeCondition("StateLocked");
    patch.status.lock = undefined;
  }
}

function recordDrift(patch: StatusPatch, { report: { drift, applied, failure }, now }: FinishedRun): void {
  if (!drift) {
    if (!failure && patch.condition("Drifted")?.status === "True") patch.removeCondition("Drifted");
    return;
  }
  patch.status.lastDriftDetectedAt = timestamp(now);
  if (applied) patch.status.lastAppliedByDriftDetectionAt = timestamp(now);
  const findings = drift.findings.join("\n") || "The plan is not empty.";
  patch.setCondition("Drifted", applied ? "False" : "True", applied ? "DriftCorrected" : "DriftDetected", findings);
  patch.addEvent("Warning", "DriftDetected", `${findings}\n${drift.plan}`);
}

function recordPlan(patch: StatusPatch, { basis, report, now }: FinishedRun): void {
  const { status } = patch;
  const { plan, failure } = report;
  if (failure?.reason === "PostPlanningWebhookFailed")
    patch.setCondition("Plan", "False", failure.reason, failure.message);
  if (status.plan) status.plan.pending = undefined;
  if (!plan) return;
  status.lastPlannedRevision = basis.revision;
  status.lastPlannedGeneration = basis.generation;
  status.lastPlanAt = timestamp(now);
  const isDestroyPlan = report.destroy || undefined;
  status.plan = { lastApplied: status.plan?.lastApplied, isDestroyPlan, isDriftDetectionPlan: report.drift && true };
  if (plan.verdict === "apply") patch.setCondition("Plan", "True", "TerraformPlannedWithChanges", "Plan generated");
}

function recordApply(patch: StatusPatch, { basis, report }: FinishedRun): void {
  const { failure, plan } = report;
  if (failure?.reason === "TFExecApplyFailed")
    patch.setCondition("Apply", "False", "TerraformAppliedFail", failure.message);
  // An apply whose result was never recorded counts as successful if this run found nothing left to do.
  const finishedUnseen =
    patch.condition("Apply")?.status === "Unknown" && !failure && !report.drift && plan?.verdict !== "wait";
  const endedEmpty = report.rounds && plan?.verdict === "empty";
  if (!report.applied && !finishedUnseen && !endedEmpty) {
    if (report.rounds && failure?.reason !== "TFExecApplyFailed")
      patch.setCondition(
        "Apply",
        "False",
        "RoundApplied",
        `Applied ${count(report.rounds, "round")}, and not the rest`,
      );
    else if (patch.condition("Apply")?.status === "Unknown")
      patch.setCondition("Apply", "False", "TerraformAppliedFail", "The apply was interrupted");
    return;
  }
  const message = appliedMessage(report, basis);
  patch.setCondition("Apply", "True", "TerraformAppliedSucceed", message);
  patch.addEvent(
    "Normal",
    report.destroy ? "TerraformDestroySucceed" : "TerraformAppliedSucceed",
    `${message}: ${basis.revision}`,
  );
  patch.status.lastAppliedRevision = basis.revision;
  patch.status.plan = { ...patch.status.plan, lastApplied: planIdOf(basis.revision) };
}

function recordOutputs(patch: StatusPatch, { object, report: { outputs, inventory } }: FinishedRun): void {
  patch.status.inventory = object.spec.enableInventory ? (inventory ?? patch.status.inventory) : undefined;
  if (!outputs) return;
  const { names, secret } = outputs;
  patch.status.availableOutputs = names;
  if (!secret) patch.setCondition("Output", "True", "TerraformOutputsAvailable", "Outputs available");
  else patch.setCondition("Output", "True", "TerraformOutputsWritten", "Outputs written");
  // The reason says "failed" for a success. It stays, because existing alerts match it.
  if (secret?.changed)
    patch.addEvent(
      "Normal",
      "OutputsWritingFailed",
      `Outputs written.\n${secret.keys.length} output(s): ${secret.keys.join(", ")}`,
    );
}

/** Sets Ready from the last stage that ran. */
function recordOutcome(patch: StatusPatch, { object, basis, report, health }: FinishedRun): Outcome {
  const { plan, drift, failure, outputs } = report;
  const { revision } = basis;
  if (failure) return markFailed(patch, report, failure);
  if (plan?.verdict === "wait") return markPending(patch, object, revision, plan);
  if (drift && !plan) {
    patch.setCondition("Ready", "False", "DriftDetected", drift.plan);
    return "drifted";
  }
  if (plan?.verdict === "empty") markUnchanged(patch, revision);
  else if (plan)
    patch.setCondition("Ready", "True", "TerraformAppliedSucceed", `${appliedMessage(report, basis)}: ${revision}`);
  if (outputs?.secret && (plan || outputs.secret.changed)) {
    patch.setCondition("Ready", "True", "TerraformOutputsWritten", `Outputs written: ${revision}`);
  } else if (!plan) patch.setCondition("Ready", "True", "NoDrift", `No drift: ${revision}`);

  if (health?.failure !== undefined) {
    patch.setCondition("HealthCheck", "False", "HealthChecksFailed", health.failure);
    patch.addEvent("Warning", "HealthChecksFailed", health.failure);
    return "failed";
  }
  if (health) patch.setCondition("HealthCheck", "True", "HealthChecksSucceed", "Health checks succeeded");
  return "converged";
}

function markFailed(patch: StatusPatch, { destroy }: Report, { reason, message, stalls }: Failure): Outcome {
  patch.setCondition("Ready", "False", reason, message);
  patch.addEvent("Warning", reason === "TFExecApplyFailed" && destroy ? "TFExecDestroyFailed" : reason, message);
  if (stalls) patch.setCondition("Stalled", "True", reason, message);
  return stalls ? "stalled" : "failed";
}

function markPending(
  patch: StatusPatch,
  object: Terraform,
  revision: string,
  { approval, objections }: Pick<PendingPlan, "approval" | "objections">,
): Outcome {
  const { checkpoint } = patch;
  if (checkpoint.shown?.approval !== approval) checkpoint.retired = retiredIdsAfter(checkpoint);
  const shown = pendingPlanFor(object, checkpoint.shown, {
    id: pendingPlanId(revision, approval, checkpoint),
    approval,
    objections,
  });
  const held = appliesUnasked(object.spec) || object.metadata.deletionTimestamp !== undefined;
  const message = approvalHint(object, shown);
  checkpoint.shown = shown;
  patch.status.plan = { ...patch.status.plan, pending: shown.ids.at(-1) };
  patch.setCondition("Plan", "True", "TerraformPlannedWithChanges", "Plan generated");
  if (held) {
    patch.setCondition("Ready", "False", "PlanHeld", message);
    patch.addEvent("Warning", "PlanHeld", message);
    return "held";
  }
  patch.setCondition("Ready", "Unknown", "TerraformPlannedWithChanges", message);
  patch.setCondition("Reconciling", "True", "Progressing", "Reconciliation in progress");
  patch.addEvent("Normal", "TerraformPlanSucceed", message);
  return "waiting";
}

function markUnchanged(patch: StatusPatch, revision: string): void {
  patch.setCondition("Plan", "False", "TerraformPlannedNoChanges", "Plan no changes");
  patch.setCondition("Ready", "True", "TerraformPlannedNoChanges", `Plan no changes: ${revision}`);
}

function appliedMessage({ destroy }: Report, { goal }: Basis): string {
  return destroy || goal === "delete" ? "Destroy applied successfully" : "Applied successfully";
}
