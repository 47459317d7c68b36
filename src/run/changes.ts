/** What the ledger keeps of a converged stack, and how a stack differs from that. */

import { digest } from "../base/digest.ts";
import { some } from "../base/words.ts";
import { managedCount, type State } from "../engine/formats/state.ts";
import { isRunning } from "../engine/process/process.ts";
import type { Stack } from "../fleet/stack.ts";
import { unfetchedSource } from "../fleet/terragrunt/stacks/stand-ins.ts";
import { signatureOf } from "../guard/rename.ts";
import { lineageOf } from "../guard/state-identity.ts";
import type { Records } from "../ledger/ledger.ts";
import { changesIn, isStateWrite } from "../ledger/outside-inputs.ts";
import { type Applied, NEVER_APPLIED, type Since, type StackRecord } from "../ledger/records.ts";
import { directoryHashes, inputHashes } from "./input-versions.ts";
import { WAS_INTERRUPTED } from "./outcome.ts";
import type { RunRequest } from "./request.ts";

export const BACK_IN_GIT = "it is back in git, so its destroy is called off";

export function appliedBy({ id, stack, revision, consumed }: RunRequest, state: State): Applied {
  // The lineage is random and is not in the ledger, so a guess at a secret output cannot be checked against its hash.
  const outputs = Object.entries(state.outputs).map(([name, { value }]) => [
    name,
    digest([state.lineage, value]).slice(0, 16),
  ]);
  return {
    at: new Date().toISOString(),
    run: id,
    revision,
    kind: stack.kind,
    fingerprint: stack.fingerprint,
    inputs: inputHashes(stack),
    directories: directoryHashes(stack),
    remoteModules: stack.remoteModules,
    consumed,
    outputs: Object.fromEntries(outputs),
    lineage: lineageOf(state),
    state: stack.state,
    serial: state.serial,
    inventory: true,
    resources: managedCount(state),
    kubernetes: state.resources.some(({ type }) => /^(kubernetes|kubectl|helm)_/.test(type)),
    signature: signatureOf(state),
  };
}

/** By upstream stack, a hash of the outputs that `stack` reads, as they were last applied. */
export function consumedBy(stack: Stack, records: Records): Record<string, string> {
  const consumed: Record<string, string> = {};
  for (const { path, consumes } of stack.dependencies) {
    if (consumes.length === 0) continue;
    const { outputs = {}, outside } = records.get(path)?.applied ?? {};
    const hash = digest(consumes === "all" ? outputs : consumes.map((name) => outputs[name])).slice(0, 16);
    // Whoever has written its state, as a person does for a `manual` stack, may have changed its outputs.
    const written = stack.settings.follow !== false && outside?.inputs.find(({ own }) => own)?.seen;
    consumed[path] = written ? `${hash} ${written}` : hash;
  }
  return consumed;
}

/** One hash of everything that a run works from. */
export function basisOf({ stack, consumed, intent }: Pick<RunRequest, "stack" | "consumed" | "intent">): string {
  return digest([stack.fingerprint, consumed, intent === "destroy"]).slice(0, 32);
}

/** Why a stack has to run. Empty if it is converged. */
export function workLeft(stack: Stack, record: StackRecord, consumed: Record<string, string>): string[] {
  const { applied, lastAttempt, journal, interrupted } = record;
  // What is not fetched may be a `stack` block, whose units have records of their own.
  const unknown = unfetchedSource(stack) ? "its source has not been fetched" : NEVER_APPLIED;
  const reasons = applied ? differences(stack, applied, consumed) : [unknown];
  if (journal?.intent === "exec") return [...reasons, "an `exec` did not finish"];
  if (journal || interrupted) return [...reasons, WAS_INTERRUPTED];
  if (lastAttempt?.targeted) return [...reasons, ...lastAttempt.reasons];
  if (triedDestroy(record) && reasons.length === 0) return [BACK_IN_GIT];
  // A failed apply may have done half its work, so going back to the applied inputs does not settle it.
  if (lastAttempt && reasons.length === 0)
    return lastAttempt.state === "pending" ? lastAttempt.reasons : ["its last run did not converge"];
  return reasons;
}

