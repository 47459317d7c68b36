/** Run as `other-process.ts ACTION ADDRESS`, for what takes a second process. */
import { randomBytes } from "node:crypto";
import type { Ledger, LedgerAddress } from "../../src/ledger/ledger.ts";
import { openLedger } from "../../src/ledger/open.ts";

const ACTIONS: Record<string, (ledger: Ledger) => Promise<void>> = {
  async claim(ledger) {
    await ledger.claim("stacks/app", "the other process");
    console.log("claimed");
    setInterval(() => {}, 1000);
  },
  async count(ledger) {
    for (;;) {
      const { destroyed } = await ledger.updateFleet((record) => ({
        destroyed: [{ sync: "one", count: (record.destroyed?.[0]?.count ?? 0) + 1 }],
      }));
      console.log(destroyed?.[0]?.count);
    }
  },
  async grow(ledger) {
    const paused = { by: randomBytes(1_000_000).toString("hex"), at: "" };
    await ledger.updateStack("stacks/app", (record) => ({ ...record, paused })).catch(console.log);
  },
};

const [action = "", address = ""] = process.argv.slice(2);
await ACTIONS[action]?.(await openLedger(JSON.parse(address) as LedgerAddress, process.env));
