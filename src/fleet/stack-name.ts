import { relative, resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import { didYouMean } from "../base/suggest.ts";
import { count, some } from "../base/words.ts";
import { matchesStack } from "./globs.ts";

/** The id of the stack that a person means: by its id, or by its path from `cwd`. */
export function resolveStack(root: string, cwd: string, name: string, known: string[]): string {
  const [fromHere, fromRoot] = [cwd, root].map((from) => relative(root, resolve(from, name)) || ".") as [
    string,
    string,
  ];
  const path = [fromHere, fromRoot].find((spelling) => known.includes(spelling));
  if (path !== undefined) return path;
  throw new UserError(`there is no stack ${name}`, { hint: adviceOn([fromHere, fromRoot], [...new Set(known)]) });
}

/** Naming a stack applies it even if it is manual, so a folder or a glob is not taken for the stacks in it. */
function adviceOn([fromHere, fromRoot]: [string, string], known: string[]): string {
  const globs = [fromHere, fromRoot].flatMap((spelling) => [spelling, `${spelling}/**`]);
  const covered = known.filter((path) => matchesStack(globs, path));
  if (covered.length > 0)
    return `Name each stack by its path. This covers ${count(covered.length, "stack")}: ${some(covered)}`;
  const namesakes = known.filter((path) => path.endsWith(`/${fromRoot}`));
  if (namesakes.length > 1) return `did you mean one of ${some(namesakes)}?`;
  return didYouMean(fromRoot, known) ?? "`holdfast list` shows them all";
}
