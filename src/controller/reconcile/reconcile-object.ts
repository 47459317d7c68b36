/** Reconciles one Terraform object once: read, decide, act, record. */

import { digest } from "../../base/digest.ts";
import { messageWithHint } from "../../base/errors.ts";
import { maskUrls, Secrets } from "../../base/secrets.ts";
import { directoryTree } from "../../git/directory-tree.ts";
import { hasStatus } from "../../kube/errors.ts";
import { SECRET } from "../../kube/kinds.ts";
import { type Basis, withoutCheckpoint } from "../api/checkpoint.ts";
import {
  FINALIZER,
  keyOf,
  planIdOf,
  type RawTerraform,
  REQUESTED_AT,
  splitKey,
  TERRAFORM,
  type Terraform,
} from "../api/terraform.ts";
import type { Context } from "../context.ts";
import { type Prepared, prepare, type Warning } from "../module/prepare.ts";
import { inputSelectors, type References, readReferences } from "../module/references.ts";
import type { Again, Lane } from "../queue.ts";
import { renamePlan } from "../runner/plan-objects.ts";
import { failedReport } from "../runner/task.ts";
import { type Content, lastAppliedContent, sourceContent } from "../source/content.ts";
import type { HeldArtifact } from "../source/store.ts";
import { advanceRevision, markRetriesExhausted, recordResult } from "../status/conditions.ts";
import { StageError, stage } from "../status/failure.ts";
import { followHealth } from "../status/healthy.ts";
import { StatusPatch } from "../status/status-patch.ts";
import { resumeRun, startRun } from "./active-run.ts";
import { basisOf, decide, echoesOf, retryDelay } from "./decide.ts";
import { finalize, hasNoState, neverApplied, whyNoDestroy } from "./deletion.ts";
import {
  cycleThrough,
  dependantsOf,
  dependenciesOf,
  holdDependencies,
  setFinalizer,
  unreadyDependency,
} from "./dependencies.ts";
import { validateSpec } from "./validate-spec.ts";

/** Ready's reason after an error that belongs to no stage, as in Flux's own controllers. */
const RECONCILIATION_FAILED = "ReconciliationFailed";
const LOOPING =
  "Stopped, because each run is followed by a change to a Secret or ConfigMap that the spec reads, and so by another run. " +
  `Keep the module, or an object that reads its outputs, from rewriting that. To run anyway, set the annotation ${REQUESTED_AT}.`;

interface Reconciliation {
  context: Context;
  lane: Lane;
  patch: StatusPatch;
}

/** An object with a valid spec, and the source content and referenced data that it would run with. */
interface ResolvedObject {
  object: Terraform;
  warnings: Warning[];
  content: Content;
  references: References;
}

/** An error goes into the object's status, and is thrown on so that the queue tries again. */
export async function reconcileObject(context: Context, key: string, lane: Lane): Promise<Again> {
  try {
    return await reconcileOnce(context, key, lane);
  } catch (error) {
    // An unreachable or overloaded API server is not this object's fault, so it is not recorded. A 500 is: a broken
    // webhook causes one.
    const transient = context.signal.aborted || hasStatus(error, 0, 429, 503);
    // Recording may fail for the same reason. Ignore that, so that the log gets the original error.
    if (!transient) await recordError(context, key, error).catch(() => {});
    throw error;
  }
}

/** Writes only the status, because the error may be that the checkpoint cannot be read or written. */
async function recordError({ client, recordEvent }: Context, key: string, error: unknown): Promise<void> {
  const raw = await client.get<RawTerraform>({ ...TERRAFORM, ...splitKey(key) });
  if (!raw) return;
  const patch = new StatusPatch(withoutCheckpoint(raw));
  const message = maskUrls(messageWithHint(error));
  if (patch.setCondition("Ready", "False", RECONCILIATION_FAILED, message))
    patch.addEvent("Warning", RECONCILIATION_FAILED, message);
  patch.markHandled(undefined);
  await patch.commit(client, recordEvent);
}

