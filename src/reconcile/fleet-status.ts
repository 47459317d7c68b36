/** Where a checkout's stacks stand, from the ledger. No engine runs. */
import type { Checkout } from "../checkout/in-place.ts";
import type { Records } from "../ledger/ledger.ts";
import type { Hold } from "../ledger/records.ts";
import { engineAlive } from "../run/changes.ts";
import { collapseHold } from "./admit-revision.ts";
import { assess } from "./assess.ts";
import { withReverts } from "./blame/reverts.ts";
import { underKeptSettings } from "./kept-settings.ts";
import { rolloutIn } from "./rollout/rollout.ts";
import { type FleetStatus, type StackStatus, withHealth } from "./status.ts";

interface LedgerReading {
  records: Records;
  claims: ReadonlyMap<string, string>;
}

/** `reading` spares a caller that has just read the ledger a second one. */
export async function statusOf(checkout: Checkout, reading?: LedgerReading): Promise<FleetStatus> {
  const hold = await collapseHold(checkout);
  if (hold) return statusUnder(hold, checkout);
  const { records, claims } = reading ?? (await readLedger(checkout));
  const holders = new Map(claims);
  for (const [path, record] of records) {
    if (!claims.has(path) && engineAlive(record)) holders.set(path, "an engine that has outlived its Holdfast");
  }
  const { fleet } = await underKeptSettings(checkout, { records });
  const stacks = assess(fleet, records, holders, await rolloutIn(checkout, records));
  return withReverts(checkout, withHealth({ revision: checkout.revision.id, stacks }, records), records);
}

/** The status of a fleet that is held by a collapse, or `undefined` if it is not. */
export async function heldByCollapse(checkout: Checkout, named?: string[]): Promise<FleetStatus | undefined> {
  const hold = await collapseHold(checkout);
  return hold && statusUnder(hold, checkout, named);
}

/** A collapse holds every stack. */
export async function statusUnder(hold: Hold, checkout: Checkout, named?: string[]): Promise<FleetStatus> {
  const reasons = hold.objections.map(({ reason }) => reason);
  const chosen = named && new Set(named);
  const records = await checkout.ledger.stacks();
  const stacks = assess(checkout.fleet, records, new Map())
    .filter(({ path }) => chosen?.has(path) ?? true)
    .map(
      ({ path, directory, findings }): StackStatus => ({
        path,
        directory,
        state: "held",
        ran: false,
        reasons,
        approval: hold.approval,
        findings,
      }),
    );
  return withHealth({ revision: checkout.revision.id, stacks, hold }, records);
}

async function readLedger({ ledger }: Checkout): Promise<LedgerReading> {
  const [records, claims] = await Promise.all([ledger.stacks(), ledger.claims()]);
  return { records, claims };
}
