import { count, shortRevision, some } from "../../base/words.ts";
import { type Change, compareFleets, loadBase } from "../../fleet/affected.ts";
import { WHAT_IS_A_STACK } from "../../fleet/discover.ts";
import { loadFleet } from "../../fleet/load.ts";
import { openFleetRepository } from "../../fleet/repository.ts";
import { leftBehindWarnings } from "../../fleet/terragrunt/stacks/committed.ts";
import { resolveCommit } from "../../git/repository.ts";
import { revisionTree } from "../../git/revision-tree.ts";
import { collapseOfTrees } from "../../guard/collapse-git.ts";
import type { Handler } from "../command.ts";
import { printStackErrors, printWarnings } from "../output/notices.ts";
import { color, printable, table } from "../output/style.ts";

const PAINT = { added: color.green, changed: color.yellow, removed: color.red };

export const affectedCommand: Handler<{ base: string; head: string }> = async ({ cwd, env }, _args, options) => {
  const repo = await openFleetRepository(cwd, env);
  const [base, head] = await Promise.all([resolveCommit(repo, options.base), resolveCommit(repo, options.head)]);
  const [baseTree, headTree] = await Promise.all([revisionTree(repo, base.id), revisionTree(repo, head.id)]);
  const after = loadFleet(headTree, { env });
  const before = loadBase(baseTree, env);
  const stacks = compareFleets(before, after);
  const collapse = collapseOfTrees(baseTree, headTree);
  printWarnings([...(after.warnings ?? []), ...leftBehindWarnings(before.remoteCopies, after.remoteCopies)]);
  if (before.stacks.length + after.stacks.length === 0) printWarnings([`no stacks. ${WHAT_IS_A_STACK}`]);
  // Also those that did not change: an error may hide the very input that did.
  printStackErrors(after.stacks);
  const total = `${count(stacks.length, "stack")} affected from ${shortRevision(base.id)} to ${shortRevision(head.id)}`;
  const alarm = collapse ? [`${color.red("collapse")}  ${printable(collapse.reason)}`] : [];
  return {
    json: { stacks, collapse: collapse ?? null },
    text: [...table(stacks.map(row)), ...(stacks.length > 0 ? [""] : []), total, ...alarm].join("\n"),
  };
};

function row({ path, change, because }: Change): string[] {
  return [PAINT[change](change), printable(path), change === "changed" ? color.dim(printable(some(because))) : ""];
}
