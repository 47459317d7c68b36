import { readFile } from "node:fs/promises";
import type { Secrets } from "../../base/secrets.ts";
import { shorten } from "../../base/words.ts";
import { findingsOf } from "../../drift/diagnose/diagnose.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Objection } from "../../ledger/records.ts";
import { recordFailedApply, recordInventory, reserve } from "../../run/aftermath/inventory.ts";
import type { Run } from "../../run/context.ts";
import { gatherEvidence } from "../../run/guards/pass-guards.ts";
import { neighboursOf } from "../../run/guards/surroundings.ts";
import { approvalFor, type Evidence, holdFor, objectionsTo } from "../../run/guards/verdict.ts";
import { withLiveChanges } from "../../run/live/live-changes.ts";
import { held, type Outcome } from "../../run/outcome.ts";
import { planSiteOf } from "../../run/plan-site.ts";
import { replanLostUpdates } from "../../run/recovery/lost-updates.ts";
import { adoptOrphans } from "../../run/recovery/orphans.ts";
import { repairReleases } from "../../run/recovery/releases.ts";
import { pushUnsavedState } from "../../run/recovery/unsaved-state.ts";
import { planRound } from "../../run/rounds/plan-round.ts";
import { finishPart, inRounds, type RoundEnd } from "../../run/rounds/rounds.ts";
import { apply, finishApply } from "../../run/steps/apply.ts";
import { init } from "../../run/steps/init.ts";
import { DISPOSABLE, GUARDS, PROTECT, planIdOf } from "../api/terraform.ts";
import type { Prepared } from "../module/prepare.ts";
import { appliesUnasked } from "../reconcile/approval.ts";
import { MAX_SNAPSHOT_BYTES, saveSnapshot } from "../source/snapshot.ts";
import { type FailureReason, type StageError, stage } from "../status/failure.ts";
import { MAX_MESSAGE } from "../status/status-patch.ts";
import { healthOfState } from "./health.ts";
import { requireLastingState } from "./lasting-state.ts";
import { inventoryOf, outputData, writeOutputs } from "./outputs.ts";
import { withRivalsOnly } from "./ownership.ts";
import { storePlan } from "./plan-objects.ts";
import type { Report, Task } from "./task.ts";
import { consultWebhooks } from "./webhooks.ts";

const MAX_FINDINGS = 50;
/** These say that an apply would fail or leak, not that it would destroy, so no consent waives them. */
const NEVER_WAIVED: Objection["guard"][] = ["orphan", "conflict"];

interface Planned {
  plan: Plan;
  changes: boolean;
  file: string;
  /** The id that binds its content. */
  approval: string;
  /** What the guards make of it. */
  objections: Objection[];
  /** For a round, what has to wait for it. Masked. */
  waits: string[];
  /** Masked. */
  text(): Promise<string>;
  /** A line for each, masked. */
  findings(): Promise<string[]>;
}

/** A task whose files have been laid out. */
export interface TaskRun {
  task: Task;
  prepared: Prepared;
  root: string;
  inJob: boolean;
  /** Present for an object that destroys on deletion. */
  snapshot: Buffer | undefined;
  client: KubeClient;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  /** The text of each value that came from a Secret. */
  secretValues: string[];
  secrets: Secrets;
  /** Filled in as the run goes. */
  report: Report;
}

export function destroys({ goal, object }: Task): boolean {
  return goal === "delete" || object.spec.destroy === true;
}

export function lockToBreak({ object: { spec, status } }: Task): string | undefined {
  const { forceUnlock, lockIdentifier } = spec.tfstate ?? {};
  const lock = status?.lock?.pending;
  return forceUnlock === "auto" || (forceUnlock === "yes" && lockIdentifier === lock) ? lock : undefined;
}

/** The steps of a run for a Terraform object. Its spec and annotations have the last word on a plan, not the ledger. */
export async function planAndApply(laidOut: TaskRun, run: Run): Promise<Outcome> {
  // The run knows the task's secrets, and learns the rest.
  const task = { ...laidOut, secrets: run.log.secrets };
  await init(run);
  await breakLock(task, run);
  await pushUnsavedState(run);
  return inRounds(run, () => takeRound(task, run));
}

