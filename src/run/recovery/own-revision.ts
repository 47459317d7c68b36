import type { ResourceChange } from "../../engine/formats/plan.ts";
import { isSameCluster } from "../../guard/touches.ts";
import { keyOf } from "../../ledger/inventory.ts";
import type { History } from "../../provider/helm-history.ts";
import type { Run } from "../context.ts";

/** Between the runner's clock and the API server's. */
export const CLOCK_SKEW_MS = 5000;

/**
 * Whether the unfinished revision of a Helm release is from an apply of this stack that has ended: the provider made it
 * during such an apply, and no other stack has the release. Another apply of this state would have kept its lock.
 */
export async function isOwnRevision(
  { request, record, ledger, journal }: Run,
  { address, type }: ResourceChange,
  { name, latest }: History,
): Promise<boolean> {
  if (latest.status === "deployed" || latest.byHand) return false;
  const { path } = request.stack;
  const killed = (record.interrupted ?? []).flatMap(({ step, endedBy }) =>
    step?.command === "apply" && endedBy ? { startedAt: step.startedAt, endedAt: endedBy } : [],
  );
  const failed = (await ledger.runs({ stack: path })).flatMap((run) =>
    run.intent === "apply" && run.outcome === "failed" ? [run, ...(run.earlier ?? [])] : [],
  );
  const madeAt = Date.parse(latest.storage.metadata.creationTimestamp ?? "");
  // A `creationTimestamp` is cut to the second.
  const during = [...killed, ...failed, ...(journal?.applies ?? [])].some(
    ({ startedAt, endedAt }) => madeAt > Date.parse(startedAt) - 1000 && madeAt <= Date.parse(endedAt) + CLOCK_SKEW_MS,
  );
  if (!during) return false;
  const managed = { address, type, id: `${name.namespace}/${name.name}` };
  const owners = (await ledger.inventory.ownersOf([managed])).get(keyOf(managed)) ?? [];
  const cluster = owners.find(({ stack }) => stack === path)?.managed.cluster;
  return owners.every(
    ({ stack, managed: theirs }) =>
      stack === path || (cluster && theirs.cluster && !isSameCluster(cluster, theirs.cluster)),
  );
}
