import { posix } from "node:path";
import { digest, sha256 } from "../base/digest.ts";
import { count, some } from "../base/words.ts";
import type { Settings } from "../fleet/settings/schema.ts";

/** With more files than this, a census samples them. Only the share of files that were swapped for others is then an estimate. */
const SAMPLE = 2000;
const CONFIGURATION = /(\.(tf|tofu)|(^|\/)terragrunt\.hcl)(\.json)?$/;

type Limits = Settings["guard"]["collapse"];

export interface ListedFile {
  path: string;
  /** Any hash of its content, as long as both sides use the same. */
  hash: string;
}

/** What must be known of a good revision to judge a later one without it. The ledger stores it. */
export interface Census {
  limits: Limits;
  files: number;
  /** For each sampled file, short hashes of its path, its name and its content, joined by spaces. */
  sample: string[];
  stacks: string[];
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

export function takeCensus(files: readonly ListedFile[], stacks: readonly string[], limits: Limits): Census {
  const isStack = new Set(stacks);
  const configured = [...configuredDirectories(files)].sort();
  return {
    limits,
    files: files.length,
    sample: files.map(markOf).sort().slice(0, SAMPLE),
    stacks: configured.filter((directory) => isStack.has(directory)),
    modules: configured.filter((directory) => !isStack.has(directory)),
  };
}

/** Whether going from the revision that `good` describes to `files` drops most of the tree or many stacks. */
export function judgeCollapse(good: Census, files: readonly ListedFile[]): Collapse | undefined {
  const { limits } = good;
  const marks = files.map((file) => markOf(file).split(" "));
  const [paths, names, contents] = [0, 1, 2].map((part) => new Set(marks.map((mark) => mark[part])));
  const gone = good.sample.map((mark) => mark.split(" ")).filter(([path]) => !paths?.has(path));
  const traceless = gone.filter(([, name, content]) => !names?.has(name) && !contents?.has(content));
  // A move keeps the count, and the name or the content. The count alone would miss a tree swapped for another; names
  // and contents alone would miss the loss of a hundred files called main.tf.
  const swapped = Math.round((traceless.length / Math.max(1, good.sample.length)) * good.files);
  const lostFiles = Math.max(good.files - files.length, swapped);
  const lostStacks = stacksLost(good, configuredDirectories(files));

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
    id: digest([gone, lostStacks]),
    reason: `drops ${dropped.join(" and ")}`,
    files: { before: good.files, after: files.length, lost: lostFiles },
    stacks: { before: good.stacks.length, lost: lostStacks },
  };
}

/** Each new directory of configuration is taken for one that moved: first one of the same name, then a renamed stack. */
function stacksLost(good: Census, configured: ReadonlySet<string>): string[] {
  const known = new Set([...good.stacks, ...good.modules]);
  const arrivals = new Map<string, number>();
  for (const directory of configured) {
    const name = posix.basename(directory);
    if (!known.has(directory)) arrivals.set(name, (arrivals.get(name) ?? 0) + 1);
  }
  const unaccounted = (directories: string[]): string[] =>
    directories.filter((directory) => {
      if (configured.has(directory)) return false;
      const namesakes = arrivals.get(posix.basename(directory)) ?? 0;
      if (namesakes > 0) arrivals.set(posix.basename(directory), namesakes - 1);
      return namesakes === 0;
    });
  const missing = unaccounted(good.stacks);
  unaccounted(good.modules);
  return missing.slice([...arrivals.values()].reduce((sum, amount) => sum + amount, 0));
}

function configuredDirectories(files: readonly ListedFile[]): Set<string> {
  return new Set(files.filter(({ path }) => CONFIGURATION.test(path)).map(({ path }) => posix.dirname(path)));
}

function markOf({ path, hash }: ListedFile): string {
  return [sha256(path), sha256(posix.basename(path)), hash].map((whole) => whole.slice(-8)).join(" ");
}