async function reconcileOnce(context: Context, key: string, lane: Lane): Promise<Again> {
  const { client, recordEvent } = context;
  const raw = await client.get<RawTerraform>({ ...TERRAFORM, ...splitKey(key) });
  if (!raw) return undefined;
  if (!raw.metadata.finalizers?.includes(FINALIZER)) {
    if (raw.metadata.deletionTimestamp) return undefined;
    await setFinalizer(client, key, FINALIZER, true);
  }
  const patch = new StatusPatch(raw);
  if (patch.condition("Ready")?.reason === RECONCILIATION_FAILED) patch.checkpoint.blocked = true;
  if (patch.checkpoint.flight) {
    if (lane === "look") return { lane: "run" };
    if (await resumeRun(context, patch, patch.checkpoint.flight)) return { at: 0 };
  }
  if (raw.spec?.suspend) return undefined;

  const next = await reconcileSpec({ context, lane, patch });
  await patch.commit(client, recordEvent);
  if (next !== "release") return next;
  await context.runners.tidy(raw.metadata);
  await finalize(context, raw);
  return undefined;
}

async function reconcileSpec(reconciliation: Reconciliation): Promise<Again | "release"> {
  const { context, patch } = reconciliation;
  const { client } = context;
  const raw = patch.object;
  const deleting = raw.metadata.deletionTimestamp !== undefined;
  const retry = { at: Date.now() + retryDelay({ retryInterval: raw.spec?.retryInterval }, 0) };
  if (deleting && dependantsOf(raw).length > 0) {
    const message = `Deletion in progress, but blocked. Please delete ${dependantsOf(raw).join(", ")} to resume ...`;
    patch.markBlocked("DeletionBlockedByDependantsReason", message);
    return undefined;
  }
  if (deleting && !(await needsDestroy(reconciliation))) return "release";

  const validation = validateSpec(raw, context.policy);
  if ("reason" in validation) {
    if (deleting && neverApplied(raw, patch.checkpoint)) return "release";
    patch.markBlocked(validation.reason, validation.message, { stalls: true });
    return undefined;
  }
  const { object, warnings } = validation;
  const cycle = deleting ? undefined : cycleThrough(object, context.dependenciesAt);
  if (cycle) {
    patch.markBlocked("DependencyNotReady", `dependency cycle: ${cycle.join(" -> ")}`, { stalls: true });
    return retry;
  }
  if (!deleting) await holdDependencies(client, object, dependenciesOf(object), true);

  const found = await sourceContent(context, object);
  const content = "problem" in found && deleting ? ((await lastAppliedContent(context, object)) ?? found) : found;
  if ("problem" in content) {
    if (deleting && neverApplied(raw, patch.checkpoint)) return "release";
    const advice =
      "\nNo applied content is kept to destroy from. Restore the source, or set destroyResourcesOnDeletion to false.";
    patch.markBlocked("ArtifactFailed", content.problem + (deleting ? advice : ""), {
      stalls: content.state === "missing",
      type: content.state === "fetching" ? "none" : "Warning",
    });
    return retry;
  }
  if (content.stale === undefined) patch.removeCondition("SourceReady");
  else if (patch.setCondition("SourceReady", "False", "FetchFailed", content.stale))
    patch.addEvent("Warning", "FetchFailed", content.stale);
  const references = await readReferences(client, object.metadata.namespace, inputSelectors(object));
  return takeNextStep(reconciliation, { object, warnings, content, references }, retry);
}

async function needsDestroy({ context, patch }: Reconciliation): Promise<boolean> {
  const { object, checkpoint } = patch;
  if (!object.spec?.destroyResourcesOnDeletion) return false;
  if (checkpoint.last?.goal === "delete" && checkpoint.last.outcome === "converged") return false;
  const why = await whyNoDestroy(context.client, object);
  if (why) patch.addEvent("Warning", "DestroySkipped", `Nothing was destroyed: ${why}.`);
  return why === undefined;
}

