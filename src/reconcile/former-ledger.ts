/** When a commit changes `ledger` in the settings, the new ledger takes over what the former one knew. */
import { existsSync } from "node:fs";
import { posix } from "node:path";
import { canonicalJson } from "../base/digest.ts";
import { messageOf, UserError, unlessBug } from "../base/errors.ts";
import { count, some } from "../base/words.ts";
import { type Checkout, ledgerAddress } from "../checkout/in-place.ts";
import { SETTINGS_FILE, settingsAt } from "../fleet/settings/load.ts";
import { tryGit } from "../git/run.ts";
import { isOutage } from "../kube/errors.ts";
import type { Ledger, LedgerAddress } from "../ledger/ledger.ts";
import { openLedger } from "../ledger/open.ts";
import type { FleetRecord, StackRecord } from "../ledger/records.ts";
import { madePending } from "../run/transitions.ts";

/** A ledger that was left long ago knows too little of the present. */
const RECENT = ["--since=30.days", "--max-count=20"];
const LOST = "so its pauses, halts and baselines do not count here";

/** Gives the fleet's record as it then is. A former ledger that refuses stops nothing: its address may have been wrong. */
export async function takeOverFormerLedger(
  checkout: Checkout,
  seen: FleetRecord,
  say: (line: string) => void,
): Promise<FleetRecord> {
  const address = await formerAddress(checkout, seen);
  if (!address) return seen;
  const name = nameOf(address);
  let former: Ledger | undefined;
  try {
    let theirs: FleetRecord;
    try {
      former = await openLedger(address, checkout.env);
      theirs = await former.fleet();
    } catch (error) {
      unlessBug(error);
      await refuseDuringOutage(checkout, address, error);
      say(`the settings named ${name} before. It cannot be read, ${LOST}: ${messageOf(error)}`);
      return seen;
    }
    if (!theirs.latest) say(`the settings named ${name} before. It is empty here, so nothing is taken over`);
    if (!theirs.latest || theirs.takenOver || (theirs.latest.time ?? "") < (seen.latest?.time ?? "")) return seen;
    const stacks = await copyStacks(former, checkout.ledger, name, seen.takenOver);
    // Last, so that a copy which is cut short is made again.
    const now = await checkout.ledger.updateFleet((own) => (own.latest?.id === seen.latest?.id ? theirs : own));
    await former.updateFleet((record) => ({ ...record, takenOver: new Date().toISOString() })).catch(unlessBug);
    say(`took over ${count(stacks, "stack")} from ${name}, without their history`);
    return now;
  } finally {
    await former?.close();
  }
}

/** For a command that only reads, between a change of `ledger` and its first sync. It does not open the former one. */
export async function formerLedgerWarnings(checkout: Checkout): Promise<string[]> {
  const address = await formerAddress(checkout, await checkout.ledger.fleet());
  if (!address || (address.kind === "embedded" && !existsSync(address.file))) return [];
  return [
    `the settings named ${nameOf(address)} before. What it knows shows here once \`holdfast sync\` has taken it over`,
  ];
}

/** A cluster that is gone looks the same as one that is down, so a further commit says that nobody waits for it. */
async function refuseDuringOutage({ repo, head }: Checkout, address: LedgerAddress, error: unknown): Promise<void> {
  const [parent] = head.parents;
  const settings = parent && isOutage((error as Error).cause) ? await settingsAt(repo, parent) : undefined;
  if (!settings || placeOf(ledgerAddress(repo, settings.ledger)) !== placeOf(address)) return;
  throw new UserError(`${nameOf(address)}, which was used before, cannot be read: ${messageOf(error)}`, {
    hint: "Sync again once it answers. If it is gone for good, go on without its pauses and halts: git commit --allow-empty",
  });
}

function nameOf(address: LedgerAddress): string {
  return address.kind === "embedded" ? "the embedded ledger" : `the ledger ${address.namespace}/${address.name}`;
}

/** The latest other ledger that the settings have named since this one's last sync. */
async function formerAddress(
  { repo, head, ledger }: Checkout,
  { latest }: FleetRecord,
): Promise<LedgerAddress | undefined> {
  // A ledger that has synced the parent commit was the fleet's until this one.
  if (latest && [head.id, ...head.parents].includes(latest.id)) return undefined;
  const range = latest ? `${latest.id}..${head.id}` : head.id;
  const log = ["log", ...RECENT, "--first-parent", "--no-show-signature", "--no-follow", "--format=%P", range];
  const { stdout } = await tryGit(repo, [...log, "--", `:(literal)${posix.join(repo.prefix, SETTINGS_FILE)}`]);
  for (const parent of stdout.toString().match(/^[0-9a-f]+/gm) ?? []) {
    const settings = await settingsAt(repo, parent);
    const address = settings && ledgerAddress(repo, settings.ledger);
    if (address && placeOf(address) !== placeOf(ledger.address)) return address;
  }
  return undefined;
}

function placeOf(address: LedgerAddress): string {
  return canonicalJson(
    address.kind === "embedded" ? [address.file] : [address.context, address.namespace, address.name],
  );
}

/** `left` is when `from` took over from `to`. Any pause from before then went along, and may have ended there. */
export async function copyStacks(from: Ledger, to: Ledger, name: string, left = ""): Promise<number> {
  const running = [...(await from.claims()).keys()];
  if (running.length > 0)
    throw new UserError(`${name}, which was used before, still has runs of ${some(running)}`, {
      hint: "Sync again once they have ended.",
    });
  const records = await from.stacks();
  for (const [path, record] of records) {
    const isNewer = (own: StackRecord): boolean =>
      !!own.journal || (own.applied?.at ?? "") > (record.applied?.at ?? "");
    if (isNewer(await to.stack(path))) continue;
    await to.putBaseline(path, await from.baseline(path));
    await to.updateStack(path, (own) =>
      isNewer(own) ? own : { ...toCheck(record), paused: own.paused ?? record.paused },
    );
  }
  for (const [path, { paused }] of await to.stacks()) {
    const theirs = records.get(path)?.paused;
    if (paused ? paused.at <= left : theirs) await to.updateStack(path, (own) => ({ ...own, paused: theirs }));
  }
  return records.size;
}

/** The new ledger may be that of a copy of the fleet, in another cluster, so no stack counts as converged before its plan. */
function toCheck(record: StackRecord): StackRecord {
  if (!record.applied) return record;
  const { inventory: _notCopied, ...applied } = record.applied;
  return madePending({ ...record, applied }, "the ledger has changed", applied.at);
}
