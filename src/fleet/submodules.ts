import { some } from "../base/words.ts";
import type { Fleet, Stack } from "./stack.ts";

/**
 * Gives an error to each stack that reads from a submodule which is not checked out. Git leaves an empty directory
 * there, which an engine takes for a module with no resources, and so it would destroy those that the module has.
 * Fingerprints need only the submodule's commit, so this is for a fleet that is to be run.
 */
export function requireSubmodules(fleet: Fleet): Fleet {
  return { ...fleet, stacks: fleet.stacks.map(withSubmoduleError) };
}

function withSubmoduleError(stack: Stack): Stack {
  if (stack.absentSubmodules === undefined) return stack;
  const error =
    `it reads from a submodule that is not checked out: ${some(stack.absentSubmodules)}. ` +
    "Run `git submodule update --init --recursive`.";
  return { ...stack, error: stack.error === undefined ? error : `${error}\n${stack.error}` };
}
