import type { Finding } from "../../src/ledger/drift-records.ts";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import type { Stage } from "./stage.ts";

/** What the last `drift` left in the ledger. */
export async function recordedFindings(stage: Stage): Promise<Finding[]> {
  const { stacks } = await stage.ask<FleetStatus>("status");
  return stacks.flatMap((stack) => stack.findings ?? []);
}
