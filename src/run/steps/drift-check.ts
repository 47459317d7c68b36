/** A drift check: plan with no lock, take the witness, find the causes, and record them. */

import { count } from "../../base/words.ts";
import { type Diagnosis, diagnose } from "../../drift/diagnose/diagnose.ts";
import { redactFinding } from "../../drift/finding.ts";
import { patchBack } from "../../drift/heal/patch.ts";
import { healKey, markEntangled, markReturned, planHealing } from "../../drift/heal/plan.ts";
import { shownKey } from "../../drift/heal/put-back.ts";
import type { StampedObjects } from "../../drift/witness/witness.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import { managedCount } from "../../engine/formats/state.ts";
import {
  type DriftRecord,
  type Finding,
  findingKey,
  MOST_FINDINGS,
  type ObjectStamp,
  rememberHealed,
} from "../../ledger/drift-records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { forTheLedger, stampPlan, witnessOf } from "../aftermath/witness.ts";
import type { Run } from "../context.ts";
import { findLiveChanges } from "../live/live-changes.ts";
import { nameOtherStacks } from "../live/other-writers.ts";
import { historiesIn } from "../live/release-history.ts";
import { addRotations } from "../live/rotations.ts";
import { type Outcome, skipped, stopIfPaused } from "../outcome.ts";
import { clustersOf } from "../plan-site.ts";
import { sourcePath } from "../source-path.ts";
import { driftChecked } from "../transitions.ts";
import { unlessUpstreamIsAwaited } from "./awaited-upstream.ts";
import { init } from "./init.ts";
import { readPlan } from "./plan.ts";
import { stateWasWritten } from "./state-writes.ts";
import { noteNewKey } from "./supplied-key.ts";

interface Observation {
  plan: Plan;
  clusters: Clusters;
  stamped: StampedObjects;
}

export async function checkDrift(run: Run): Promise<Outcome> {
  const { request, signal, log } = run;
  const before = run.record.drift;
  if (!run.record.applied) return unlessUpstreamIsAwaited(run, checkFirstContact);
  await init(run);
  if (!(await stateWasWritten(run)) && request.stateOnly) return skipped("unchanged");
  let observed = await planAndStamp(run, before?.witness?.clusters.flatMap(({ objects }) => objects) ?? []);
  if (observed.stamped.unverified.size > 0) {
    // The readings just taken are from before a second plan, which is all the proof that they need.
    observed = await planAndStamp(
      run,
      observed.stamped.stamps.map(({ stamp }) => stamp),
    );
  }
  log.enter("judge");
  await noteNewKey(run);
  const { manualManagers } = request.settings.drift;
  const locate = (file: string): string => sourcePath(run, observed.clusters.root.directory, file);
  const options = { manualManagers, locate, signal, historyOf: historiesIn(run, observed.plan) };
  const diagnosis = await diagnose(observed.plan, observed.clusters, options);
  await addRotations(run, observed, diagnosis);
  await nameOtherStacks(run, observed.plan, diagnosis.rawFindings);
  let drift = await recordOf(run, before, diagnosis);
  drift.witness = witnessOf(run, observed.clusters, observed.stamped, diagnosis);
  const patched = request.heal ? planHealing(drift.findings, request.stack, request.settings).patched : [];
  if (patched.length > 0) {
    await patch(run, diagnosis, patched);
    drift = rememberHealed(drift, patched.map(healKey), new Date().toISOString());
  }
  const asked = drift.findings.filter((finding) => request.patch?.includes(shownKey(finding)));
  if (asked.length > 0) await patch(run, diagnosis, asked);
  return await conclude(run, drift);
}

/** Someone else may have applied the stack. Its plan can also have code that nobody has, which is no finding. */
async function checkFirstContact(run: Run): Promise<Outcome> {
  const { engine, log, record } = run;
  await init(run);
  const state = await engine.state();
  if (managedCount(state) === 0) return { outcome: "planned", reasons: ["never applied: its state is empty"] };
  log.enter("plan");
  const saved = await engine.plan({ lock: false });
  const plan = await readPlan(run, saved);
  log.enter("judge");
  const { changes, notes } = await findLiveChanges(run, { plan, state }, "all");
  const rawFindings = changes.map(
    ({ fate: _fate, forced: _forced, deferred: _deferred, reruns: _reruns, ...raw }) => raw,
  );
  await addRotations(run, { plan, clusters: clustersOf(run, plan) }, { rawFindings, notes });
  const outcome = await conclude(run, await recordOf(run, record.drift, { rawFindings, notes }));
  const next = saved.changes ? "`holdfast plan` shows what a sync would do" : "a sync will only record it";
  return { ...outcome, reasons: [`not in the ledger yet: ${next}`] };
}

async function conclude({ request, ledger, signal, log }: Run, drift: DriftRecord): Promise<Outcome> {
  signal.throwIfAborted();
  await ledger.updateStack(request.stack.path, (record) => driftChecked(record, drift));
  // The findings stand in for a summary of the plan, which would show what people have typed into the cluster.
  for (const { address, path, cause, evidence } of drift.findings)
    log.write(`${cause}  ${address}  ${path}: ${evidence}`);
  if (drift.findings.length === 0) return { outcome: "unchanged", reasons: [] };
  return { outcome: "planned", reasons: [count(drift.findings.length, "finding")] };
}

async function planAndStamp(run: Run, earlier: ObjectStamp[]): Promise<Observation> {
  const { record, engine, log } = run;
  log.enter("plan");
  const plan = await readPlan(run, await engine.plan({ lock: false }));
  const clusters = clustersOf(run, plan);
  const stamped = await stampPlan(run, { plan, clusters, outside: record.applied?.outside }, earlier);
  return { plan, clusters, stamped };
}

async function recordOf(
  run: Run,
  before: DriftRecord | undefined,
  { rawFindings, notes }: Pick<Diagnosis, "rawFindings" | "notes">,
): Promise<DriftRecord> {
  const { request, engine } = run;
  const { secrets } = run.log;
  const now = new Date();
  const earlier = before?.findings ?? [];
  const firstSeen = new Map(earlier.map((finding) => [findingKey(finding), finding.firstSeen]));
  const redacted = rawFindings.map((raw) =>
    redactFinding(raw, secrets, firstSeen.get(findingKey(raw)) ?? now.toISOString()),
  );
  const window = request.settings.drift.healWindow;
  const { findings, healed } = markReturned(redacted, before?.healed, { now: now.getTime(), window }, earlier);
  const marked = request.stack.settings.heal ? await markEntangled(findings, () => engine.pullState()) : findings;
  return {
    checkedAt: now.toISOString(),
    findings: marked.slice(0, MOST_FINDINGS),
    omitted: marked.length > MOST_FINDINGS ? marked.length - MOST_FINDINGS : undefined,
    notes: notes.length > 0 ? forTheLedger(run, notes) : undefined,
    healed,
  };
}

async function patch(run: Run, { rawFindings }: Diagnosis, findings: Finding[]): Promise<void> {
  const { log } = run;
  await stopIfPaused(run);
  log.enter("apply");
  const chosen = new Set(findings.map(findingKey));
  for (const { address, object, field } of findings) {
    log.write(`${address}: putting back ${object?.kind} ${object?.name} ${field ?? ""}`.trim());
  }
  await patchBack(rawFindings.filter((raw) => chosen.has(findingKey(raw))));
}
