import { UserError } from "../base/errors.ts";
import { didYouMean } from "../base/suggest.ts";
import { isInForce } from "../guard/cluster.ts";
import { isSameCluster } from "../guard/touches.ts";
import { type ApprovedHold, describeHold } from "../ledger/approvals.ts";
import type { ClusterId } from "../ledger/inventory.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Approval, Hold, StackRecord } from "../ledger/records.ts";
import { newId } from "../run/run-id.ts";
import { approved, madePending } from "../run/transitions.ts";
import { type Gate, statusAt } from "./rollout/gate.ts";

const ROLLOUT_APPROVALS_KEPT = 20;
const WHOLE_FLEET = "the whole fleet";

export interface Approved {
  /** Set where the hold was one stack's. */
  stack?: string | undefined;
  approved: ApprovedHold;
}

interface ApproveOptions {
  /** The rollout's, which no record has. */
  gates?: Gate[];
  /** Leaves a note in the ledger, for a daemon's audit trail. */
  forDaemon?: boolean;
}

/** A hold that waits. `release` says whether it still did. */
interface Waiting extends Approved {
  release(approval: Approval): Promise<boolean>;
}

/** Releases the hold with this id for the next sync. */
export async function approve(
  ledger: Ledger,
  id: string,
  by: string,
  { gates = [], forDaemon = false }: ApproveOptions = {},
): Promise<Approved> {
  const { release, stack, approved } = await findHold(ledger, id, gates);
  const approval = { id, by, at: new Date().toISOString() };
  // The note comes first, so that a kill cannot leave an approval that the trail never hears of.
  if (forDaemon) await ledger.updateApprovalNotes((notes) => [...notes, { ...approval, approved }]);
  try {
    if (await release(approval)) return { stack, approved };
    throw noSuchHold(id, []);
  } catch (error) {
    if (forDaemon)
      await ledger.updateApprovalNotes((notes) => notes.filter((note) => note.approved.key !== approved.key));
    throw error;
  }
}

async function findHold(ledger: Ledger, id: string, gates: Gate[]): Promise<Waiting> {
  const gate = gates.find((one) => one.approval.id === id);
  if (gate) return rolloutHold(ledger, gate);
  const [fleet, records] = await Promise.all([ledger.fleet(), ledger.stacks()]);
  if (fleet.hold?.approval === id) return fleetHold(ledger, fleet.hold);
  const held = [...records.values()].filter(({ lastAttempt }) => lastAttempt?.hold?.approval === id);
  if (held.length > 0) return stacksHold(ledger, held);
  const holds = [fleet.hold, ...[...records.values()].map(({ lastAttempt }) => lastAttempt?.hold)];
  throw noSuchHold(id, [...holds.flatMap((hold) => hold?.approval ?? []), ...gates.map((one) => one.approval.id)]);
}

function noSuchHold(id: string, waiting: string[]): UserError {
  return new UserError(`no hold has the id ${id}`, {
    hint:
      didYouMean(id, waiting) ??
      "An id comes from `sync`, covers one plan and is used once. `holdfast status` lists the holds.",
  });
}

function rolloutHold(ledger: Ledger, gate: Gate): Waiting {
  const objections = statusAt(gate).hold?.objections ?? [];
  return {
    approved: describeHold({ key: newId(), subject: gate.subject, stacks: [], objections }),
    async release(approval) {
      await ledger.updateFleet((record) => {
        const all = [...(record.rolloutApprovals ?? []), { ...gate.approval, ...approval }];
        return { ...record, rolloutApprovals: all.slice(-ROLLOUT_APPROVALS_KEPT) };
      });
      return true;
    },
  };
}

function fleetHold(ledger: Ledger, { objections }: Hold): Waiting {
  return {
    approved: describeHold({ key: newId(), subject: WHOLE_FLEET, stacks: [], objections }),
    async release(approval) {
      const { id } = approval;
      const now = await ledger.updateFleet((record) =>
        record.hold?.approval === id ? { ...record, approval } : record,
      );
      return now.approval?.id === id;
    },
  };
}

/** Several stacks have one id where it is for a move to a rebuilt cluster. */
async function stacksHold(ledger: Ledger, held: StackRecord[]): Promise<Waiting> {
  const stacks = held.map(({ path }) => path);
  const holds = held.flatMap(({ lastAttempt }) => lastAttempt?.hold ?? []);
  const leaves = holds.find((hold) => hold.leaves)?.leaves;
  const only = leaves || held.length > 1 ? undefined : held[0];
  const run = only?.lastAttempt && (await ledger.run(only.lastAttempt.run))?.run;
  const objections = holds.flatMap((hold) => hold.objections);
  return {
    stack: only?.path,
    approved: describeHold({ key: newId(), subject: only?.path ?? WHOLE_FLEET, stacks, objections }, run),
    async release(approval) {
      if (leaves) await approveMove(ledger, leaves, approval);
      const records: StackRecord[] = [];
      for (const path of stacks) records.push(await ledger.updateStack(path, (record) => approved(record, approval)));
      return leaves !== undefined || records.some((record) => record.approval?.id === approval.id);
    },
  };
}

/** Every stack with objects in the cluster that was left has to run, whether or not git has changed it. */
async function approveMove(ledger: Ledger, from: ClusterId, approval: Approval): Promise<void> {
  await ledger.updateFleet((record) => {
    const inForce = record.clusterApprovals?.filter((other) => isInForce(other, Date.now())) ?? [];
    return { ...record, clusterApprovals: [...inForce, approval] };
  });
  for (const [path, { items }] of await ledger.inventory.all()) {
    if (!items.some(({ cluster }) => cluster && isSameCluster(cluster, from))) continue;
    await ledger.updateStack(path, (record) => madePending(record, "its cluster has been rebuilt", approval.at));
  }
}
