import type { State } from "../../engine/formats/state.ts";
import { secretsInCluster } from "../../health/wording.ts";
import type { HealthBasis } from "../../ledger/health.ts";
import type { Run } from "../context.ts";
import type { Outcome } from "../outcome.ts";

/**
 * Health carries over a run that changed nothing. It does not if an earlier apply was left half done, or if someone else
 * has written the state.
 */
export function healthBasisOf({ request, record, log }: Run, state: State, { outcome }: Outcome): HealthBasis {
  const { applied, attempted } = record;
  const same = applied && outcome === "unchanged" && !attempted && applied.serial === state.serial;
  const { change, at } = same
    ? (applied.health ?? { change: applied.run, at: applied.at })
    : { change: request.id, at: new Date().toISOString() };
  return { change, at, secrets: secretsInCluster(state, log.secrets) };
}
