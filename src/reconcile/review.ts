/** What a pull request would do: the plans of the stacks that it affects, and the rules that it breaks. */

import type { Checkout } from "../checkout/in-place.ts";
import { type Change, compareFleets, loadBase } from "../fleet/affected.ts";
import { loadFleet } from "../fleet/load.ts";
import { loadSettings, SETTINGS_FILE } from "../fleet/settings/load.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import { revisionTree } from "../git/revision-tree.ts";
import { tryGit } from "../git/run.ts";
import { readText, type Tree } from "../git/tree.ts";
import { collapseOfTrees } from "../guard/collapse-git.ts";
import type { Hold } from "../ledger/records.ts";
import { checkTree, type Violation, violationKey } from "../rules/check.ts";
import { assessRemoved } from "./assess.ts";
import { type DrainOptions, drain } from "./drain.ts";
import { underKeptSettings } from "./kept-settings.ts";
import { outlookOf } from "./rollout/outlook.ts";
import type { FleetStatus, StackStatus } from "./status.ts";
import { refuseUnmatched } from "./unmatched-entries.ts";

const ONLY_SETTINGS = "only its settings change, and they apply after the merge";
const ONLY_HOOKS = "only files that plans take from the base branch change, and it runs with them after the merge";

export interface Review extends FleetStatus {
  violations: Violation[];
  settingsChanged: boolean;
}

/** All that is known of a pull request before any of its code has run. `stacks` has those that need no plan. */
export interface Survey extends Review {
  toPlan: string[];
}

interface SurveyOptions {
  only?: string[] | undefined;
  /** Files that the pull request changes, and of which the checkout has the base's version. */
  fromBase?: string[];
}

export async function review(checkout: Checkout, base: string, options: DrainOptions): Promise<Review> {
  const { toPlan, ...surveyed } = await survey(checkout, base, { only: options.stacks });
  if (surveyed.hold) return surveyed;
  const planned = await previewStacks(checkout, { ...options, stacks: toPlan });
  return { ...surveyed, stacks: [...planned, ...surveyed.stacks] };
}

export async function previewStacks(checkout: Checkout, options: DrainOptions): Promise<StackStatus[]> {
  return (await drain(await underKeptSettings(checkout), { do: "preview" }, options)).stacks;
}

/**
 * `checkout` is the pull request, with its fleet loaded under the settings of `base`, the tip of the base branch.
 * It throws if the pull request's own settings are not valid, since merging them would stop the fleet.
 */
export async function survey(checkout: Checkout, base: string, options: SurveyOptions): Promise<Survey> {
  const { only, fromBase = [] } = options;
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
    const hold: Hold = { objections: [{ guard: "collapse", reason: `it ${collapse.reason}` }] };
    return { ...facts, stacks: [], toPlan: [], hold };
  }

  const merged = facts.settingsChanged || fleet.unmatched ? loadFleet(tree, { env }) : fleet;
  await refuseUnmatched({ fleet: merged, ledger: checkout.ledger });

  const asked = ({ path }: Change): boolean => only?.includes(path) ?? true;
  const earlier = loadFleet(before, { env, settings });
  const changes = compareFleets(earlier, fleet).filter(asked);
  const present = changes.flatMap(({ path, change }) => (change === "removed" ? [] : [path]));
  const bySettings = facts.settingsChanged ? compareFleets(loadBase(before, env), merged) : [];
  const byHooks = fromBase.length > 0 ? compareFleets(earlier, loadFleet(after, { env, settings })) : [];
  const others = new Map(
    [
      ...changes.map((change) => unplanned(change, ONLY_SETTINGS)),
      ...byHooks.filter(asked).map((change) => unplanned(change, ONLY_HOOKS)),
      ...bySettings.filter(asked).map((change) => unplanned(change, ONLY_SETTINGS)),
    ].map((status) => [status.path, status]),
  );
  for (const path of present) others.delete(path);
  const rollout = outlookOf(
    merged.settings.rollout.waves,
    changes.filter(({ change }) => change !== "removed"),
  );
  return { ...facts, stacks: [...others.values()], toPlan: present, rollout };
}

function unplanned({ path, directory, change }: Change, reason: string): StackStatus {
  if (change === "removed") return assessRemoved({ path });
  return { path, directory, state: "pending", ran: false, reasons: [reason] };
}

/** Those that were there before are not this pull request's to fix. */
function newViolations(before: Tree, after: Tree, { rules }: Settings): Violation[] {
  const found = checkTree(after, rules).violations;
  const known = new Set(found.length > 0 ? checkTree(before, rules).violations.map(violationKey) : []);
  return found.filter((violation) => !known.has(violationKey(violation)));
}
