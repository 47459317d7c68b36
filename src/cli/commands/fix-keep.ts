import { some } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { Stack } from "../../fleet/stack.ts";
import { describeKept, type Keeping, keepLiveChanges, mayHaveLiveChanges } from "../../reconcile/fix/keep.ts";
import type { CheckResult } from "../../rules/check.ts";
import { selectionOf } from "../checkout.ts";
import type { Context } from "../command.ts";
import type { Fix } from "../output/rule-report.ts";
import { color, indent, printable } from "../output/style.ts";
import { withProof } from "../proof.ts";

const NOTHING_WRONG: CheckResult = { violations: [], skipped: [], errors: [] };

export function fixKeep(context: Context, names: string[], dryRun: boolean): Promise<Fix> {
  return withProof(context, dryRun, async (checkout, options) => {
    const stacks = await stacksFor(context, checkout, names);
    const keeping = await keepLiveChanges(checkout, stacks, options);
    const { changes, kept, unresolved, failed, alsoRead, message } = keeping;
    const fixed = kept.map((one) => ({
      ...{ rule: "keep", file: one.file, line: one.line, address: one.address },
      ...{ message: describeKept(one), fixable: true },
    }));
    return {
      tree: checkout.tree,
      plan: { changes, fixed, before: NOTHING_WRONG, after: NOTHING_WRONG },
      json: { kept, unresolved, failed, alsoRead, message },
      preface: [linesOf(keeping, dryRun).join("\n")],
      listsEdits: true,
      advice: adviceOn(keeping, dryRun),
      idle:
        stacks.length === 0
          ? "The ledger has no findings, and no hold on a live change. Run holdfast drift, or name the stacks."
          : `There is no live change to keep in ${some(stacks.map(({ path }) => path))}.`,
      needsPerson: unresolved.length + failed.length > 0,
      failed: failed.length > 0,
    };
  });
}

async function stacksFor(context: Context, checkout: Checkout, names: string[]): Promise<Stack[]> {
  const { fleet, ledger } = checkout;
  if (names.length === 0) {
    const records = await ledger.stacks();
    return fleet.stacks.filter(({ path }) => mayHaveLiveChanges(records.get(path) ?? { path }));
  }
  const { stacks: paths } = await selectionOf(context, checkout, names);
  return fleet.stacks.filter(({ path }) => paths.includes(path));
}

/** Each place is `file:line`, which editors and CI logs make a link of. */
function linesOf({ kept, unresolved, failed }: Keeping, dryRun: boolean): string[] {
  const entry = (label: string, stack: string, what: string, detail: string): string =>
    `${label}  ${printable(`${stack}: ${what}`)}\n${indent(printable(detail), 4)}`;
  return [
    ...kept.map((one) =>
      entry(color.green(dryRun ? "would keep" : "kept"), one.stack, describeKept(one), `${one.file}:${one.line}`),
    ),
    ...unresolved.map(({ stack, address, path, file, line, reason }) =>
      entry(color.yellow("not kept"), stack, path ? `${path} of ${address}` : address, `${file}:${line}: ${reason}`),
    ),
    ...failed.map(({ stack, reason }) => entry(color.red("failed"), stack, "it cannot be planned", reason)),
  ];
}

function adviceOn({ alsoRead, message }: Keeping, dryRun: boolean): string[] {
  const next = dryRun ? "A commit message" : "Review the change, commit it, and run holdfast sync. A commit message";
  return [
    alsoRead.length > 0
      ? `An edited file is also read by ${printable(some(alsoRead, 10))}, where no plan changes.`
      : "",
    message && `${next}:\n\n${indent(printable(message).trimEnd(), 2)}`,
  ];
}
