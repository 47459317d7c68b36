import { count } from "../base/words.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Objection } from "../ledger/records.ts";

const SYNCS_KEPT = 20;

/** Takes `amount` from the destroy budget of one sync, or objects. The count is in the ledger, since runs can be Jobs. */
export async function spendBudget(ledger: Ledger, sync: string, amount: number, budget: number): Promise<Objection[]> {
  let spent = 0;
  await ledger.updateFleet((record) => {
    const recent = record.destroyed ?? [];
    spent = recent.find((entry) => entry.sync === sync)?.count ?? 0;
    if (spent + amount > budget) return record;
    const others = recent.filter((entry) => entry.sync !== sync).slice(-SYNCS_KEPT);
    return { ...record, destroyed: [...others, { sync, count: spent + amount }] };
  });
  if (spent + amount <= budget) return [];
  const reason = `the plan destroys ${count(amount, "resource")} after ${spent} in other stacks of the same sync, and destroyBudget is ${budget}`;
  return [{ guard: "budget", reason }];
}
