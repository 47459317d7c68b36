/** Takes a stack's witness: after a drift check, and after an apply that is known to leave a clean plan. */
import { shorten } from "../../base/words.ts";
import { type Diagnosis, diagnose } from "../../drift/diagnose/diagnose.ts";
import { callsVolatile } from "../../drift/diagnose/unstable.ts";
import { unmatchableStamp } from "../../drift/witness/object-stamp.ts";
import { cameOutAsPlanned, withNothingToDo } from "../../drift/witness/settled-plan.ts";
import { byCluster, type StampedObjects, stampObjects, witnessBasis } from "../../drift/witness/witness.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import { installedModules } from "../../engine/installed-modules.ts";
import type { ObjectStamp, Witness } from "../../ledger/drift-records.ts";
import { type OutsideRecord, onlyAPlan } from "../../ledger/outside-inputs.ts";
import { readsObjects } from "../../outside/reads/kubernetes.ts";
import { readsVault } from "../../outside/reads/vault.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { allModules } from "../../provider/configuration.ts";
import type { Run } from "../context.ts";
import { unitVariablesOf } from "../plan-site.ts";
import { inputsFromCommands } from "./plan-only-inputs.ts";

const MOST_NOTES = 5;
const LONGEST_NOTE = 400;

/** The data sources that are outside inputs are left to the probes. */
export function stampPlan(
  { request, signal }: Run,
  { plan, clusters, outside }: { plan: Plan; clusters: Clusters; outside: OutsideRecord | undefined },
  earlier: ObjectStamp[],
): Promise<StampedObjects> {
  const isProbed = (type: string, values: unknown): boolean =>
    outside !== undefined && (type === "terraform_remote_state" || readsVault(type) || readsObjects(type, values));
  return stampObjects(plan, clusters, { earlier, settings: request.settings.drift, isProbed, signal });
}

export function witnessOf(run: Run, clusters: Clusters, stamped: StampedObjects, diagnosis: Diagnosis): Witness {
  const { request, root } = run;
  const stamps = stamped.stamps.map((one) =>
    stamped.unverified.has(one) ? { ...one, stamp: unmatchableStamp(one.stamp) } : one,
  );
  const stored = byCluster([...stamps, ...diagnosis.stamps], clusters.root.directory, root, unitVariablesOf(run));
  const unseen = inputsFromCommands(run).map(onlyAPlan);
  return {
    basis: witnessBasis(request.stack.fingerprint, request.consumed, request.settings.drift),
    clean: diagnosis.rawFindings.every(({ latent }) => latent),
    clusters: stored.clusters,
    gaps: forTheLedger(run, [...stamped.gaps, ...unseen, ...stored.gaps, ...diagnosis.notes]),
  };
}

/**
 * It is a drift check in which the state stands in for a new plan. Wherever that could be wrong there is no witness, and
 * the next check plans the stack. `settled` is `plan` with the values that its apply has left.
 */
export async function witnessAfterApply(
  run: Run,
  { plan, settled, clusters, outside }: { plan: Plan; settled: Plan; clusters: Clusters; outside: OutsideRecord },
): Promise<Witness | undefined> {
  const { request, engineEnvironment, signal } = run;
  if (request.heal || request.targets || !plan.configuration || !cameOutAsPlanned(plan, settled)) return undefined;
  if (allModules(clusters.root, installedModules(engineEnvironment.places())).some(callsVolatile)) return undefined;
  const next = withNothingToDo(settled);
  const stamped = await stampPlan(run, { plan: next, clusters, outside }, []);
  if (stamped.unverified.size > 0) return undefined;
  const diagnosis = await diagnose(next, clusters, { manualManagers: request.settings.drift.manualManagers, signal });
  return diagnosis.rawFindings.length + diagnosis.notes.length > 0
    ? undefined
    : witnessOf(run, clusters, stamped, diagnosis);
}

export function forTheLedger({ log: { secrets } }: Run, notes: string[]): string[] {
  return [...new Set(notes)].slice(0, MOST_NOTES).map((note) => shorten(secrets.mask(note), LONGEST_NOTE));
}
