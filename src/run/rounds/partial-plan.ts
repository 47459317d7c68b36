/** A plan of part of a stack: that of a round, or of `--target`. It tells nothing of the rest. All of it is pure. */
import { withAttempt } from "../../drift/live/baseline.ts";
import type { Hasher } from "../../drift/live/hasher.ts";
import { type Plan, priorResources, type ResourceChange, withPriorResources } from "../../engine/formats/plan.ts";
import type { Baseline } from "../../ledger/baseline.ts";

/** The engine lists what it has not refreshed beside what it has, as if both had just been found. */
export function asPartial(plan: Plan): Plan {
  const covered = new Set(coveredBy(plan));
  const prior = priorResources(plan);
  const leftOut = prior.flatMap(({ mode, address }) => (mode === "managed" && !covered.has(address) ? address : []));
  const resources = prior.filter(({ mode, address }) => mode === "data" || covered.has(address));
  return { ...withPriorResources(plan, resources), leftOut };
}

/** The changes of the `whole` plan that a round's does not have. */
export function changesAfter(round: Plan, whole: Plan): ResourceChange[] {
  const covered = new Set(coveredBy(round));
  return whole.resource_changes?.filter(({ address }) => !covered.has(address)) ?? [];
}

/** The baseline after an apply: as `settled` for what the plan covers, and as it was `before` for the rest. */
export function settledInPart(
  { before, settled }: Record<"before" | "settled", Baseline>,
  plan: Plan,
  hasher: Hasher,
): Baseline {
  if (!plan.leftOut) return settled;
  const covered = new Set(coveredBy(plan).map((address) => hasher.address(address)));
  const merged = <T>(old: Record<string, T> = {}, fresh: Record<string, T> = {}): Record<string, T> =>
    Object.fromEntries([
      ...Object.entries(old).filter(([key]) => !covered.has(key)),
      ...Object.entries(fresh).filter(([key]) => covered.has(key)),
    ]);
  const applied = merged(before.applied, settled.applied);
  const releases = merged(before.releases, settled.releases);
  // An attempt at nothing brings it back within the limits on size.
  return withAttempt({ ...settled, applied, releases, attempted: merged(before.attempted) }, {}, hasher);
}

export function coveredBy({ resource_changes = [], resource_drift = [] }: Plan): string[] {
  return [...resource_changes, ...resource_drift].flatMap((one) => [one.address, one.previous_address ?? []].flat());
}
