/** `sync` and `plan`, for a git checkout. */

import { unlessBug } from "../base/errors.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { healthOf, isJudgeable } from "../ledger/health.ts";
import { withScratchRecords } from "../ledger/scratch-records.ts";
import { destroyIsApproved } from "../run/changes.ts";
import { type Admission, admitRevision } from "./admit-revision.ts";
import { withReverts } from "./blame/reverts.ts";
import { markChangedBack } from "./changed-back.ts";
import { type DrainOptions, drain } from "./drain.ts";
import { heldByCollapse, statusUnder } from "./fleet-status.ts";
import { underKeptSettings } from "./kept-settings.ts";
import { following, lookOutside } from "./look-outside.ts";
import { outlookOf } from "./rollout/outlook.ts";
import { rolloutIn } from "./rollout/rollout.ts";
import { withEarlierWaves } from "./rollout/waves.ts";
import { type FleetStatus, withHealth } from "./status.ts";
import { refuseUnmatched } from "./unmatched-entries.ts";

export async function sync(opened: Checkout, options: DrainOptions & Admission): Promise<FleetStatus> {
  const admitted = await admitRevision(opened, options);
  if (admitted.hold) return statusUnder(admitted.hold, opened, options.stacks);
  const { checkout } = admitted;
  // An earlier wave that has not heard of a new secret would seem to have taken it.
  const concerned = options.stacks && withEarlierWaves(checkout.fleet, options.stacks);
  await lookOutside(checkout, following(checkout, concerned), options.signal);
  const applied = await drain(checkout, { do: "sync" }, options);
  // The stacks that have converged let go of the settings that they had kept.
  if (checkout.fleet.stacks.some(({ kept }) => kept) && (await checkout.ledger.fleet()).latest?.id === checkout.head.id)
    await underKeptSettings(checkout, { record: true });
  // A heal would also sync all that `--target` has left out.
  const heals = !options.flags && checkout.fleet.stacks.some(({ settings }) => settings.heal);
  const healed = heals ? await (await import("./heal.ts")).heal(checkout, applied, options) : applied;
  const ended = await destroyApproved(checkout, healed, options);
  return withReverts(checkout, (await withFreshHealth(checkout, ended, options).catch(unlessBug)) ?? ended);
}

/** What a sync would do. It applies nothing, takes no lock and changes no stack's record. */
export async function plan(checkout: Checkout, options: DrainOptions): Promise<FleetStatus> {
  const held = await heldByCollapse(checkout, options.stacks);
  if (held) return held;
  await refuseUnmatched(checkout);
  const scratch = { ...(await underKeptSettings(checkout)), ledger: withScratchRecords(checkout.ledger) };
  await markChangedBack(scratch, (await scratch.ledger.fleet()).latest?.id);
  await lookOutside(scratch, following(scratch, options.stacks), options.signal);
  const status = await drain(scratch, { do: "preview" }, options);
  const rollout = await rolloutIn(scratch);
  const toRun = status.stacks.filter(({ state }) => !["converged", "drifted", "removed"].includes(state));
  const changes = toRun.map(({ path }) => ({ path, because: rollout.changedInputsOf(path) }));
  const { waves } = rollout.gates(Date.now()).find(({ former }) => former)?.former ?? checkout.fleet.settings.rollout;
  return { ...status, rollout: outlookOf(waves, changes) };
}

/** One look at the stacks that are not known to be healthy, among them all that have just been applied. It never waits. */
async function withFreshHealth(
  checkout: Checkout,
  status: FleetStatus,
  { signal }: DrainOptions,
): Promise<FleetStatus> {
  if (status.stacks.every(({ health }) => health === "healthy")) return status;
  const { ledger, fleet } = checkout;
  const records = await ledger.stacks();
  const reported = new Set(status.stacks.map(({ path }) => path));
  const due = fleet.stacks.filter(
    ({ path }) =>
      reported.has(path) && isJudgeable(records.get(path)) && healthOf(records.get(path)).status !== "healthy",
  );
  const changed =
    due.length > 0 ? await (await import("./look-at-health.ts")).lookAtHealth(checkout, due, signal, records) : [];
  return withHealth(status, changed.length > 0 ? await ledger.stacks() : records);
}

/** A destroy that was asked for and approved is the next sync's work, like any other released hold. */
async function destroyApproved(checkout: Checkout, status: FleetStatus, options: DrainOptions): Promise<FleetStatus> {
  const removed = status.stacks.filter(({ state }) => state === "removed");
  const records = await Promise.all(removed.map(({ path }) => checkout.ledger.stack(path)));
  const stacks = records.filter(destroyIsApproved).map(({ path }) => path);
  if (stacks.length === 0) return status;
  // Nothing says which of two removed stacks depended on the other, so they go one by one.
  const destroyed = await drain(checkout, { do: "destroy-approved" }, { ...options, stacks, parallelism: 1 });
  const rows = new Map(destroyed.stacks.map((row) => [row.path, row]));
  return { ...status, stacks: status.stacks.map((row) => rows.get(row.path) ?? row) };
}
