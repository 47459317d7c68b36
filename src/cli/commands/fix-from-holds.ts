import { count, some } from "../../base/words.ts";
import { type Checkout, openCheckout } from "../../checkout/in-place.ts";
import { loadFleet } from "../../fleet/load.ts";
import { workTree } from "../../git/work-tree.ts";
import { readEvidence } from "../../reconcile/fix/from-holds.ts";
import { type OwnEdits, writeOwnEdits } from "../../rules/from-holds/own-edits.ts";
import { type Evidence, type HoldsPlan, planFromHolds } from "../../rules/from-holds/plan.ts";
import type { Context } from "../command.ts";
import { type Fix, UNRECORDED_HOLDS } from "../output/rule-report.ts";
import { color, printable } from "../output/style.ts";

export async function fixFromHolds({ cwd, env }: Context): Promise<Fix> {
  const checkout = await openCheckout(cwd, env);
  const { outdated, unused, ...evidence } = await readEvidence(checkout).finally(() => checkout.ledger.close());
  const plan = planFromHolds(checkout.tree, checkout.fleet, evidence);
  const nothing = unused
    ? "This checkout's ledger has no runs. A daemon's holds show here only if the settings name a Kubernetes ledger."
    : "No hold in the ledger calls for a block that is missing.";
  return {
    tree: checkout.tree,
    plan,
    json: { unresolved: plan.unresolved, outdated },
    advice: adviceOn(plan, outdated),
    idle: `${nothing}\n${UNRECORDED_HOLDS}`,
    needsPerson: plan.unresolved.length > 0,
    afterWrite: () => rememberEdits(checkout, evidence.attempts),
  };
}

async function rememberEdits({ repo, home, env }: Checkout, attempts: Evidence["attempts"]): Promise<void> {
  const edits: OwnEdits = {};
  for (const { path, fingerprint } of loadFleet(await workTree(repo), { env }).stacks) {
    const attempt = attempts.get(path);
    if (attempt) edits[path] = { attempted: attempt.fingerprint, edited: fingerprint };
  }
  await writeOwnEdits(home, edits);
}

function adviceOn({ changes, fixed, unresolved }: HoldsPlan, outdated: string[]): string[] {
  const created = changes.filter(({ before }) => before === undefined).length;
  const takenOut = fixed.filter(({ rule }) => rule === "outdated");
  const refusals = unresolved.map(
    ({ stack, address, reason }) => `${color.yellow("no block")}  ${printable(`${stack}: ${address}: ${reason}`)}`,
  );
  return [
    takenOut.map(({ file, line, address, message }) => printable(`${file}:${line}: ${address}: ${message}`)).join("\n"),
    refusals.join("\n"),
    unresolved.length > 0
      ? "A hold that needs one of these gets none of its blocks. Make the change in smaller steps, or write them by hand."
      : "",
    outdated.length > 0
      ? `Passed over ${printable(some(outdated))}: the files have changed since the last attempt. holdfast sync judges them again.`
      : "",
    changes.length > 0
      ? `${created > 0 ? `There ${created === 1 ? "is" : "are"} ${count(created, "new file")} to git add. ` : ""}Review the change, commit it, and run holdfast sync.`
      : "",
  ];
}
