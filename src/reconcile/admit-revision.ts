/** The gates that a whole revision passes before any of its stacks runs. */

import { canonicalJson } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import { some } from "../base/words.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { dirtyInputs } from "../fleet/dirty.ts";
import { refuseOnlyInnerFleets } from "../fleet/inner-fleets.ts";
import { leftBehindWarnings } from "../fleet/terragrunt/stacks/committed.ts";
import { tryFetch } from "../git/fetch.ts";
import { findCommit } from "../git/repository.ts";
import { collapseGate } from "../guard/collapse-git.ts";
import { advance, refuseOlder } from "../guard/revision-order.ts";
import type { FleetRecord, Hold } from "../ledger/records.ts";
import { triedDestroy } from "../run/changes.ts";
import { outOfLoops } from "../run/feedback-loops.ts";
import { destroyCalledOff } from "../run/transitions.ts";
import { noteBackendModules } from "./backend-modules.ts";
import { markCededStacks } from "./ceded-stacks.ts";
import { markChangedBack } from "./changed-back.ts";
import { takeOverFormerLedger } from "./former-ledger.ts";
import { underKeptSettings } from "./kept-settings.ts";
import { refuseUnmatched } from "./unmatched-entries.ts";

export interface Admission {
  /** Only the uncommitted inputs of these stacks count. */
  stacks?: string[] | undefined;
  allowDirty?: boolean | undefined;
  allowOlder?: boolean | undefined;
  /** Tells a person what became of a former ledger, and of copies that were not generated again. */
  say?: ((line: string) => void) | undefined;
}

/** The hold on a collapse, or else the checkout to run, with each stack under the settings that count for it. */
type Admitted = { hold: Hold } | { hold?: undefined; checkout: Checkout };

/** Makes the revision the ledger's latest. Throws if it lacks the last synced one, is uncommitted, or its settings miss. */
export async function admitRevision(checkout: Checkout, options: Admission): Promise<Admitted> {
  const { repo, head, ledger, fleet } = checkout;
  const own = await ledger.fleet();
  const hasParent = own.latest !== undefined || (await fetchParent(checkout));
  const seen = await takeOverFormerLedger(checkout, own, options.say ?? (() => {}));
  if (!hasParent && !seen.accepted && !options.allowOlder) {
    throw new UserError("the ledger is empty, and this shallow clone has no earlier commit to check this one against", {
      hint: "Let it fetch from origin, or clone with a depth of 2 or more. To sync it unchecked, pass --allow-older.",
    });
  }
  if (!options.allowOlder) await refuseOlder(repo, head, seen);
  // A collapse comes first: it leaves most entries of the settings with nothing to match.
  const hold = await collapseHold(checkout, { record: true });
  if (hold) return { hold };
  await markCededStacks(checkout, seen);
  refuseOnlyInnerFleets(fleet);
  await refuseUnmatched(checkout, { record: true, seen });
  if (!options.allowDirty) await refuseDirty(checkout, options.stacks);
  await markChangedBack(checkout, seen.latest?.id);
  if (seen.latest?.id !== head.id) await dropOutdated(checkout);
  await noteBackendModules(checkout, seen);
  await noteRemoteCopies(checkout, seen, options);
  await advance(repo, head, ledger, { rewind: options.allowOlder === true });
  return { checkout: await underKeptSettings(checkout, { record: true, seen }) };
}

export function collapseHold(
  { repo, revision, ledger, fleet }: Checkout,
  { record = false } = {},
): Promise<Hold | undefined> {
  return collapseGate(repo, revision, ledger, { record, stacks: fleet.stacks.map(({ directory }) => directory) });
}

/** With an empty ledger, the parent commit is all that a revision can be compared with. False if the clone cannot get it. */
async function fetchParent({ repo, head }: Checkout): Promise<boolean> {
  const [parent] = head.parents;
  if (!repo.shallow || !parent || (await findCommit(repo, parent))) return true;
  await tryFetch(repo, [head.id], ["--deepen=1"]);
  return (await findCommit(repo, parent)) !== undefined;
}

async function noteRemoteCopies({ fleet, ledger }: Checkout, seen: FleetRecord, { say }: Admission): Promise<void> {
  const { remoteCopies } = fleet;
  if (canonicalJson(remoteCopies ?? {}) === canonicalJson(seen.remoteCopies ?? {})) return;
  for (const warning of leftBehindWarnings(seen.remoteCopies, remoteCopies)) say?.(warning);
  await ledger.updateFleet((now) => ({ ...now, remoteCopies }));
}

/** Calls off the destroy of a stack that is in git, and takes one that no longer follows its inputs out of any loop. */
async function dropOutdated({ fleet, ledger }: Checkout): Promise<void> {
  const records = await ledger.stacks();
  for (const { path, settings } of fleet.stacks) {
    const record = records.get(path);
    if (record && (record.destroyRequest || triedDestroy(record))) await ledger.updateStack(path, destroyCalledOff);
    if (settings.follow === false && record?.applied?.outside?.rewrites) await ledger.updateStack(path, outOfLoops);
  }
}

async function refuseDirty({ repo, tree, fleet, env }: Checkout, named: string[] | undefined): Promise<void> {
  const dirty = await dirtyInputs(repo, tree, fleet, env);
  const selected = fleet.stacks.filter(
    ({ path, settings }) => dirty.has(path) && (named?.includes(path) ?? settings.apply !== "manual"),
  );
  if (selected.length === 0) return;
  const files = new Set(selected.flatMap(({ path }) => dirty.get(path) ?? []));
  const paths = some(selected.map(({ path }) => path));
  throw new UserError(`uncommitted changes to the inputs of ${paths}: ${some([...files], 8)}`, {
    hint:
      "Commit them, or preview them with `holdfast plan`. To apply what is not in git, pass --allow-dirty. " +
      "If a hook writes one, which may hold a secret, add it to .gitignore instead.",
  });
}
