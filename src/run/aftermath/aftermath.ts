/** What a converged run leaves for later probes and drift checks, so that they need no engine. */

import { unlessBug } from "../../base/errors.ts";
import {
  actionOf,
  type Plan,
  priorResources,
  type ValuesResource,
  withPriorResources,
} from "../../engine/formats/plan.ts";
import { instancesInState, type State } from "../../engine/formats/state.ts";
import type { Witness } from "../../ledger/drift-records.ts";
import { type OutsideRecord, onlyAPlan } from "../../ledger/outside-inputs.ts";
import type { Run } from "../context.ts";
import { clustersOf } from "../plan-site.ts";
import { timeOf } from "../run-id.ts";
import { type Planned, readPlan } from "../steps/plan.ts";
import { suppliedKey } from "../steps/supplied-key.ts";
import { outsideInputsOf, withOwnState } from "./outside-inputs.ts";
import { witnessAfterApply } from "./witness.ts";

export interface Aftermath {
  outside: OutsideRecord;
  witness?: Witness | undefined;
}

/** With no `planned`, the apply was a dead run's. */
export async function aftermathOf(run: Run, state: State, planned: Planned | undefined): Promise<Aftermath> {
  const readsAny = state.resources.some(({ mode }) => mode === "data");
  if (!planned) return { outside: { ...(await withOwnState(run, state)), incomplete: readsAny || undefined } };
  const plan = planned.plan.configuration || !readsAny ? planned.plan : await readPlan(run, planned.saved);
  const { read, left } = resourcesAround(plan, state);
  // A provider may be configured from a resource that only this apply has made.
  const settled = withPriorResources(plan, left);
  const clusters = clustersOf(run, settled);
  const outside = await outsideInputsOf(
    run,
    { resources: read, clusters, since: Date.parse(run.log.startedAt) },
    plan,
    state,
  );
  const witness = await witnessAfterApply(run, { plan, settled, clusters, outside }).catch(unlessBug);
  return { outside: withKey(run, outside), witness };
}

/** The gap makes `drift`, and the daily check of `sync`, plan the stack. */
function withKey(run: Run, outside: OutsideRecord): OutsideRecord {
  const key = suppliedKey(run);
  return key ? { ...outside, key, gaps: [...(outside.gaps ?? []), onlyAPlan("its encryption key")] } : outside;
}

/**
 * Each resource as the apply has `left` it, and as other attributes have `read` it. Those of an updated resource were
 * worked out before the update. A plan with no changes is not applied, so the state may be older than its refresh.
 */
function resourcesAround(plan: Plan, state: State): Record<"read" | "left", ValuesResource[]> {
  const refreshed = new Map(priorResources(plan).map((resource) => [resource.address, resource]));
  const [read, left] = [new Map(refreshed), new Map(refreshed)];
  const stored = new Map(instancesInState(state).map(({ address, values }) => [address, values]));
  for (const resource of plan.resource_changes ?? []) {
    const { address, mode, type, name, provider_name, change, deposed } = resource;
    const action = mode === "data" && change.actions.includes("read") ? "read" : actionOf(resource);
    if (action === undefined || deposed) continue;
    const values = stored.get(address);
    for (const resources of values && action === "update" ? [left] : [read, left]) {
      if (values) resources.set(address, { address, mode, type, name, provider_name, values });
      else resources.delete(address);
    }
  }
  return { read: [...read.values()], left: [...left.values()] };
}

/** For a stack that release 0.1 applied. Its state still has what the data sources read then. */
export async function outsideInputsInState(run: Run, state: State, plan: Plan): Promise<OutsideRecord> {
  const { record } = run;
  const clusters = clustersOf(run, plan);
  const since = timeOf(record.applied?.run ?? "") || 0;
  return withKey(run, await outsideInputsOf(run, { resources: instancesInState(state), clusters, since }, plan, state));
}
