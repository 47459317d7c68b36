/** Starts or resumes a run, waits for it, and records its result on the object. */

import { randomUUID } from "node:crypto";
import { messageWithHint } from "../../base/errors.ts";
import { isOutage } from "../../kube/errors.ts";
import type { Basis, Checkpoint } from "../api/checkpoint.ts";
import { specSchema } from "../api/spec.ts";
import { keyOf, type RawTerraform, refOf, type Terraform } from "../api/terraform.ts";
import type { Context, Neighbours } from "../context.ts";
import type { Warning } from "../module/prepare.ts";
import { type Following, failedReport, type Report } from "../runner/task.ts";
import type { HeldArtifact } from "../source/store.ts";
import { recordResult, recordStart, setWarnings } from "../status/conditions.ts";
import { StageError } from "../status/failure.ts";
import { checkHealth } from "../status/health-checks.ts";
import { forgetHealth } from "../status/healthy.ts";
import type { StatusPatch } from "../status/status-patch.ts";
import { approvedContent } from "./approval.ts";

interface RunToStart {
  object: Terraform;
  basis: Basis;
  /** The revision of `held`. For a deletion it may be older than the source's. */
  revision: string;
  held: HeldArtifact;
  warnings: Warning[];
}

export async function startRun(
  context: Context,
  patch: StatusPatch,
  { object, basis, revision, held, warnings }: RunToStart,
): Promise<void> {
  const id = randomUUID();
  const approved = approvedContent(object, patch.checkpoint.shown);
  const metadata = { ...object.metadata, managedFields: undefined };
  const [{ engine }, atStart] = [context, context.neighboursOf(keyOf(object))];
  const neighbours = [...atStart].flatMap(([name, { keepsResources }]) => (keepsResources ? name : []));
  const task = { id, object: { ...object, metadata }, goal: basis.goal, revision, approved, engine, neighbours };
  setWarnings(patch, warnings);
  recordStart(patch, basis, id);
  await patch.commit(context.client, context.recordEvent);
  const run = (following: Following): Promise<Report | undefined> =>
    context.runners.run(task, held, following).catch((error: unknown) => {
      if (error instanceof StageError) return failedReport(id, error.failure);
      // The Job may keep running through an API server outage. Throw, so that the next reconciliation resumes it.
      if (isOutage(error)) throw error;
      return failedReport(id, { reason: "RunnerFailed", message: messageWithHint(error) });
    });
  await awaitAndRecord(context, patch, basis, run, atStart);
}

/**
 * Waits for a run that an earlier reconciliation or leader started. False if it cannot be found and must be run again.
 */
export function resumeRun(
  context: Context,
  patch: StatusPatch,
  { task, ...basis }: NonNullable<Checkpoint["flight"]>,
): Promise<boolean> {
  return awaitAndRecord(context, patch, basis, (following) =>
    context.runners.collect(patch.object.metadata, task, following),
  );
}

async function awaitAndRecord(
  context: Context,
  patch: StatusPatch,
  basis: Basis,
  run: (following: Following) => Promise<Report | undefined>,
  neighbours?: Neighbours,
): Promise<boolean> {
  const { client, recordEvent, signal } = context;
  const started = Date.now();
  let progress: Promise<void> | undefined;
  const onApply = (): void => {
    patch.generation = basis.generation;
    patch.setCondition("Apply", "Unknown", "Progressing", "Applying");
    forgetHealth(patch);
    progress ??= patch.commit(client, recordEvent).catch(() => {});
  };
  const report = await run({ signal, onApply }).finally(() => progress);
  signal.throwIfAborted();
  if (!report) return false;

  const raw = await client.get<RawTerraform>(refOf(patch.object));
  const spec = specSchema.safeParse(raw?.spec).data ?? specSchema.safeParse(patch.object.spec).data;
  if (raw?.metadata.uid === patch.object.metadata.uid && spec) {
    const object = { ...raw, spec };
    patch.rebase(raw);
    const health = wantsHealthChecks(patch, object, report)
      ? { failure: await checkHealth(client, object) }
      : undefined;
    recordResult(patch, { object, basis, report, health, neighbours, now: Date.now() });
    await patch.commit(client, recordEvent);
    const outcome = patch.checkpoint.last?.outcome ?? "";
    context.onRun({ key: keyOf(raw), goal: basis.goal, outcome, seconds: (Date.now() - started) / 1000 });
    if (!spec.alwaysCleanupRunnerPod) return true;
  }
  await context.runners.tidy(patch.object.metadata);
  return Boolean(spec) || !raw;
}

/** Health checks run after an apply, and are repeated until they pass once. */
function wantsHealthChecks(patch: StatusPatch, { spec, metadata }: Terraform, report: Report): boolean {
  if (!spec.healthChecks?.length || spec.destroy || metadata.deletionTimestamp) return false;
  const converged = !report.failure && report.plan?.verdict !== "wait" && (report.applied || !report.drift);
  const applied = report.applied || patch.condition("Apply")?.status === "True";
  return converged && applied && patch.condition("HealthCheck")?.status !== "True";
}