async function takeNextStep(
  reconciliation: Reconciliation,
  resolved: ResolvedObject,
  retry: Again,
): Promise<Again | "release"> {
  const { context, patch, lane } = reconciliation;
  const { object, content, references } = resolved;
  const name = patch.checkpoint.outputs && object.spec.writeOutputsToSecret?.name;
  const secret = name && { ...SECRET, namespace: object.metadata.namespace, name };
  const facts = {
    revision: content.revision,
    seen: digest([content.digest, references.digest]).slice(0, 24),
    now: Date.now(),
    outputsGone: secret ? !(await context.client.get(secret, { metadataOnly: true })) : false,
    byKubectl: references.byKubectl,
    neighbours: patch.checkpoint.last?.rivals && context.neighboursOf(keyOf(object)),
  };
  const step = decide(object, patch.checkpoint, facts);
  if (step.do === "rest") {
    const { client, policy, signal } = context;
    const nextLook = await followHealth(patch, client, { anywhere: policy.allowCrossNamespace, signal });
    const at = Math.min(step.until ?? Infinity, nextLook ?? Infinity);
    return at === Infinity ? undefined : { at };
  }
  if (step.do === "give up") {
    markRetriesExhausted(patch);
    patch.markHandled(object.metadata.annotations?.[REQUESTED_AT]);
    return undefined;
  }
  if (step.do === "stop") {
    patch.markBlocked("ReconciliationLoop", LOOPING, { stalls: true });
    patch.checkpoint.looping = facts.seen;
    return undefined;
  }

  const unready =
    step.goal === "delete" ? undefined : await unreadyDependency(context.client, object, content.revision);
  if (unready) {
    // A drift check can wait without making the object look unready to its own dependants.
    if (step.goal !== "check" || patch.checkpoint.last?.outcome !== "converged")
      patch.markBlocked("DependencyNotReady", unready, { type: "Normal" });
    return retry;
  }
  if (step.do === "run" && lane === "look") return waitForRunner(patch);
  const basis = basisOf(object, step.goal, facts);
  const echoes = echoesOf(patch.checkpoint, basis, facts);
  return compareOrRun(reconciliation, resolved, { ...basis, ...echoes }, step.do === "compare");
}

/** The wait for a runner may be long, so Ready stops naming a problem that has since been resolved. */
function waitForRunner(patch: StatusPatch): Again {
  if (patch.checkpoint.blocked || !patch.condition("Ready"))
    patch.setCondition("Ready", "Unknown", "Progressing", "Waiting for a runner");
  return { lane: "run" };
}

async function compareOrRun(
  reconciliation: Reconciliation,
  resolved: ResolvedObject,
  basis: Basis,
  compares: boolean,
): Promise<Again | "release"> {
  const { context, patch, lane } = reconciliation;
  const opened = await open(context, resolved, basis);
  if (opened instanceof StageError) {
    context.signal.throwIfAborted();
    if (basis.goal === "delete" && neverApplied(patch.object, patch.checkpoint)) return "release";
    const secrets = new Secrets();
    secrets.add(resolved.references.secrets);
    const report = failedReport("", { ...opened.failure, message: secrets.mask(opened.message) });
    recordResult(patch, { object: resolved.object, basis, report, now: Date.now() });
    return { at: 0 };
  }
  const { object, held, prepared, revision } = opened;
  try {
    // An object whose runner could never start would otherwise wait for one for ever, to destroy nothing.
    const unused = basis.goal === "delete" && neverApplied(patch.object, patch.checkpoint);
    if (unused && (await hasNoState(context.client, object, prepared.backend))) return "release";
    const fingerprint = prepared.stack.fingerprint.slice(0, 32);
    if (compares && fingerprint === patch.checkpoint.last?.fingerprint) {
      if (patch.checkpoint.shown) await renamePlan(context.client, object, planIdOf(revision));
      advanceRevision(patch, object, basis);
    } else if (lane === "look") return waitForRunner(patch);
    else {
      const warnings = [...resolved.warnings, ...prepared.warnings];
      await startRun(context, patch, { object, basis: { ...basis, fingerprint }, revision, held, warnings });
    }
    return { at: 0 };
  } finally {
    held.release();
  }
}

interface Opened {
  object: Terraform;
  revision: string;
  held: HeldArtifact;
  prepared: Prepared;
}

/** A deletion falls back on the last applied content if the artifact cannot be fetched, or no longer has the module. */
async function open(context: Context, resolved: ResolvedObject, { goal }: Basis): Promise<Opened | StageError> {
  const opened = await openContent(resolved);
  if (goal !== "delete" || !(opened instanceof StageError) || opened.failure.reason !== "ArtifactFailed") return opened;
  const content = await lastAppliedContent(context, resolved.object);
  return content ? openContent({ ...resolved, content }) : opened;
}

async function openContent({ object: given, content, references }: ResolvedObject): Promise<Opened | StageError> {
  const { revision, path = given.spec.path } = content;
  const object = { ...given, spec: { ...given.spec, path } };
  let held: HeldArtifact | undefined;
  try {
    held = await stage("ArtifactFailed", content.open);
    const tree = directoryTree(await stage("ArtifactFailed", held.directory));
    return { object, revision, held, prepared: await prepare(object, tree, references, revision) };
  } catch (error) {
    held?.release();
    return error instanceof StageError ? error : new StageError("TFExecInitFailed", messageWithHint(error));
  }
}
