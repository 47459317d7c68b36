import { HANDED_OVER } from "../../checkout/handover.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { Records } from "../../ledger/ledger.ts";
import { lastGood } from "../../run/last-good.ts";
import type { FleetStatus, StackStatus } from "../status.ts";
import { revertFor } from "./commits.ts";

/** Gives each failed or unhealthy stack the `git revert` that takes it back. With none, it reads neither git nor the ledger. */
export async function withReverts(checkout: Checkout, status: FleetStatus, known?: Records): Promise<FleetStatus> {
  if (!status.stacks.some(isBroken)) return status;
  const records = known ?? (await checkout.ledger.stacks());
  const stacks = new Map(checkout.fleet.stacks.map((stack) => [stack.path, stack]));
  const withRevert = async (row: StackStatus): Promise<StackStatus> => {
    const [stack, record] = [stacks.get(row.path), records.get(row.path)];
    const since = stack && record && isBroken(row) && lastGood(stack, record);
    const revert = stack && since && (await revertFor(checkout, stack, since));
    return revert ? { ...row, revert } : row;
  };
  return { ...status, stacks: await Promise.all(status.stacks.map(withRevert)) };
}

/** No commit is to blame where a daemon has the stack's state, and this ledger does not know what it has applied. */
function isBroken({ state, health, reasons }: StackStatus): boolean {
  if (reasons.some((reason) => reason.includes(HANDED_OVER))) return false;
  return state === "failed" || health === "unhealthy";
}
