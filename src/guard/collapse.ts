import { posix } from "node:path";
import { digest, sha256 } from "../base/digest.ts";
import { count, some } from "../base/words.ts";
import type { Settings } from "../fleet/settings/schema.ts";

/** With more files than this, a census samples them. Only the share of files that were swapped for others is then an estimate. */
const SAMPLE = 2000;

type Limits = Settings["guard"]["collapse"];

export interface ListedFile {
  path: string;
  /** Any hash of its content, as long as both sides use the same. */
  hash: string;
  /** It has no bytes, or is a symlink that leads nowhere. All such files have one hash. */
  empty?: boolean;
}

/**
 * A summary of a good revision: enough to check a later one without having the good one's files. The ledger stores it.
 */
export interface Census {
  limits: Limits;
  files: number;
  /** For each sampled file, short hashes of its path, its name and its content, joined by spaces. */
  sample: string[];
  stacks: string[];
  /** How many configuration files each of `stacks` has. An older ledger's census lacks it. */
  sizes?: number[];
  /** The other directories that hold configuration, such as modules. */
  modules: string[];
}

export interface Collapse {
  /** Equal for two revisions that drop the same things. */
  id: string;
  reason: string;
  files: { before: number; after: number; lost: number };
  stacks: { before: number; lost: string[] };
}

/** The directories of configuration that one revision has and the other lacks. */
export interface DirectoryChanges {
  /** All the stacks of the good revision. */
  stacks: string[];
  gone: string[];
  goneModules: string[];
  arrived: string[];
}

/** What only the content of the files can tell. */
export interface Evidence {
  /** Asked of a former stack that has lost some of its configuration files, but not all. */
  isStillStack(directory: string): boolean;
  /** Those of the gone stacks that none of the arrived directories accounts for. */
  notMoved(changes: DirectoryChanges): string[];
}

export const BENEFIT_OF_DOUBT: Evidence = { isStillStack: () => true, notMoved: notOutnumbered };
export const WORST_CASE: Evidence = { isStillStack: () => false, notMoved: ({ gone }) => gone };

export function isConfiguration(path: string): boolean {
  return /(\.(tf|tofu)|(^|\/)terragrunt\.hcl)(\.json)?$/.test(path);
}

export function takeCensus(files: readonly ListedFile[], stacks: readonly string[], limits: Limits): Census {
  const isStack = new Set(stacks);
  const sizes = configurationSizes(files);
  const configured = [...sizes.keys()].sort();
  const present = configured.filter((directory) => isStack.has(directory));
  return {
    limits,
    files: files.length,
    sample: files.map(sampleEntryOf).sort().slice(0, SAMPLE),
    stacks: present,
    sizes: present.map((stack) => sizes.get(stack) ?? 0),
    modules: configured.filter((directory) => !isStack.has(directory)),
  };
}

/** Whether going from the revision that `good` describes to `files` drops most of the tree or many stacks. */
export function detectCollapse(
  good: Census,
  files: readonly ListedFile[],
  evidence: Evidence = BENEFIT_OF_DOUBT,
): Collapse | undefined {
  const { limits } = good;
  const entries = files.map((file) => sampleEntryOf(file).split(" "));
  const [paths, names, contents] = [0, 1, 2].map((part) => new Set(entries.map((entry) => entry[part])));
  const sample = good.sample.map((entry) => entry.split(" "));
  const gone = sample.filter(([path]) => !paths?.has(path));
  const empty = new Map(entries.filter((_entry, at) => files[at]?.empty).map(([path, , content]) => [path, content]));
  const emptied = sample.filter(([path, , content]) => (empty.get(path) ?? content) !== content);
  const traceless = gone.filter(([, name, content]) => !names?.has(name) && !contents?.has(content));
  // A move keeps the count, and the name or the content. The count alone would miss a tree swapped for another; names
  // and contents alone would miss the loss of a hundred files called main.tf.
  const inAll = (sampled: string[][]): number =>
    Math.round((sampled.length / Math.max(1, good.sample.length)) * good.files);
  const lostFiles = Math.max(good.files - files.length, inAll(traceless)) + inAll(emptied);
  const lostStacks = stacksLost(good, configurationSizes(files), evidence);

  const mostFiles = lostFiles >= limits.minFiles && lostFiles > good.files * limits.maxFileShare;
  const largeShare =
    lostStacks.length >= limits.minStacks && lostStacks.length > good.stacks.length * limits.maxStackShare;
  if (!mostFiles && !largeShare && lostStacks.length <= limits.maxStacks) return undefined;
  const dropped = [
    ...(lostFiles > 0 ? [`${lostFiles} of ${count(good.files, "file")}`] : []),
    ...(lostStacks.length > 0
      ? [`${lostStacks.length} of ${count(good.stacks.length, "stack")} (${some(lostStacks)})`]
      : []),
  ];
  return {
    id: digest([[...gone, ...emptied], lostStacks]),
    reason: `drops ${dropped.join(" and ")}`,
    files: { before: good.files, after: files.length, lost: lostFiles },
    stacks: { before: good.stacks.length, lost: lostStacks },
  };
}

function stacksLost(good: Census, sizes: ReadonlyMap<string, number>, evidence: Evidence): string[] {
  const known = new Set([...good.stacks, ...good.modules]);
  const gone = good.stacks.filter((stack, index) => {
    const size = sizes.get(stack) ?? 0;
    const shrunk = size < (good.sizes?.[index] ?? Number.POSITIVE_INFINITY);
    return size === 0 || (shrunk && !evidence.isStillStack(stack));
  });
  return evidence.notMoved({
    stacks: good.stacks,
    gone,
    goneModules: good.modules.filter((module) => !sizes.has(module)),
    arrived: [...sizes.keys()].filter((directory) => !known.has(directory)),
  });
}

/**
 * The gone stacks that remain if every new directory is assumed to be a move: of a stack or module of the same name if
 * there is one, otherwise of any stack.
 */
function notOutnumbered({ gone, goneModules, arrived }: DirectoryChanges): string[] {
  const arrivals = tally(arrived.map((directory) => posix.basename(directory)));
  const takeNamesake = (directory: string): boolean => {
    const namesakes = arrivals.get(posix.basename(directory)) ?? 0;
    if (namesakes > 0) arrivals.set(posix.basename(directory), namesakes - 1);
    return namesakes > 0;
  };
  const missing = gone.filter((stack) => !takeNamesake(stack));
  for (const module of goneModules) takeNamesake(module);
  return missing.slice([...arrivals.values()].reduce((sum, amount) => sum + amount, 0));
}

/** How many configuration files with content each directory has. */
function configurationSizes(files: readonly ListedFile[]): Map<string, number> {
  return tally(
    files.filter(({ path, empty }) => !empty && isConfiguration(path)).map(({ path }) => posix.dirname(path)),
  );
}

function tally(items: string[]): Map<string, number> {
  const amounts = new Map<string, number>();
  for (const item of items) amounts.set(item, (amounts.get(item) ?? 0) + 1);
  return amounts;
}

function sampleEntryOf({ path, hash }: ListedFile): string {
  return [sha256(path), sha256(posix.basename(path)), hash].map((whole) => whole.slice(-8)).join(" ");
}
