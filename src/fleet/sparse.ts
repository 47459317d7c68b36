import { some } from "../base/words.ts";
import { nameIn, type Tree } from "../git/tree.ts";
import type { Fleet } from "./stack.ts";

/** Gives an error to each stack with an input that a sparse checkout leaves out: its engine would plan without it. */
export function requireWholeStacks(fleet: Fleet, tree: Tree): Fleet {
  if (!tree.sparse?.length) return fleet;
  const leftOut = new Set(tree.sparse.map((path) => nameIn(tree, path)));
  const stacks = fleet.stacks.map((stack) => {
    const read = stack.inputs.flatMap(({ name, hash }) => [name, ...Object.keys(fleet.scopes?.[hash] ?? {})]);
    const missing = read.filter((name) => leftOut.has(name));
    const error = `this sparse checkout leaves out ${some(missing)}. Use \`git sparse-checkout add\`, or \`disable\`.`;
    return missing.length > 0 ? { ...stack, error: stack.error ?? error } : stack;
  });
  return { ...fleet, stacks };
}
