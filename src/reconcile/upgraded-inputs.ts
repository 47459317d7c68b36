/** This release counts inputs that 0.1 did not. That gives a unit a new fingerprint, and is no reason to run its hooks. */
import type { Checkout } from "../checkout/in-place.ts";
import { refingerprint } from "../fleet/load.ts";
import { SETTINGS_FILE } from "../fleet/settings/load.ts";
import type { Stack } from "../fleet/stack.ts";
import { findCommit } from "../git/repository.ts";
import { revisionTree } from "../git/revision-tree.ts";
import type { Tree } from "../git/tree.ts";
import type { Applied } from "../ledger/records.ts";
import { changedInputs } from "../run/changes.ts";

const trees = new WeakMap<Checkout, Map<string, Promise<Tree | undefined>>>();

/** Whether release 0.1 applied a unit, and it has not changed since although its fingerprint has. */
export async function isOnlyUpgraded(checkout: Checkout, stack: Stack, applied: Applied | undefined): Promise<boolean> {
  // Each apply of this release records a basis for health.
  if (stack.kind !== "terragrunt" || !applied || applied.health || applied.fingerprint === stack.fingerprint)
    return false;
  // Git shows no change of a variable or an ignored file, and both revisions are read under today's settings.
  const hasChanged = changedInputs(stack, applied).some((name) => {
    const kind = stack.inputs.find((input) => input.name === name)?.kind;
    return name === SETTINGS_FILE || (kind !== "glob" && applied.inputs?.[name] !== undefined);
  });
  if (hasChanged) return false;
  const { head, fleet, env } = checkout;
  if (applied.revision.id === head.id) return true;
  const [then, now] = await Promise.all([treeAt(checkout, applied.revision.id), treeAt(checkout, head.id)]);
  return !!then && !!now && refingerprint(then, fleet, stack, env) === refingerprint(now, fleet, stack, env);
}

function treeAt(checkout: Checkout, id: string): Promise<Tree | undefined> {
  const { repo } = checkout;
  const known = trees.get(checkout) ?? new Map<string, Promise<Tree | undefined>>();
  const tree = known.get(id) ?? findCommit(repo, id).then((commit) => commit && revisionTree(repo, id));
  trees.set(checkout, known.set(id, tree));
  return tree;
}
