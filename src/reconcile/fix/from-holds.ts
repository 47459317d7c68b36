/** What `fix --from-holds` knows from the ledger. */
import type { Checkout } from "../../checkout/in-place.ts";
import type { LastAttempt } from "../../ledger/records.ts";
import { readOwnEdits } from "../../rules/from-holds/own-edits.ts";
import { type Evidence, fixesOf } from "../../rules/from-holds/plan.ts";
import { argumentsOf } from "../../rules/from-holds/release-arguments.ts";

/** `outdated` are the stacks that asked for blocks, and whose files a person has changed since. */
export async function readEvidence(
  { fleet, ledger, home }: Checkout,
  stacks = fleet.stacks,
): Promise<Evidence & { outdated: string[]; unused: boolean }> {
  const [records, ownEdits] = await Promise.all([ledger.stacks(), readOwnEdits(home)]);
  const attempts = new Map<string, LastAttempt>();
  const outdated: string[] = [];
  for (const { path, fingerprint } of stacks) {
    const attempt = records.get(path)?.lastAttempt;
    if (attempt?.state !== "held" && attempt?.state !== "failed") continue;
    const own = ownEdits[path];
    const isOwnEdit = own?.attempted === attempt.fingerprint && own.edited === fingerprint;
    if (attempt.fingerprint === fingerprint || isOwnEdit) attempts.set(path, attempt);
    else if (fixesOf(attempt).length + argumentsOf(attempt).length > 0) outdated.push(path);
  }
  const named = [...attempts.values()].flatMap(fixesOf).map(({ stack }) => stack);
  const managed = new Map<string, string[]>();
  for (const path of new Set([...attempts.keys(), ...named])) {
    const { items } = await ledger.inventory.of(path);
    managed.set(
      path,
      items.flatMap(({ address, reserved }) => (reserved ? [] : address)),
    );
  }
  return { attempts, managed, outdated, unused: records.size === 0 };
}