/** The same, for a stack among the records of its fleet. */
export function workLeftIn(stack: Stack, records: Records): string[] {
  return workLeft(stack, records.get(stack.path) ?? { path: stack.path }, consumedBy(stack, records));
}

/** Release 0.1 left no mark on such an attempt but the guard in its hold. */
export function triedDestroy({ lastAttempt }: StackRecord): boolean {
  return lastAttempt?.destroy ?? lastAttempt?.hold?.objections.some(({ guard }) => guard === "destroy") ?? false;
}

/** Only what has been applied can drift. That still holds when someone else has written the state, as a refresh does. */
export function isCheckable({ lastAttempt }: StackRecord, work: string[]): boolean {
  return work.length === 0 || (!lastAttempt && work.every(isStateWrite));
}

/** Whether no sync has run a stack yet. Someone may well have applied it by other means. */
export function isUnknown(record: StackRecord | undefined): boolean {
  return !(record?.applied ?? record?.attempted ?? record?.lastAttempt ?? record?.journal ?? record?.interrupted);
}

/** Whether an unfinished heal is all the work that a stack has left. */
export function isOnlyHealing(
  stack: Stack,
  { applied, drift }: StackRecord,
  consumed: Record<string, string>,
): boolean {
  return drift?.healing !== undefined && applied !== undefined && differences(stack, applied, consumed).length === 0;
}

/** The resources that an unfinished heal is limited to. Once there is other work to apply, it needs the whole plan. */
export function healTargets(stack: Stack, record: StackRecord, consumed: Record<string, string>): string[] | undefined {
  return isOnlyHealing(stack, record, consumed) ? record.drift?.healing?.targets : undefined;
}

function differences(stack: Stack, applied: Applied, consumed: Record<string, string>): string[] {
  const upstream = Object.keys(consumed).filter((path) => consumed[path] !== applied.consumed[path]);
  const isSure = upstream.some((path) => consumed[path]?.split(" ")[0] !== applied.consumed[path]?.split(" ")[0]);
  const reasons = [
    ...(upstream.length > 0 ? [`outputs ${isSure ? "changed" : "may have changed"}: ${some(upstream)}`] : []),
    ...(stack.settings.follow === false ? [] : changesIn(applied.outside)),
  ];
  if (stack.fingerprint === applied.fingerprint)
    return applied.changedBack ? ["its inputs have changed and changed back since the last sync", ...reasons] : reasons;
  const names = changedInputs(stack, applied);
  return [names.length > 0 ? `changed: ${some(names)}` : "its inputs changed", ...reasons];
}

export function cannotPlanBefore(upstream: string): string {
  return `cannot be planned until ${upstream} has been applied`;
}

/** Whether the engine of a stack's run in flight is alive on this machine, with or without its Holdfast. */
export function engineAlive({ journal }: StackRecord): boolean {
  return journal?.step?.process !== undefined && isRunning(journal.step.process);
}

export function changedInputs(stack: Stack, { inputs: before }: Pick<Applied, "inputs">): string[] {
  const after = inputHashes(stack);
  if (!before || !after) return [];
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort();
}

export function sinceApplied(stack: Stack, applied: Applied): Since {
  const isKnown = applied.fingerprint === stack.fingerprint || (applied.inputs && inputHashes(stack));
  return {
    revision: applied.revision,
    fingerprint: applied.fingerprint,
    changed: isKnown ? changedInputs(stack, applied) : undefined,
  };
}

export function destroyIsApproved({ approval, lastAttempt }: StackRecord): boolean {
  const hold = lastAttempt?.hold;
  return (
    approval !== undefined && approval.id === hold?.approval && hold.objections.some(({ guard }) => guard === "destroy")
  );
}
