/** The history of a plan's Helm releases, as the cluster and the ledger tell it together. */
import type { DiagnosisOptions } from "../../drift/diagnose/diagnose.ts";
import { appliedRevision } from "../../drift/live/applied-releases.ts";
import type { Plan, ResourceChange } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type History, readHistory } from "../../provider/helm-history.ts";
import type { Run } from "../context.ts";
import { learnFromHistory } from "../secrets/named.ts";
import { lastApplyOf } from "./baseline.ts";

export interface PlanOfState {
  plan: Plan;
  /** Absent for a stack that has none yet. */
  state: State | undefined;
}

/** Several steps ask about the releases of one plan. */
const histories = new WeakMap<ResourceChange, History | undefined>();

/** `undefined` if the cluster has no such release. */
export async function historyOf(
  run: Run,
  { plan, state }: PlanOfState,
  resource: ResourceChange,
  client: KubeClient,
): Promise<History | undefined> {
  if (histories.has(resource)) return histories.get(resource);
  const last = state && (await lastApplyOf(run, state));
  const remembered = last && appliedRevision(resource, plan, last.baseline.releases, last.hasher);
  const history = await readHistory(client, resource, plan, run.signal, remembered);
  if (history) learnFromHistory(run.log.secrets, history);
  histories.set(resource, history);
  return history;
}

/** For a run that has not read the state. That is pulled once, and only for a stack with a release. */
export function historiesIn(run: Run, plan: Plan): NonNullable<DiagnosisOptions["historyOf"]> {
  let state: State | undefined;
  return async (resource, client) => {
    state ??= await run.engine.state();
    return historyOf(run, { plan, state }, resource, client);
  };
}
