import type { State } from "../../engine/formats/state.ts";
import { engineRecord } from "../../fleet/programs.ts";
import { destroyedIn } from "../../guard/destruction.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import { healthBasisOf } from "../aftermath/health.ts";
import { appliedBy } from "../changes.ts";
import type { Run } from "../context.ts";
import { replacedBy } from "../last-good.ts";
import { recordAttempt, recordBaseline } from "../live/baseline.ts";
import { INPUTS_CHANGED, type Outcome, Stopped } from "../outcome.ts";
import { runHooks } from "../prepare/hooks.ts";
import { withCopyOfLocalState } from "../recovery/local-state.ts";
import { creationsOf } from "../recovery/orphans.ts";
import { secrecyOf } from "../secrets/remembered.ts";
import { deadRunsSettled, paused as pausedBy } from "../transitions.ts";
import { keepProviders } from "./keep-providers.ts";
import type { Planned } from "./plan.ts";

interface ApplyOptions {
  approvedBy?: string;
  args?: string[];
  evenIfEmpty?: boolean;
  /** Hand edits that the apply would conflict with, and that are to be undone. */
  toTake?: Finding[] | undefined;
}

/** Applies a plan that has passed the guards, unless it has no changes. Gives the state that the stack is left with. */
export async function apply(run: Run, planned: Planned, options: ApplyOptions): Promise<State> {
  const { request, record, ledger } = run;
  // What a dead run has created may lie outside a part.
  if (record.interrupted && !planned.plan.leftOut) await ledger.updateStack(request.stack.path, deadRunsSettled);
  const applies = planned.saved.changes || options.evenIfEmpty;
  if (applies) await applySaved(run, planned, options);
  const state = await finalState(run, applies ? undefined : planned.state);
  await recordBaseline(run, state, planned.plan);
  return state;
}

async function applySaved(
  run: Run,
  { saved, plan, state, summary }: Planned,
  { approvedBy, args, toTake }: ApplyOptions,
): Promise<void> {
  const { request, engine, journal, log, refingerprint } = run;
  await keepProviders(run, plan);
  await recordAttempt(run, plan, state);
  if (refingerprint && refingerprint(request.stack) !== run.fingerprint) throw new Stopped(INPUTS_CHANGED);
  if (toTake) await (await import("../live/take-fields.ts")).takeFields(run, plan, toTake);
  log.enter("apply");
  journal?.expectApply(
    {
      creates: creationsOf(plan),
      part: plan.leftOut && { destroys: destroyedIn(plan) },
      approvedBy,
    },
    summary,
  );
  await withCopyOfLocalState(run, () => engine.apply(saved, plan.variables, args));
  journal?.applySucceeded();
}

/** `known` spares a `state pull`. */
export async function finalState({ engine, log }: Run, known?: State): Promise<State> {
  log.enter("record");
  return known ?? engine.state();
}

/** Runs the `after` hooks, and adds to `outcome` what the stack has converged on. */
export async function finishApply(run: Run, state: State, outcome: Outcome, planned?: Planned): Promise<Outcome> {
  const { request, ledger } = run;
  if (request.intent === "destroy") return { ...outcome, outcome: "destroyed" };
  await runHooks(run, "after");
  run.log.enter("record");
  // The controller plans at each interval, so it needs no probes and no witness.
  const { outside, witness } =
    (run.readFleet && (await (await import("../aftermath/aftermath.ts")).aftermathOf(run, state, planned))) ?? {};
  const engine = engineRecord(run.programs);
  const health = healthBasisOf(run, state, outcome);
  const replaced = replacedBy(request.stack, run.record, health.change !== request.id);
  const applied = { ...appliedBy(request, state), ...secrecyOf(run.log, state), engine, health, replaced, outside };
  // A stack that was renamed with its state is not removed: destroying its old self would destroy this one.
  for (const path of applied.lineage === undefined ? [] : request.removed) {
    const { applied: earlier, paused } = await ledger.stack(path);
    if (earlier?.lineage !== applied.lineage) continue;
    if (paused) await ledger.updateStack(request.stack.path, (record) => pausedBy(record, paused));
    await ledger.forgetStack(path, request.stack.path);
  }
  return { ...outcome, applied, witness };
}
