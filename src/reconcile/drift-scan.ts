/** Finds a fleet's drift, and plans only the stacks that their witnesses cannot speak for. */

import { shortRevision } from "../base/words.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { compareWitnesses, type WitnessComparison, type Witnessed } from "../drift/witness/compare.ts";
import { witnessBasis } from "../drift/witness/witness.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import { isOlder } from "../guard/revision-order.ts";
import { ClientPool } from "../kube/client-pool.ts";
import type { Finding, Witness } from "../ledger/drift-records.ts";
import type { Records } from "../ledger/ledger.ts";
import { changesIn, type OutsideRecord, uncheckedIn } from "../ledger/outside-inputs.ts";
import type { StackRecord } from "../ledger/records.ts";
import { consumedBy, isCheckable, isUnknown, workLeftIn } from "../run/changes.ts";
import { assess, knownFindings } from "./assess.ts";
import { type DrainOptions, drain } from "./drain.ts";
import { heldByCollapse } from "./fleet-status.ts";
import { underKeptSettings } from "./kept-settings.ts";
import { lookAtHealth } from "./look-at-health.ts";
import { lookOutside } from "./look-outside.ts";
import { rolloutIn } from "./rollout/rollout.ts";
import { type FleetStatus, isSettled, type StackStatus, withHealth } from "./status.ts";

export interface ScanOptions extends DrainOptions {
  /**
   * `quick` plans the stacks whose witness moved or whose last check failed. `cautious` adds those that no witness can
   * vouch for, `default` also those that were drifted, whose causes may have changed, and `full` plans all.
   */
  mode?: "quick" | "cautious" | "default" | "full" | undefined;
}

export interface ScannedStack extends StackStatus {
  planned: boolean;
  findings: Finding[];
  /** Why it was planned. */
  because?: string | undefined;
  /** Why a quick scan cannot speak for it. */
  uncovered?: string | undefined;
  /** Why some causes could not be looked for. */
  notes?: string[] | undefined;
  /** How many findings were left out for size. */
  omitted?: number | undefined;
  /** The revision that it was applied from, if that is newer than this checkout. */
  newer?: string | undefined;
}

export interface DriftScan extends FleetStatus {
  stacks: ScannedStack[];
}

export async function scanForDrift(checkout: Checkout, options: ScanOptions): Promise<DriftScan> {
  const { fleet, ledger, revision } = checkout;
  const { stacks: named } = options;
  const held = await heldByCollapse(checkout, named);
  if (held)
    return { ...held, stacks: held.stacks.map((row) => ({ ...row, planned: false, findings: row.findings ?? [] })) };

  const chosen = named && new Set(named);
  const scanned = fleet.stacks.filter(({ path }) => chosen?.has(path) ?? true);
  const before = await ledger.stacks();
  const noted = await Promise.all(
    [lookOutside, lookAtHealth].map((look) => look(checkout, scanned, options.signal, before)),
  );
  const known = noted.flat().length > 0 ? await ledger.stacks() : before;
  const candidates = fleet.stacks.filter((stack) => (chosen?.has(stack.path) ?? true) && isApplied(stack, known));
  const applied = new Set(candidates.map(({ path }) => path));
  const { due, comparisons } = await dueForCheck(checkout, candidates, known, options);
  const unknown = fleet.stacks.filter(
    ({ path, error }) => (chosen?.has(path) ?? true) && error === undefined && isUnknown(known.get(path)),
  );
  if (options.mode !== "quick") for (const { path } of unknown) due.set(path, "the ledger does not know it yet");
  const unread = new Set([...applied].filter((path) => !due.has(path) && onlyEngineReadsState(known.get(path))));
  const stateOnly = options.mode === "quick" ? new Set<string>() : unread;
  const toRun = [...due.keys(), ...stateOnly];
  const results =
    toRun.length > 0 ? (await drain(checkout, { do: "check", stateOnly }, { ...options, stacks: toRun })).stacks : [];

  const [records, claims] = await Promise.all([toRun.length > 0 ? ledger.stacks() : known, ledger.claims()]);
  const ran = new Map(results.map((result) => [result.path, result]));
  const newer = await newerRevisions(checkout, records);
  const kept = await underKeptSettings(checkout, { records });
  const stacks = assess(kept.fleet, records, claims, await rolloutIn(kept, records))
    .filter(({ path, state }) => chosen?.has(path) ?? state !== "removed")
    .map((assessed): ScannedStack => {
      const { path } = assessed;
      const result = ran.get(path);
      const onlyRead =
        stateOnly.has(path) &&
        isSettled(result) &&
        records.get(path)?.drift?.checkedAt === known.get(path)?.drift?.checkedAt;
      const row = rowOf(result && !onlyRead ? result : assessed, records.get(path));
      const comparison = comparisons.get(path);
      const ofState = unread.has(path) && !result ? "only the engine can read its state" : undefined;
      const uncovered = !row.planned && comparison?.is === "uncovered" ? comparison.reason : ofState;
      const ahead = applied.has(path) ? undefined : newer.get(path);
      const told =
        ahead && `applied from ${shortRevision(ahead)}, which is newer than this checkout: pull, and check again`;
      return { ...row, because: due.get(path), uncovered, newer: ahead, reasons: told ? [told] : row.reasons };
    });
  return withHealth({ revision: revision.id, stacks }, records);
}

