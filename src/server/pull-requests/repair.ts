/** The repair of a collapse, as a pull request. */
import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { pastSettings } from "../../fleet/settings/load.ts";
import { findCommit } from "../../git/repository.ts";
import { revisionTree } from "../../git/revision-tree.ts";
import { damageSince } from "../../guard/damage.ts";
import { repairOf } from "../../guard/restore.ts";
import { branchFor, introduction, type Offer, section } from "./offer.ts";

/** `tip` is not the revision in force where the collapse has taken the settings of a fleet with a `--path`. */
export async function offerRepair(base: Checkout, tip: string, by: string): Promise<Offer> {
  const { repo, ledger } = base;
  const { accepted } = await ledger.fleet();
  if (!accepted) throw new UserError("no revision has been accepted, so there is none to go back to");
  const { lost, message } = await repairOf(repo, await damageSince(repo, accepted.id, tip), tip);
  return {
    kind: "repair",
    subjects: [accepted.id],
    branch: branchFor("restore", base, accepted.id),
    parent: tip,
    changes: [],
    restored: lost,
    message,
    body: [
      introduction(by, ["restore", "--good", accepted.id]),
      ...section(
        "It puts back the files that were lost, and keeps everything that was added or changed. Merging it ends the hold.",
        lost.map(([path]) => Buffer.from(path, "latin1").toString()),
      ),
    ],
  };
}

/** A collapse may have taken the settings that say where the forge is, so the accepted revision's count meanwhile. */
export async function withAcceptedForge(checkout: Checkout): Promise<Checkout> {
  const { repo, ledger, fleet } = checkout;
  const { accepted } = await ledger.fleet();
  if (!accepted || !(await findCommit(repo, accepted.id))) return checkout;
  const { forge, serve, notify } = pastSettings(await revisionTree(repo, accepted.id));
  const settings = { ...fleet.settings, forge, serve, notify };
  return digest(settings) === digest(fleet.settings) ? checkout : { ...checkout, fleet: { ...fleet, settings } };
}
