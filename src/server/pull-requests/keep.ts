import { UserError } from "../../base/errors.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { groupIdOf } from "../../drift/report.ts";
import { type Finding, liesWithin } from "../../ledger/drift-records.ts";
import { knownFindings } from "../../reconcile/assess.ts";
import { keepLiveChanges, mayHaveLiveChanges } from "../../reconcile/fix/keep.ts";
import type { ProofOptions } from "../../reconcile/fix/prover.ts";
import type { StackChange } from "../../rules/keep/candidates.ts";
import type { Actions } from "../api-types.ts";
import { branchFor, introduction, type Offer, section } from "./offer.ts";

/**
 * What `fix --keep` would write in `copy`, for these stacks or for all that the ledger has findings in. With a `group`
 * of drift, only its findings are kept.
 */
export async function offerToKeep(
  copy: Checkout,
  { stacks: named, group, by }: Actions["/api/keep/pull-request"]["body"] & { by: string },
  options: ProofOptions,
): Promise<Offer> {
  const records = await copy.ledger.stacks();
  const stacks = copy.fleet.stacks.filter(({ path }) =>
    named ? named.includes(path) : mayHaveLiveChanges(records.get(path) ?? { path }),
  );
  const only = ({ stack, change }: StackChange): boolean => {
    if (group === undefined) return true;
    const record = records.get(stack);
    return knownFindings(record, record?.lastAttempt?.hold).some(
      (finding) => groupIdOf(finding) === group && covers(finding, change),
    );
  };
  const { changes, kept, unresolved, failed, alsoRead, message } = await keepLiveChanges(copy, stacks, {
    ...options,
    only,
  });
  const left = [
    ...unresolved.map(({ file, line, address, path, reason }) => `${file}:${line}: ${address} ${path}: ${reason}`),
    ...failed.map(({ stack, reason }) => `${stack} cannot be planned: ${reason}`),
  ];
  if (changes.length === 0) {
    throw new UserError(left.length > 0 ? "no live change can be kept" : "there is no live change to keep", {
      hint: left[0],
    });
  }
  const paths = [...new Set(kept.map(({ stack }) => stack))];
  return {
    kind: "keep",
    subjects: paths,
    group,
    branch: branchFor("keep", copy, paths, ...(group ? [group] : [])),
    changes,
    message,
    body: [
      ...section(
        introduction(by, ["fix", "--keep", ...paths], group ? ", for one cause of drift" : ""),
        message.split("\n").slice(2, -1),
      ),
      ...section("These need a person:", left),
      ...section("These stacks read an edited file too, and their plans do not change:", alsoRead),
    ],
  };
}

function covers(finding: Finding, change: StackChange["change"]): boolean {
  return finding.address === change.address && liesWithin(change.path, finding.path);
}
