/** Tells stacks that were moved or renamed from stacks that were deleted while others were added. */
import { posix } from "node:path";
import { unlessUnreadable } from "../fleet/inputs/unreadable.ts";
import { follow, type Tree } from "../git/tree.ts";
import type { Block, HclFile } from "../hcl/ast.ts";
import { parse } from "../hcl/parse.ts";
import { attributeOf, blocksOf, stringOf } from "../hcl/walk.ts";
import { type DirectoryChanges, isConfiguration } from "./collapse.ts";

/** The blocks that say where state is kept, which a rename is expected to change. */
const STATE_BLOCKS = ["backend", "cloud", "remote_state"];

/**
 * The gone stacks that were not moved. A stack counts as moved to a new directory that has its name, calls it as a
 * module, or has at least half of its lines. Each new directory accounts for at most one stack. Without the tree
 * `before`, lines cannot be compared.
 */
export function notMoved(before: Tree | undefined, after: Tree, { stacks, gone, arrived }: DirectoryChanges): string[] {
  const free = new Set(arrived);
  const take = (heir: string | undefined): boolean => heir !== undefined && free.delete(heir);
  const takeOneOf = (heirs: Iterable<string> = []): boolean => [...heirs].some(take);

  // A stack's name is the shortest end of its path that no other stack had: `mail`, or else `prod/mail`.
  const oldNames = holdersOf(stacks, endsOf);
  const newNames = holdersOf(arrived, endsOf);
  const renamed = gone.filter((stack) => {
    const name = endsOf(stack).find((end) => oldNames.get(end)?.size === 1);
    return name === undefined || !takeOneOf(newNames.get(name));
  });
  if (renamed.length === 0) return [];
  const callers = holdersOf(free, (directory) => modulesOf(after, directory));
  const unnamed = renamed.filter(
    (stack) => !(configurationIn(after, stack).length > 0 && takeOneOf(callers.get(stack))),
  );
  if (free.size === 0 || !before) return unnamed;

  const oldLines = new Map(unnamed.map((stack) => [stack, linesIn(before, stack)]));
  const oldHolders = holdersOf(unnamed, (stack) => oldLines.get(stack) ?? []);
  const newHolders = holdersOf(free, (directory) => linesIn(after, directory));
  return unnamed.filter((stack) => {
    const lines = oldLines.get(stack) ?? [];
    // What most stacks have in common would make any two look alike, so it counts only if there is nothing else.
    const own = lines.filter((line) => (oldHolders.get(line)?.size ?? 0) <= unnamed.length / 2);
    const holders = (own.length > 0 ? own : lines).map((line) => newHolders.get(line) ?? new Set<string>());
    return !take(inHalfOf(holders, free));
  });
}

/** A free directory that is in at least half of the sets. It must then be in one of the smaller half, so only those are searched. */
function inHalfOf(sets: Set<string>[], free: ReadonlySet<string>): string | undefined {
  const smaller = sets.toSorted((a, b) => a.size - b.size).slice(0, Math.floor(sets.length / 2) + 1);
  const tried = new Set<string>();
  for (const set of smaller) {
    for (const directory of set) {
      if (!free.has(directory) || tried.has(directory)) continue;
      if (sets.filter((other) => other.has(directory)).length >= sets.length / 2) return directory;
      tried.add(directory);
    }
  }
  return undefined;
}

function holdersOf(directories: Iterable<string>, itemsOf: (directory: string) => string[]): Map<string, Set<string>> {
  const holders = new Map<string, Set<string>>();
  for (const directory of directories) {
    for (const item of itemsOf(directory)) holders.set(item, (holders.get(item) ?? new Set<string>()).add(directory));
  }
  return holders;
}

/** Shortest first: `c`, `b/c` and `a/b/c`. */
function endsOf(directory: string): string[] {
  const names = directory.split("/");
  return names.map((_, index) => names.slice(-index - 1).join("/"));
}

/** The directories that its `module` blocks, or a unit's `terraform` block, name by a relative path. */
function modulesOf(tree: Tree, directory: string): string[] {
  return configurationIn(tree, directory)
    .flatMap(({ body }) => [...blocksOf(body, "module"), ...blocksOf(body, "terraform")])
    .flatMap(({ body }) => stringOf(attributeOf(body, "source")?.value) ?? [])
    .map((source) => posix.join(directory, source).replace(/\/$/, ""));
}

/** The distinct lines of a directory's configuration, without the spacing and the `../` that a move may change. */
function linesIn(tree: Tree, directory: string): string[] {
  const texts = configurationIn(tree, directory).map(withoutState);
  const lines = texts.flatMap((text) => text.split("\n")).map((line) => line.replace(/\s|\.\.\//g, ""));
  return [...new Set(lines)].filter((line) => /\w/.test(line));
}

function configurationIn(tree: Tree, directory: string): HclFile[] {
  const read = (file: string): HclFile[] => {
    const { path, entry } = follow(tree, file);
    return entry?.type === "file" ? [parse(tree.read(path).toString("utf8"), file)] : [];
  };
  const names = tree.children(directory).filter(isConfiguration);
  return names.flatMap((name) =>
    unlessUnreadable(
      () => read(posix.join(directory, name)),
      () => [],
    ),
  );
}

function withoutState({ text, body }: HclFile): string {
  const blocks = body.blocks.flatMap((block): Block[] => (block.type === "terraform" ? block.body.blocks : [block]));
  return blocks
    .filter(({ type }) => STATE_BLOCKS.includes(type))
    .reduceRight((rest, { start, end }) => rest.slice(0, start) + rest.slice(end), text);
}
