/** What `fix --from-holds` would write at the revision in force, as a patch or as a pull request. */
import { UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { readEvidence } from "../../reconcile/fix/from-holds.ts";
import { type HoldsPlan, planFromHolds } from "../../rules/from-holds/plan.ts";
import { patchOf } from "../../rules/patch.ts";
import type { Reads } from "../api-types.ts";
import { selectionIn } from "../daemon/sync-requests.ts";
import { branchFor, introduction, type Offer, section } from "./offer.ts";

export async function holdsPatch(base: Checkout, stack: string): Promise<Reads["/api/holds/fix"]["answer"]> {
  const { plan } = await planFor(base, [stack]);
  return { patch: plan.changes.map((change) => patchOf(base.tree, change)).join(""), unresolved: unresolvedIn(plan) };
}

/** For the holds of these stacks, or of all. */
export async function offerHoldFixes(base: Checkout, names: string[] | undefined, by: string): Promise<Offer> {
  const { plan, paths } = await planFor(base, names);
  const left = unresolvedIn(plan);
  if (plan.changes.length === 0) throw new UserError("no hold has a fix to propose", { hint: left[0] });
  const done = plan.fixed.map(({ file, address, message }) => `${file}: ${address}: ${message}`);
  return {
    kind: "holds",
    subjects: paths,
    branch: branchFor("holds", base, paths),
    changes: plan.changes,
    message: `Settle what holds ${some(paths)}\n\n${done.join("\n")}\n`,
    body: [...section(introduction(by, ["fix", "--from-holds"]), done), ...section("These need a person:", left)],
  };
}

/** Deployments share their code, so the holds of all those in a directory go together. */
async function planFor(base: Checkout, names: string[] | undefined): Promise<{ plan: HoldsPlan; paths: string[] }> {
  const { fleet, tree } = base;
  const named = names && selectionIn(fleet, names).stacks;
  const directories = new Set(fleet.stacks.flatMap((one) => (!named || named.includes(one.path) ? one.directory : [])));
  const evidence = await readEvidence(
    base,
    fleet.stacks.filter(({ directory }) => directories.has(directory)),
  );
  return { plan: planFromHolds(tree, fleet, evidence), paths: [...evidence.attempts.keys()] };
}

function unresolvedIn({ unresolved }: HoldsPlan): string[] {
  return unresolved.map(({ stack, address, reason }) => `${stack}: ${address}: ${reason}`);
}
