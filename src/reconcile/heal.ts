/** Puts back manual edits and deleted objects, in the stacks that ask for it. */
import { count } from "../base/words.ts";
import { type Healing, planHealing, rememberHealed } from "../drift/healing.ts";
import type { Stack } from "../fleet/stack.ts";
import type { Checkout } from "./checkout.ts";
import type { FleetStatus, StackStatus } from "./status.ts";
import { type SurveyOptions, survey } from "./survey.ts";
import { type PassOptions, pass } from "./sync.ts";

type Patient = Healing & { path: string };

/** Checks and heals those stacks of `status` that have converged, and gives it back with their new state. */
export async function heal(checkout: Checkout, status: FleetStatus, given: PassOptions = {}): Promise<FleetStatus> {
  const { fleet } = checkout;
  const options = { ...given, force: false, targets: undefined };
  const rows = new Map(status.stacks.map((row) => [row.path, row]));
  const update = ({ stacks }: FleetStatus): void => {
    for (const row of stacks) if (row.ran || !isSettled(row)) rows.set(row.path, merged(rows.get(row.path), row));
  };
  const settled = (stacks: Pick<Stack, "path">[]): string[] =>
    stacks.map(({ path }) => path).filter((path) => isSettled(rows.get(path)));
  const check = async (stacks: string[], mode: SurveyOptions["mode"]): Promise<void> => {
    if (stacks.length > 0 && !options.signal?.aborted) update(await survey(checkout, { ...options, stacks, mode }));
  };

  const willing = fleet.stacks.filter(
    ({ path, settings }) => settings.heal && settings.apply !== "manual" && !rows.get(path)?.paused,
  );
  await check(settled(willing), "cautious");
  const patients = willing
    .filter(({ path }) => rows.get(path)?.state === "drifted")
    .map((stack) => ({ path: stack.path, ...planHealing(rows.get(stack.path)?.findings ?? [], stack, fleet.settings) }))
    .filter(({ applied, patched }) => applied.length + patched.length > 0);
  if (patients.length === 0) return { ...status, stacks: [...rows.values()] };

  // Applies come first: what a patch creates may belong in a namespace that only an apply brings back.
  for (const batch of batches(patients.filter(({ applied }) => applied.length > 0)))
    update(await applyTo(checkout, batch, options));
  const patched = settled(patients.filter((patient) => patient.patched.length > 0));
  if (patched.length > 0) update(await pass(checkout, "drift", { ...options, stacks: patched, heal: true }));
  await check(settled(patients), "full");
  // An object that was made anew may have given its stack other outputs.
  update(await pass(checkout, "apply", { ...options, stacks: settled(fleet.stacks) }));

  for (const { path, applied, patched } of patients) {
    const row = rows.get(path);
    const reason = `healed ${count(applied.length + patched.length, "finding")}`;
    if (row && isSettled(row))
      rows.set(path, { ...row, reasons: [reason, ...(row.state === "drifted" ? row.reasons : [])] });
  }
  return { ...status, stacks: [...rows.values()] };
}

function isSettled(row: StackStatus | undefined): boolean {
  return row?.state === "converged" || row?.state === "drifted";
}

/** A check that finds nothing leaves what the sync itself had to say. */
function merged(
  before: StackStatus | undefined,
  { path, state, ran, reasons, approval, hold, run, plan, findings, paused }: StackStatus,
): StackStatus {
  const kept = state === "converged" && before?.state === "converged" && before.ran;
  if (kept && plan === undefined) return before;
  const row = { path, state, reasons, approval, hold, run, paused, findings: findings?.length ? findings : undefined };
  return { ...row, ran: ran || before?.ran === true, plan: plan ?? before?.plan };
}

/** A pass has one list of targets, so where any stack needs some, each has a pass of its own, in dependency order. */
function batches(patients: Patient[]): Patient[][] {
  if (patients.some(({ targets }) => targets)) return patients.map((patient) => [patient]);
  return patients.length > 0 ? [patients] : [];
}

async function applyTo(checkout: Checkout, batch: Patient[], options: PassOptions): Promise<FleetStatus> {
  const stacks = batch.map(({ path }) => path);
  const status = await pass(checkout, "apply", {
    ...options,
    stacks,
    targets: batch[0]?.targets,
    force: true,
    heal: true,
  });
  const at = new Date().toISOString();
  for (const { path, applied } of batch) {
    if (!status.stacks.some((row) => row.path === path && row.ran && isSettled(row))) continue;
    await checkout.ledger.updateStack(path, (record) => ({
      ...record,
      drift: rememberHealed(record.drift, applied, at),
    }));
  }
  return status;
}
