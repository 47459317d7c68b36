/** The queries of `.terragrunt-filters`, `.terragrunt-excludes` and `TG_FILTER`, which choose the units of `terragrunt run --all`. */
import { basename, isAbsolute, normalize, relative, resolve } from "node:path";
import { isWithin, nameIn, readText, type Tree } from "../../git/tree.ts";
import { globMatcher } from "../globs.ts";
import { allOf, anyOf, not, type Truth } from "./truth.ts";

export const FILTER_FILES = [".terragrunt-filters", ".terragrunt-excludes"];

/** The variables that hold queries, separated by commas, and how each item becomes one. */
const QUERY_VARIABLES: Record<string, (item: string) => string> = {
  TG_FILTER: (query) => query,
  TG_QUEUE_INCLUDE_DIR: (directory) => `{${directory}}`,
  TG_QUEUE_EXCLUDE_DIR: (directory) => `!{${directory}}`,
};
export const FILTER_VARIABLES = [...Object.keys(QUERY_VARIABLES), "TG_FILTERS_FILE"];

/** Paths are absolute. */
export interface FilteredUnit {
  directory: string;
  dependencies: string[];
  /** Its inputs, which include all that Terragrunt counts as read. */
  reads(): string[];
}

type Test = (unit: FilteredUnit) => Truth;

interface Query {
  at: string;
  test: Test;
  /** One with nothing but negations takes units away from what the others have chosen. */
  negative: boolean;
}

interface Setting {
  /** Where Terragrunt would be run: the directory of the files. */
  base: string;
  units: FilteredUnit[];
}

const GRAPH = /^(?:(\d*)(\.\.\.))?(\^)?(.*?)(?:(\.\.\.)(\d*))?$/s;

/** The units below `base` that its filter files and `env` leave out, each with a doubt if that is not certain. */
export function filteredOut(
  tree: Tree,
  base: string,
  units: FilteredUnit[],
  env: NodeJS.ProcessEnv,
): Map<string, string | undefined> {
  const written = [
    ...linesIn(tree, resolve(base, env.TG_FILTERS_FILE || ".terragrunt-filters")),
    ...linesIn(tree, resolve(base, ".terragrunt-excludes")).map(({ at, text }) => ({ at, text: `!${text}` })),
    ...Object.entries(QUERY_VARIABLES).flatMap(([at, toQuery]) =>
      (env[at] ?? "").split(",").flatMap((item) => (item.trim() ? { at, text: toQuery(item.trim()) } : [])),
    ),
  ];
  const queries = written.map(({ at, text }) => queryOf(at, text, { base, units }));
  const positive = queries.filter(({ negative }) => !negative);
  const negative = queries.filter(({ negative }) => negative);
  const leftOut = new Map<string, string | undefined>();
  for (const unit of units.filter(({ directory }) => isWithin(base, directory))) {
    const chosen = positive.length === 0 || anyOf(positive.map(({ test }) => test(unit)));
    const runs = allOf([chosen, ...negative.map(({ test }) => test(unit))]);
    const open = runs === undefined ? queries.find(({ test }) => test(unit) === undefined) : undefined;
    if (!runs) leftOut.set(unit.directory, open && `${open.at}: only Terragrunt can answer this query`);
  }
  return leftOut;
}

function linesIn(tree: Tree, file: string): { at: string; text: string }[] {
  return (readText(tree, file) ?? "")
    .split("\n")
    .map((line, index) => ({ at: `${nameIn(tree, file)}:${index + 1}`, text: line.trim() }))
    .filter(({ text }) => text !== "" && !text.startsWith("#"));
}

function queryOf(at: string, text: string, setting: Setting): Query {
  const terms = text.split("|").map((term) => term.trim());
  const tests = terms.map((term) => testOf(term, setting));
  return {
    at,
    test: (unit) => allOf(tests.map((test) => test(unit))),
    negative: terms.every((term) => term.startsWith("!")),
  };
}

function testOf(term: string, setting: Setting): Test {
  const plain = term.replace(/^[!\s]+/, "");
  const negations = term.slice(0, term.length - plain.length).split("!").length - 1;
  const test = graphTest(plain, setting);
  return negations % 2 === 1 ? (unit) => not(test(unit)) : test;
}

/** `...x` adds the dependents of x, `x...` its dependencies, each to a depth if one is given, and `^x` leaves x itself out. */
function graphTest(term: string, setting: Setting): Test {
  const [, upDepth, dependents, withoutTarget, target = "", dependencies, downDepth] = GRAPH.exec(term) ?? [];
  const matches = targetTest(target.trim(), setting.base);
  if (!dependents && !dependencies) return matches;
  const { units } = setting;
  const edges = units.flatMap((unit) => unit.dependencies.map((to): [string, string] => [unit.directory, to]));
  const reversed = edges.map(([from, to]): [string, string] => [to, from]);
  const around = (targets: FilteredUnit[]): Set<string> => {
    const start = targets.map(({ directory }) => directory);
    return new Set([
      ...(withoutTarget ? [] : start),
      ...(dependents ? reach(start, reversed, upDepth) : []),
      ...(dependencies ? reach(start, edges, downDepth) : []),
    ]);
  };
  const certain = around(units.filter((unit) => matches(unit) === true));
  const possible = around(units.filter((unit) => matches(unit) !== false));
  return ({ directory }) => certain.has(directory) || (possible.has(directory) ? undefined : false);
}

function reach(start: string[], edges: [string, string][], depth: string | undefined): Set<string> {
  const reached = new Set<string>();
  let front = new Set(start);
  for (let left = Number(depth || edges.length); left > 0 && front.size > 0; left--) {
    front = new Set(edges.flatMap(([from, to]) => (front.has(from) && !reached.has(to) ? [to] : [])));
    for (const directory of front) reached.add(directory);
  }
  return reached;
}

function targetTest(target: string, base: string): Test {
  const [, key, value = ""] = /^(\w+)\s*=\s*(.*)$/s.exec(target) ?? [];
  const braced = /^\{(.*)\}$/s.exec(target)?.[1]?.trim();
  if (key === "name") return ({ directory }) => matchesGlob(value, basename(directory));
  if (key === "type") return () => value === "unit";
  if (key === "external") return ({ directory }) => isWithin(base, directory) === (value === "false");
  if (key === "reading")
    return (unit) => (unit.reads().some((file) => matchesPath(value, base, file)) ? undefined : false);
  // A `source`, or a range of commits in brackets.
  if (key !== undefined || target === "" || target.startsWith("[")) return () => undefined;
  if (braced !== undefined || target.includes("/") || target === ".") {
    return ({ directory }) => matchesPath(braced ?? target, base, directory);
  }
  return ({ directory }) => matchesGlob(target, basename(directory));
}

function matchesPath(glob: string, base: string, path: string): boolean {
  const pattern = normalize(glob).replace(/(?<=.)\/$/, "");
  return matchesGlob(pattern, isAbsolute(pattern) ? path : relative(base, path) || ".");
}

/** In Terragrunt's globs, `**` is any text, also inside a name, and `a/**` does not match `a`. */
function matchesGlob(glob: string, text: string): boolean {
  if (glob === text || glob === "") return glob === text;
  const pattern = glob.replace(/(?<!\/)\*\*|\*\*(?!\/)/g, "{*,*/**/*}");
  return globMatcher(pattern)(text);
}
