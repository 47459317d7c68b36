/** What the guards compare a plan with. Holds, approvals, history and runs in flight stay behind. */
import type { Baseline } from "../../../ledger/baseline.ts";
import type { InventoryCopy } from "../../../ledger/inventory.ts";
import type { Ledger } from "../../../ledger/ledger.ts";
import type { FleetRecord, StackRecord } from "../../../ledger/records.ts";

export interface LedgerCopy {
  fleet: Pick<FleetRecord, "accepted" | "strictness" | "leftoverEntries" | "backendModules">;
  stacks: Pick<StackRecord, "path" | "applied">[];
  baselines: [path: string, baseline: Baseline][];
  inventory?: InventoryCopy | undefined;
}

/** The inventory and the baselines are needed only where there are stacks `toPlan`. */
export async function copyLedger(ledger: Ledger, toPlan: string[]): Promise<LedgerCopy> {
  const { accepted, strictness, leftoverEntries, backendModules } = await ledger.fleet();
  const baselines: LedgerCopy["baselines"] = [];
  for (const path of toPlan) baselines.push([path, await ledger.baseline(path)]);
  return {
    fleet: { accepted, strictness, leftoverEntries, backendModules },
    stacks: [...(await ledger.stacks()).values()].map(({ path, applied }) => ({ path, applied })),
    baselines,
    inventory: toPlan.length > 0 ? await ledger.inventory.copy() : undefined,
  };
}

export async function fillLedger(ledger: Ledger, { fleet, stacks, baselines, inventory }: LedgerCopy): Promise<void> {
  await ledger.updateFleet(() => fleet);
  for (const record of stacks) await ledger.updateStack(record.path, () => record);
  for (const [path, baseline] of baselines) await ledger.putBaseline(path, baseline);
  if (inventory) await ledger.inventory.fill(inventory);
}
