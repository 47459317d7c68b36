import { isAbsolute, posix, relative, resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import { didYouMean } from "../base/suggest.ts";
import { count, shellCommand, some } from "../base/words.ts";
import { escapeGlob, isGlob, matchesStack } from "./globs.ts";
import { stackId } from "./stack-id.ts";

const SEE_LIST = "`holdfast list` shows them all";

/** Where names are read from. Both are absolute. */
export interface Standpoint {
  root: string;
  cwd: string;
}

/** For the API, whose names are all from the fleet's root. */
export const AT_ROOT: Standpoint = { root: "/fleet", cwd: "/fleet" };

export interface Selection {
  /** Each id once. */
  stacks: string[];
  /** Those of them that only a glob has chosen. They get nothing that a stack has to be named for. */
  globbed: string[];
}

/** Narrows what a glob may match, and what is suggested for a name that is not known. `noun` says to what, as `removed stack`. */
export interface GlobLimit {
  among: string[];
  noun: string;
  /** For a name that is like none of them. */
  advice?: string;
}

/** The stacks that names and globs stand for. Each has to find at least one. */
export function selectStacks(from: Standpoint, names: string[], known: string[], limit?: GlobLimit): Selection {
  const [stacks, named] = [new Set<string>(), new Set<string>()];
  for (const name of names) {
    const path = findStack(from, name, known);
    if (path !== undefined) named.add(path);
    for (const found of path === undefined ? expand(from, name, known, limit) : [path]) stacks.add(found);
  }
  return { stacks: [...stacks], globbed: [...stacks].filter((path) => !named.has(path)) };
}

/** For a command that takes one stack. */
export function selectStack(from: Standpoint, name: string, known: string[]): string {
  const { stacks } = selectStacks(from, [name], known);
  if (stacks.length === 1) return stacks[0] as string;
  throw new UserError(`${name} matches ${count(stacks.length, "stack")}: ${some(stacks)}`, { hint: "Name one." });
}

function spellings({ root, cwd }: Standpoint, written: string): string[] {
  return [cwd, root].map((from) => relative(root, resolve(from, written)) || ".");
}

/** By its id, or by its path from `cwd`, where `@NAME` is a deployment. */
function findStack(from: Standpoint, name: string, known: string[]): string | undefined {
  const [fromHere, fromRoot] = spellings(from, name);
  const [, directory = "", deployment] = /^(.*)@([^/@]+)$/s.exec(name) ?? [];
  const asDeployment =
    deployment === undefined ? [] : spellings(from, directory).map((one) => stackId({ directory: one, deployment }));
  return [fromHere, asDeployment[0], fromRoot, asDeployment[1]].find((id) => id !== undefined && known.includes(id));
}

function expand(from: Standpoint, name: string, known: string[], limit: GlobLimit | undefined): string[] {
  const all = [...new Set(known)];
  if (!isGlob(name)) {
    const hint = adviceOn(spellings(from, name), limit?.among ?? all) ?? limit?.advice ?? SEE_LIST;
    throw new UserError(`there is no ${limit?.noun ?? "stack"} ${name}`, { hint });
  }
  const matching = (glob: string): string[] => all.filter((path) => matchesStack([glob], path));
  const found =
    readingsOf(from, name)
      .map(matching)
      .find((paths) => paths.length > 0) ?? [];
  const allowed = new Set(limit?.among ?? found);
  const matched = found.filter((path) => allowed.has(path));
  if (matched.length > 0) return matched;
  const hint = found.length > 0 ? `It fits only ${some(found)}.` : SEE_LIST;
  throw new UserError(`no ${limit?.noun ?? "stack"} matches ${name}`, { hint });
}

/** From `cwd`, and then from the root. A glob that begins with a wildcard never reaches outside `cwd`. */
function readingsOf({ root, cwd }: Standpoint, glob: string): string[] {
  if (isAbsolute(glob)) return [relative(root, glob)];
  const here = escapeGlob(relative(root, cwd));
  if (here === "") return [glob];
  if (glob.startsWith("@")) return [here + glob];
  const fromHere = posix.join(here, glob.replace(/^\*@/, "**@"));
  return /^[*?[.]/.test(glob) ? [fromHere] : [fromHere, glob];
}

/** Naming a stack applies it even if it is manual, so a folder is not taken for the stacks in it. */
function adviceOn([fromHere = "", fromRoot = ""]: string[], known: string[]): string | undefined {
  for (const folder of [fromHere, fromRoot]) {
    const glob = posix.join(folder, "**");
    const covered = known.filter((path) => matchesStack([glob], path));
    if (covered.length > 0)
      return `Name each stack, or give a glob. ${shellCommand(glob)} matches ${count(covered.length, "stack")}: ${some(covered)}`;
  }
  const namesakes = known.filter((path) => path.endsWith(`/${fromRoot}`));
  if (namesakes.length > 1) return `did you mean one of ${some(namesakes)}?`;
  return didYouMean(fromRoot, known);
}
