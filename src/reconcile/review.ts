/** What a pull request would do: the plans of the stacks that it affects, and the rules that it breaks. */
import { compareFleets } from "../fleet/affected.ts";
import { loadFleet } from "../fleet/load.ts";
import { loadSettings, SETTINGS_FILE } from "../fleet/settings/load.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import { revisionTree } from "../git/revision-tree.ts";
import { tryGit } from "../git/run.ts";
import { readText, type Tree } from "../git/tree.ts";
import { collapseOfTrees } from "../guard/collapse-git.ts";
import { checkTree, type Violation } from "../rules/check.ts";
import { assessRemoved } from "./assess.ts";
import type { Checkout } from "./checkout.ts";
import { type PassOptions, pass } from "./pass.ts";
import type { FleetStatus } from "./status.ts";

export interface Review extends FleetStatus {
  violations: Violation[];
  settingsChanged: boolean;
}

/**
 * `checkout` is the pull request, with its fleet loaded under the settings of `base`, the tip of the base branch.
 * It throws if the pull request's own settings are not valid, since merging them would stop the fleet.
 */
export async function review(checkout: Checkout, base: string, options: PassOptions = {}): Promise<Review> {
  const { repo, tree, fleet, head, env } = checkout;
  const { settings } = fleet;
  loadSettings(tree);
  // With no common history, comparing with the tip selects too much rather than too little.
  const since = (await tryGit(repo, ["merge-base", base, head.id])).stdout.toString().trim() || base;
  const [before, after] = await Promise.all([revisionTree(repo, since), revisionTree(repo, head.id)]);
  const facts = {
    revision: head.id,
    violations: newViolations(before, tree, settings),
    settingsChanged: readText(before, SETTINGS_FILE) !== readText(after, SETTINGS_FILE),
  };
  const collapse = collapseOfTrees(before, after);
  if (collapse) {
    return { ...facts, stacks: [], hold: { objections: [{ guard: "collapse", reason: `it ${collapse.reason}` }] } };
  }

  const changes = compareFleets(loadFleet(before, { env, settings }), fleet).filter(
    ({ path }) => options.stacks?.includes(path) ?? true,
  );
  const present = changes.flatMap(({ path, change }) => (change === "removed" ? [] : [path]));
  const removed = changes.flatMap(({ path, change }) => (change === "removed" ? [assessRemoved({ path })] : []));
  const { stacks } = await pass(checkout, "preview", { ...options, stacks: present });
  return { ...facts, stacks: [...stacks, ...removed] };
}

/** Those that were there before are not this pull request's to fix. */
function newViolations(before: Tree, after: Tree, { rules }: Settings): Violation[] {
  const key = ({ rule, file, address }: Violation): string => JSON.stringify([rule, file, address]);
  const found = checkTree(after, rules).violations;
  const known = new Set(found.length > 0 ? checkTree(before, rules).violations.map(key) : []);
  return found.filter((violation) => !known.has(key(violation)));
}
