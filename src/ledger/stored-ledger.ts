import { type ApprovalNote, latestThatFit } from "./approvals.ts";
import type { Baseline } from "./baseline.ts";
import { Claims, type Holding } from "./claims.ts";
import { Entries } from "./entries.ts";
import { clipPlan } from "./history/clip.ts";
import { History } from "./history.ts";
import { Inventory } from "./inventory.ts";
import type { Ledger, LedgerAddress } from "./ledger.ts";
import type { FleetRecord, StackRecord, StartedPlan } from "./records.ts";
import { FLEET_KEY, type Store } from "./store.ts";

export function stackEntries(store: Store): Entries<StackRecord> {
  return new Entries<StackRecord>(store, "stack", (path) => ({ path }), { lastAttempt: "setback", journal: "flight" });
}

/** The ledger's behaviour, the same over any store. `onClaims` hears which claims this process holds. */
export function storedLedger(
  address: LedgerAddress,
  store: Store,
  onClaims: (held: Holding[]) => void = () => {},
): Ledger {
  const fleet = new Entries<FleetRecord>(store, "fleet", () => ({}));
  const stacks = stackEntries(store);
  const history = new History(store);
  const inventory = new Inventory(store);
  const baselines = new Entries<Baseline>(store, "baseline", () => ({ applied: {} }));
  const plans = new Entries<StartedPlan>(store, "plan", () => ({}));
  const approvals = new Entries<{ notes: ApprovalNote[] }>(store, "approvals", () => ({ notes: [] }));
  const claims = new Claims(store, onClaims);
  const pruneHistory = async (): Promise<void> =>
    history.prune(new Set((await store.list("stack")).map(({ key }) => key)));
  return {
    address,
    fleet: () => fleet.get(FLEET_KEY),
    updateFleet: (change) => fleet.update(FLEET_KEY, change),
    stacks: () => stacks.all(),
    stack: (path) => stacks.get(path),
    updateStack: (path, change) => stacks.update(path, change),
    inventory,
    approvalNotes: async () => (await approvals.get(FLEET_KEY)).notes,
    async updateApprovalNotes(change) {
      await approvals.update(FLEET_KEY, ({ notes }) => ({ notes: latestThatFit(change(notes)) }));
    },
    baseline: (path) => baselines.get(path),
    async putBaseline(path, baseline) {
      const isEmpty = Object.keys({ ...baseline.applied, ...baseline.attempted, ...baseline.declared }).length === 0;
      await baselines.update(path, () => (isEmpty ? { applied: {} } : baseline));
    },
    startedPlan: (path) => plans.get(path),
    async putStartedPlan(path, { run, plan }) {
      await plans.update(path, () => ({ run, plan: plan && clipPlan(plan) }));
    },
    async forgetStack(path, heir) {
      if (heir !== undefined) await history.move(path, heir);
      await inventory.put(path, { items: [] });
      await store.remove("baseline", path);
      await store.remove("plan", path);
      await store.remove("stack", path);
      await pruneHistory();
    },
    async putRun(run, log) {
      await history.put(run, log);
      if (run.outcome === "destroyed") await pruneHistory();
    },
    runs: (filter) => history.list(filter),
    runsInFull: (stack, wanted) => history.inFull(stack, wanted),
    stacksWithRuns: () => history.stacks(),
    run: (id) => history.get(id),
    claim: (path, holder) => claims.take(path, holder),
    claims: () => claims.holders(),
    compact: () => store.compact?.(),
    async close() {
      await claims.close();
      store.close();
    },
  };
}
