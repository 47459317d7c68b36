import type { Ledger, LedgerAddress } from "./ledger.ts";
import { storedLedger } from "./stored-ledger.ts";

/** Loads only the implementation that `address` needs. Opening creates nothing. */
export async function openLedger(address: LedgerAddress, _env: NodeJS.ProcessEnv): Promise<Ledger> {
  if (address.kind !== "embedded") throw new Error("unknown kind of ledger");
  const { EmbeddedStore } = await import("./embedded.ts");
  return storedLedger(address, new EmbeddedStore(address.file));
}