async function takeRound(task: TaskRun, run: Run): Promise<RoundEnd> {
  const { spec } = task.task.object;
  task.report.rounds = run.rounds.applied || undefined;
  const args = spec.plan?.lock === false ? ["-lock=false"] : [];
  const first = await planRound(run, { args, readEmpty: true });
  const recovered = await repairReleases(run, await adoptOrphans(run, first));
  const planned = await withLiveChanges(run, await replanLostUpdates(run, recovered));
  await requireLastingState(run, task.task.object, planned.plan, task.inJob);
  const evidence = await gatherEvidence(run, planned);
  const objections = await reviewAndReserve(task, run, evidence, (judged) =>
    reviewPlan(task, {
      plan: planned.plan,
      ...planned.saved,
      approval: approvalFor(judged),
      objections: objectionsTo(judged),
      waits: planned.summary.waits ?? [],
      text: () => run.engine.showText(planned.saved.file),
      findings: () => findings(run, planned.plan),
    }),
  );
  // An object that is being deleted owns nothing any more, and its namespace may take no new ConfigMap.
  const owns = task.task.goal !== "delete";
  if (objections.length > 0) {
    const state = planned.state ?? (await run.engine.state());
    const misplaced = objections.some(({ guard }) => guard === "state" || guard === "cluster");
    if (owns && !misplaced) await recordInventory(run, state, planned.plan);
    // An apply that has not finished leaves objects of two revisions.
    if (!run.record.attempted) await noteHealth(task, run, state, planned.plan);
    await publish(task, run, state);
    return held(holdFor(evidence, objections), planned.summary);
  }

  const applyArgs = spec.parallelism > 0 ? [`-parallelism=${spec.parallelism}`] : [];
  const state = await apply(run, planned, { args: applyArgs }).catch(async (error: unknown) => {
    if (owns) await recordFailedApply(run, planned.plan, error);
    throw error;
  });
  if (owns) await recordInventory(run, state, planned.plan);
  if (planned.options.round) return finishPart(run, planned, state);
  await noteHealth(task, run, state, planned.plan);
  await publish(task, run, state);
  const outcome = planned.saved.changes ? "applied" : "unchanged";
  return finishApply(run, state, { outcome, reasons: run.request.reasons, plan: planned.summary });
}

/** Gives the objections that hold the plan. With none, what the plan creates or imports is listed as this object's. */
async function reviewAndReserve(
  { task }: TaskRun,
  run: Run,
  evidence: Evidence,
  review: (evidence: Evidence) => Promise<Objection[]>,
): Promise<Objection[]> {
  const first = await withRivalsOnly(run, evidence, task.neighbours);
  const objections = await review(first);
  if (objections.length > 0) return objections;
  const reservation = await reserve(run, evidence.touches);
  if (!reservation.contested) return [];
  // Another object may have reserved the same thing since the evidence was gathered.
  const neighbours = await neighboursOf(run, evidence.touches);
  const latest = await withRivalsOnly(run, { ...evidence, neighbours }, task.neighbours);
  const late = disputes(latest) > disputes(first) ? await review(latest) : [];
  if (late.length > 0) await reservation.undo();
  return late;
}

function disputes(evidence: Evidence): number {
  return objectionsTo(evidence).filter(({ guard }) => guard === "ownership").length;
}

async function noteHealth({ report, client }: TaskRun, run: Run, state: State, plan: Plan): Promise<void> {
  report.health = await healthOfState(run, { state, plan, applied: report.plan?.verdict === "apply", home: client });
}

async function breakLock({ task, report }: TaskRun, { engine }: Run): Promise<void> {
  const lock = lockToBreak(task);
  if (!lock || report.unlocked) return;
  // The lock may have been released, or be another by now. The plan will tell.
  await engine.forceUnlock(lock).then(
    () => Object.assign(report, { unlocked: lock }),
    () => {},
  );
}

/** Gives the objections that hold the plan. */
async function reviewPlan(run: TaskRun, planned: Planned): Promise<Objection[]> {
  const { task, report, secrets } = run;
  const { object, goal } = task;
  const { plan, changes, approval } = planned;
  const objections = unwaived(task, planned.objections);
  const unasked = goal === "delete" || appliesUnasked(object.spec);

  if (goal === "check") {
    if (!changes && (objections.length === 0 || object.spec.approvePlan === "disable")) return [];
    if (changes)
      report.drift = {
        plan: shorten(await planned.text(), MAX_MESSAGE),
        findings: await planned.findings(),
      };
    if (changes && !unasked) return [{ guard: "approve", reason: "drift is reported, and not corrected" }];
  }

  if (changes || !destroys(task))
    await within(run, "PostPlanningWebhookFailed", () => consultWebhooks(object, plan, run.signal));
  // A namespace that is being deleted takes no new Secret.
  if (goal !== "delete") await within(run, "TFExecPlanFailed", () => keepPlan(run, planned));
  if (task.approved !== approval && (objections.length > 0 || (changes && !unasked))) {
    report.plan = {
      verdict: "wait",
      approval,
      objections: [...describe(objections), ...planned.waits.map((wait) => `round: ${wait}`)].map((line) =>
        secrets.mask(line),
      ),
    };
    report.rivals = task.neighbours?.filter((name) => objections.some(({ party }) => party === name));
    return objections.length > 0 ? objections : [{ guard: "approve", reason: "the plan waits for approvePlan" }];
  }
  await within(run, "TFExecPlanFailed", () => keepContent(run));
  report.plan = { verdict: changes ? "apply" : "empty" };
  return [];
}

