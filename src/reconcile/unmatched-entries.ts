/** Stops a fleet whose settings were meant to restrict a stack, and miss it. */

import { UserError } from "../base/errors.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { matchesStack } from "../fleet/globs.ts";
import type { Fleet } from "../fleet/stack.ts";
import type { Census } from "../guard/collapse.ts";
import type { Records } from "../ledger/ledger.ts";
import type { FleetRecord } from "../ledger/records.ts";
import { isUnknown } from "../run/changes.ts";

/** With `record`, the entries that deleted stacks have left behind are noted, so that they outlast those stacks' records. */
export async function refuseUnmatched(
  { fleet, ledger }: Pick<Checkout, "fleet" | "ledger">,
  { record = false, seen }: { record?: boolean; seen?: FleetRecord } = {},
): Promise<void> {
  if (!fleet.unmatched && !seen?.leftoverEntries) return;
  const known = seen ?? (await ledger.fleet());
  const isKnown = fleet.unmatched?.every(({ pattern }) => known.leftoverEntries?.includes(pattern)) ?? true;
  const faults = isKnown ? [] : faultyEntries(fleet, await ledger.stacks(), known);
  if (faults.length > 0) {
    const lines = faults.map(({ message, restricts }) => `${message}\n  it would have set: ${restricts.join(", ")}`);
    throw new UserError(lines.join("\n"), {
      hint: "Nothing was run. Correct the entry, or remove it if its stack is gone.",
    });
  }
  const leftoverEntries = fleet.unmatched?.map(({ pattern }) => pattern);
  if (record && String(leftoverEntries) !== String(known.leftoverEntries))
    await ledger.updateFleet((now) => ({ ...now, leftoverEntries }));
}

/**
 * An entry whose stack was deleted restricts nothing any more. But if a stack has appeared as well, it may be the same
 * one renamed, and about to be applied without its settings.
 */
function faultyEntries(
  { stacks, unmatched = [] }: Fleet,
  records: Records,
  { accepted, leftoverEntries = [] }: FleetRecord,
): NonNullable<Fleet["unmatched"]> {
  const arrival = stacks.some(({ path, settings }) => isUnknown(records.get(path)) && settings.apply !== "manual");
  const present = new Set(stacks.map(({ path }) => path));
  const known = [...records.keys(), ...((accepted?.census as Census | undefined)?.stacks ?? [])];
  const deleted = arrival ? [] : known.filter((path) => !present.has(path));
  return unmatched.filter(
    ({ pattern }) => !leftoverEntries.includes(pattern) && !deleted.some((path) => matchesStack([pattern], path)),
  );
}
