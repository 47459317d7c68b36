import type { Ledger, LedgerAddress } from "./ledger.ts";
import { storedLedger } from "./stored-ledger.ts";

/** Loads only the implementation that `address` needs. Opening creates nothing. */
export async function openLedger(address: LedgerAddress, env: NodeJS.ProcessEnv): Promise<Ledger> {
  if (address.kind === "embedded") {
    const { EmbeddedStore } = await import("./embedded.ts");
    return storedLedger(address, new EmbeddedStore(address.file));
  }
  const [{ connect }, { kubernetesLedger }] = await Promise.all([
    import("../kube/connect.ts"),
    import("./kubernetes.ts"),
  ]);
  const client = connect(env, { context: address.context });
  const ledger = kubernetesLedger(client, address, env);
  return { ...ledger, close: () => ledger.close().finally(() => client.close()) };
}