function unwaived(task: Task, objections: Objection[]): Objection[] {
  if (task.object.metadata.annotations?.[GUARDS] === "disabled")
    return objections.filter(({ guard }) => NEVER_WAIVED.includes(guard));
  // Asking for a destroy is consent to lose the object's own resources, and not another's.
  if (destroys(task)) return objections.filter(({ guard }) => guard === "ownership" || NEVER_WAIVED.includes(guard));
  // An object that corrects drift by itself would undo the live change at its next check anyway.
  const corrects = appliesUnasked(task.object.spec) && !task.object.spec.disableDriftDetection;
  return corrects ? objections.filter(({ guard }) => guard !== "revert") : objections;
}

/** They are kept in an annotation, and all of an object's annotations must fit in 256 KiB. */
function describe(objections: Objection[]): string[] {
  const lines = objections.slice(0, MAX_FINDINGS).map(({ guard, reason }) => `${guard}: ${inAnnotationTerms(reason)}`);
  return objections.length > lines.length ? [...lines, `and ${objections.length - lines.length} more`] : lines;
}

/** An object has no holdfast.yaml, so a reason names the annotation in place of the setting. */
function inAnnotationTerms(reason: string): string {
  return reason
    .replaceAll("guard.protect lists", `the annotation ${PROTECT} lists`)
    .replaceAll("see guard.disposable", `see the annotation ${DISPOSABLE}`);
}

async function findings(run: Run, plan: Plan): Promise<string[]> {
  const found = await findingsOf(plan, { ...planSiteOf(run), secrets: run.log.secrets });
  return found
    .slice(0, MAX_FINDINGS)
    .map(({ address, path, cause, actor }) => `${cause}${actor ? ` (${actor})` : ""}: ${address} ${path}`.trim());
}

async function keepPlan({ client, task }: TaskRun, { file, plan, text }: Planned): Promise<void> {
  const form = task.object.spec.storeReadablePlan;
  await storePlan(client, task.object, planIdOf(task.revision), {
    file: await readFile(file),
    json: form === "json" ? JSON.stringify(plan) : undefined,
    human: form === "human" ? await text() : undefined,
  });
}

/** Before the apply, since even one that fails may create what only this content can destroy. */
async function keepContent({ client, task, prepared, snapshot, report }: TaskRun): Promise<void> {
  if (!snapshot) return;
  if (snapshot.length <= MAX_SNAPSHOT_BYTES) {
    return saveSnapshot(client, task.object, { revision: task.revision, path: prepared.directory, archive: snapshot });
  }
  const message =
    "The module and its inputs are too large to keep in a Secret, so a destroy on deletion needs the source.";
  report.warnings.push({ reason: "ContentNotKept", message });
}

async function publish(run: TaskRun, { engine }: Run, state: State): Promise<void> {
  const { task, report, client, secrets } = run;
  const { spec } = task.object;
  report.applied = report.plan?.verdict === "apply";
  if (spec.enableInventory && !destroys(task)) report.inventory = inventoryOf(state, (text) => secrets.mask(text));
  const names = Object.keys(state.outputs).sort();
  if (names.length === 0 || destroys(task)) return;
  report.outputs = { names };
  const target = spec.writeOutputsToSecret;
  if (!target) return;
  const printed = await within(run, "TFExecOutputFailed", () => engine.outputs());
  // An output that only the waiting plan adds is not missing yet.
  const waits = report.plan?.verdict === "wait" || (report.drift !== undefined && !report.applied);
  if (waits && target.outputs?.some((entry) => !names.includes(entry.split(":")[0] ?? ""))) return;
  report.outputs.secret = await within(run, "OutputsWritingFailed", async () => {
    const data = outputData(printed, target.outputs);
    return { keys: Object.keys(data).sort(), changed: await writeOutputs(client, task.object, target, data) };
  });
}

/** The run keeps only the text of what a step throws, so the stage goes into the report here. */
function within<T>({ report, secrets }: TaskRun, reason: FailureReason, work: () => Promise<T>): Promise<T> {
  return stage(reason, work).catch((error: StageError) => {
    report.failure = { ...error.failure, message: secrets.mask(error.failure.message) };
    throw error;
  });
}