/** By stack, why it has to be planned, for those of `stacks` that do; and how each compares with its witness. */
export async function dueForCheck(
  checkout: Checkout,
  stacks: Stack[],
  records: Records,
  { mode = "default", signal }: Pick<ScanOptions, "mode" | "signal">,
): Promise<{ due: Map<string, string>; comparisons: Map<string, WitnessComparison> }> {
  const comparisons =
    mode === "full"
      ? new Map<string, WitnessComparison>()
      : await compareWithWitnesses(stacks, records, checkout, signal);
  const due = new Map<string, string>();
  for (const { path } of stacks) {
    const reason = whyPlan(mode, comparisons.get(path), records.get(path));
    if (reason !== undefined) due.set(path, reason);
  }
  return { due, comparisons };
}

/** The stacks that have a witness of the code that is checked out. */
export function witnessedIn(fleet: Fleet, records: Records, env: NodeJS.ProcessEnv): Witnessed[] {
  return fleet.stacks.flatMap((stack) => {
    const witness = currentWitness(stack, fleet, records);
    if (!witness || !isApplied(stack, records)) return [];
    const own = Object.keys(stack.settings.env).length > 0 ? { ...env, ...stack.settings.env } : env;
    return [{ stack: stack.path, witness, env: own }];
  });
}

/** A stack's witness, unless it was taken of other code, upstream outputs or drift settings. */
export function currentWitness(stack: Stack, { settings }: Fleet, records: Records): Witness | undefined {
  const witness = records.get(stack.path)?.drift?.witness;
  const current =
    witness && witness.basis === witnessBasis(stack.fingerprint, consumedBy(stack, records), settings.drift);
  return current ? witness : undefined;
}

/** Any other difference is pending work, and no drift. */
function isApplied(stack: Stack, records: Records): boolean {
  const record = records.get(stack.path) ?? { path: stack.path };
  return stack.error === undefined && isCheckable(record, workLeftIn(stack, records));
}

function onlyEngineReadsState(record: StackRecord | undefined): boolean {
  return record?.applied?.outside?.inputs.some(({ source }) => source.kind === "engine-state") === true;
}

/** A witness speaks for a stack's own objects, and only as long as all that the stack reads is known to be as it was. */
function withOutsideInputs(comparison: WitnessComparison, outside: OutsideRecord | undefined): WitnessComparison {
  const [changed] = changesIn(outside);
  if (changed !== undefined) return { is: "moved", reason: changed };
  const [open] = [...uncheckedIn(outside).map((why) => `not checked: ${why}`), ...(outside?.gaps ?? [])];
  return open !== undefined && comparison.is === "still" ? { is: "uncovered", reason: open } : comparison;
}

async function compareWithWitnesses(
  stacks: Stack[],
  records: Records,
  { fleet, root, env }: Checkout,
  signal?: AbortSignal,
): Promise<Map<string, WitnessComparison>> {
  const pool = new ClientPool();
  try {
    const compared = await compareWitnesses(witnessedIn({ ...fleet, stacks }, records, { ...env }), {
      root,
      pool,
      signal,
    });
    return new Map(
      stacks.map(({ path }) => {
        const comparison = compared.get(path) ?? { is: "uncovered", reason: "it has no witness yet" };
        return [path, withOutsideInputs(comparison, records.get(path)?.applied?.outside)];
      }),
    );
  } finally {
    pool.close();
  }
}

function whyPlan(
  mode: ScanOptions["mode"],
  comparison: WitnessComparison | undefined,
  record: StackRecord | undefined,
): string | undefined {
  if (comparison === undefined) return "all stacks are planned";
  // Objects that stand still say nothing of a plan that no longer works.
  if (record?.drift?.failed) return "its last check failed";
  if (comparison.is === "moved" || (comparison.is === "uncovered" && mode !== "quick")) return comparison.reason;
  return mode === "default" && !record?.drift?.witness?.clean ? "its last plan was not clean" : undefined;
}

function rowOf(status: StackStatus, record: StackRecord | undefined): ScannedStack {
  const { notes, omitted } = record?.drift ?? {};
  return { ...status, planned: status.ran, findings: knownFindings(record, status.hold), notes, omitted };
}

/** By stack, the revision that it was applied from, where that is newer than the checkout. */
async function newerRevisions({ repo, head, ledger, fleet }: Checkout, records: Records): Promise<Map<string, string>> {
  const verdicts = new Map<string, boolean>();
  const newer = new Map<string, string>();
  const current = new Set(fleet.stacks.filter((stack) => isApplied(stack, records)).map(({ path }) => path));
  for (const { path, applied } of records.values()) {
    if (applied === undefined || current.has(path)) continue;
    const { revision } = applied;
    if (!verdicts.has(revision.id)) {
      const { latest } = await ledger.fleet();
      verdicts.set(revision.id, await isOlder(repo, head, latest?.id === revision.id ? latest : revision));
    }
    if (verdicts.get(revision.id)) newer.set(path, revision.id);
  }
  return newer;
}
