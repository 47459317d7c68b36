/** Tells the state lock of a dead run from anyone else's, and releases it. */
import { hostname } from "node:os";
import { UserError } from "../../base/errors.ts";
import type { StateLock } from "../../engine/errors.ts";
import type { JournalEntry } from "../../ledger/records.ts";
import type { Run } from "../context.ts";
import type { CouldHold } from "./other-engines.ts";

/** Holdfast's engines do not wait for a lock, so one that has not taken it by then never did. */
const LOCKS_WITHIN_MS = 60_000;

/** The names that a command gives its lock, where not its own. */
const OPERATIONS: Record<string, string[]> = {
  plan: ["OperationTypePlan"],
  apply: ["OperationTypeApply"],
  state: ["state-rm", "state-push"],
};

/** Whether a state lock is provably that of a dead run's last command: by its id, or because no other engine fits it. */
export function isOwnLock(lock: StateLock, { who, step, others }: JournalEntry, couldHold: CouldHold): boolean {
  if (!step || step.unlocked || lock.id === "") return false;
  if (step.lockId !== undefined) return lock.id === step.lockId;
  if (others === "unseen") return false;
  const sameHolder = who.startsWith("@") ? lock.who.endsWith(who) : lock.who === who;
  // Any command takes a lock named `init` to create a state that does not exist yet.
  const sameOperation = [...(OPERATIONS[step.command] ?? [step.command]), "init"].includes(lock.operation);
  const latest = step.lockedBy ?? new Date(Date.parse(step.startedAt) + LOCKS_WITHIN_MS).toISOString();
  if (!sameHolder || !sameOperation || lock.created < step.startedAt || lock.created > latest) return false;

  // A lock bears the time at which its engine first asked. So if ours was seen to have the lock after that time, the
  // only other engine that fits is one that was waiting. If ours died in silence, any engine on that host does.
  const waiting = step.lockedBy !== undefined;
  if (who.endsWith(`@${hostname()}`)) return !couldHold(lock, { waiting });
  return waiting ? !step.contended : others === "none";
}

export async function releaseLock(run: Run, { id, operation }: StateLock): Promise<void> {
  if (operation !== "init" || !(await releaseFirstLease(run, id))) await run.engine.forceUnlock(id);
}

/**
 * The `kubernetes` backend takes a lock to create a state that does not exist yet. If its engine dies just then,
 * `force-unlock` cannot help: it too begins by creating the state, and meets the lock. So the Lease is released directly.
 * A lock's id is random, so a Lease that has it is the right one, in the right cluster.
 */
async function releaseFirstLease({ request, engine, engineEnvironment, pool, log }: Run, id: string): Promise<boolean> {
  const { type, config } = await engine.backend();
  if (type !== "kubernetes") return false;
  const [{ releaseLease }, { providerConnection }] = await Promise.all([
    import("../../kube/state-lease.ts"),
    import("../../provider/connection.ts"),
  ]);
  const { env } = engineEnvironment;
  const backend = {
    namespace: String(config.namespace || env.KUBE_NAMESPACE || "default"),
    suffix: String(config.secret_suffix),
  };
  // `init` creates the default workspace's state before another is selected.
  const workspaces = new Set([request.stack.settings.workspace ?? "default", env.TF_WORKSPACE || "default"]);
  try {
    const connection = providerConnection(config, { helm: false, directory: engineEnvironment.places().working, env });
    for (const workspace of workspaces) {
      if (await releaseLease(pool.clientFor(connection, env), backend, { workspace, id })) return true;
    }
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    log.write(`the lock's Lease could not be released directly: ${error.message}`);
  }
  return false;
}
