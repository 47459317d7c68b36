import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { discover } from "../fleet/discover.ts";
import { unlessUnreadable } from "../fleet/inputs/unreadable.ts";
import { pastSettings, SETTINGS_FILE } from "../fleet/settings/load.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import { emptyBlobLike, isEmptyBlob } from "../git/blobs.ts";
import { tryFetch } from "../git/fetch.ts";
import { findCommit, type Repository, revisionOf, seenFrom } from "../git/repository.ts";
import { revisionTree } from "../git/revision-tree.ts";
import { git } from "../git/run.ts";
import { childOf, follow, isWithin, type Tree } from "../git/tree.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Hold, Revision } from "../ledger/records.ts";
import { type Census, type Collapse, detectCollapse, type Evidence, type ListedFile, takeCensus } from "./collapse.ts";
import { type Candidate, passGate } from "./collapse-gate.ts";
import { notMoved } from "./moves.ts";

const DEEPEN_BY = 50;

/** Whether `head` is a collapse from `base`, by the settings of `base`. Both are commit ids. */
export async function collapseBetween(repo: Repository, base: string, head: string): Promise<Collapse | undefined> {
  const [before, after] = await Promise.all([revisionTree(repo, base), revisionTree(repo, head)]);
  return collapseOfTrees(before, after);
}

export function collapseOfTrees(before: Tree, after: Tree): Collapse | undefined {
  return dropsAny(before, after)
    ? detectCollapse(censusOf(before), filesOf(after), evidenceOf(before, after))
    : undefined;
}

/** Most commits delete and empty nothing. Checking that first avoids discovering the stacks of both trees. */
function dropsAny(before: Tree, after: Tree): boolean {
  const kept = new Set(after.files());
  const isEmpty = (tree: Tree, path: string): boolean => isEmptyBlob(tree.id(childOf(tree.root, path)));
  return before.files().some((path) => !kept.has(path) || (isEmpty(after, path) && !isEmpty(before, path)));
}

/** `passGate` for a commit. `stacks` are the directories of that commit's stacks. For the accepted revision it starts no git process. */
export function collapseGate(
  repo: Repository,
  revision: Revision,
  ledger: Ledger,
  { record, stacks }: { record: boolean; stacks: string[] },
): Promise<Hold | undefined> {
  let reading: Promise<Tree> | undefined;
  const tree = (): Promise<Tree> => (reading ??= revisionTree(repo, revision.id));
  const candidate: Candidate = {
    files: async () => filesOf(await tree()),
    census: async () => censusOf(await tree(), stacks),
    async parent() {
      // A collapse that took the settings is easy to find in history, however many commits have come since.
      const earlier = (await tree()).entry(SETTINGS_FILE) ? undefined : await beforeLosingSettings(repo, revision.id);
      const parent = await findCommit(repo, earlier ?? `${revision.id}^`);
      if (!parent) return undefined;
      const before = await revisionTree(repo, parent.id);
      if (!dropsAny(before, await tree())) return undefined;
      return { ...revisionOf(parent), census: censusOf(before) };
    },
    async evidence(good) {
      if (record && repo.shallow && !(await findCommit(repo, good.id))) await tryFetch(repo, [good.id], ["--depth=1"]);
      if (await findCommit(repo, good.id)) return evidenceOf(await revisionTree(repo, good.id), await tree());
      // Only a sync has tried to fetch. For any other command, the missing commit is no reason to suspect a collapse.
      return record ? evidenceOf(undefined, await tree()) : { isStillStack: stackTest(await tree()) };
    },
  };
  return passGate(ledger, revision, candidate, { record });
}

/**
 * A collapse that deletes the settings also hides where the fleet's root and its ledger are, and with them the revision
 * to compare with. This finds both in history, or gives `undefined` if no collapse has taken the settings away.
 * With `fetch`, a clone of depth 1 that has no settings is deepened first, since nothing in it could tell.
 */
export async function beforeCollapse(
  repo: Repository,
  cwd: string,
  { fetch }: { fetch: boolean },
): Promise<{ repo: Repository; ledger: Settings["ledger"] } | undefined> {
  if (existsSync(join(repo.root, SETTINGS_FILE))) return undefined;
  const head = await findCommit(repo, "HEAD");
  const [parent] = head?.parents ?? [];
  if (!head || parent === undefined) return undefined;
  if (fetch && repo.shallow && !(await findCommit(repo, parent)))
    await tryFetch(repo, [head.id], [`--deepen=${DEEPEN_BY}`]);
  for (let root = realpathSync(cwd); isWithin(repo.top, root); root = dirname(root)) {
    const former = seenFrom(repo, root);
    const good = await beforeLosingSettings(former, head.id);
    if (good !== undefined) return { repo: former, ledger: pastSettings(await revisionTree(former, good)).ledger };
    if (root === repo.top) break;
  }
  return undefined;
}

/** The last commit that had the settings file, if `head` is a collapse from it. */
async function beforeLosingSettings(repo: Repository, head: string): Promise<string | undefined> {
  const log = ["log", "-1", "--first-parent", "--no-show-signature", "--no-follow", "--format=%P", head];
  const parents = await git(repo, [...log, "--", `:(literal)${join(repo.prefix, SETTINGS_FILE)}`]);
  const good = /^[0-9a-f]+/.exec(parents)?.[0];
  return good !== undefined && (await collapseBetween(repo, good, head)) ? good : undefined;
}

function evidenceOf(before: Tree | undefined, after: Tree): Evidence {
  return { isStillStack: stackTest(after), notMoved: (changes) => notMoved(before, after, changes) };
}

/** A stack that is excluded, or now in a fleet of its own, counts as one: it is still there, and was left out by choice. */
function stackTest(tree: Tree): Evidence["isStillStack"] {
  let paths: Set<string> | undefined;
  return (directory) => {
    if (!paths) {
      const { stacks, excluded } = discover(tree, pastSettings(tree), {});
      paths = new Set([...stacks.map((stack) => stack.directory), ...excluded]);
    }
    return paths.has(directory);
  };
}

function censusOf(tree: Tree, stacks?: string[]): Census {
  const settings = pastSettings(tree);
  const directories = stacks ?? discover(tree, settings, {}).stacks.map(({ directory }) => directory);
  return takeCensus(filesOf(tree), [...new Set(directories)], settings.guard.collapse);
}

function filesOf(tree: Tree): ListedFile[] {
  return tree.files().map((path) => {
    const id = tree.id(path);
    const hash = tree.entry(path)?.type === "symlink" && isDangling(tree, path) ? emptyBlobLike(id) : id;
    return { path, hash, empty: isEmptyBlob(hash) };
  });
}

function isDangling(tree: Tree, path: string): boolean {
  return unlessUnreadable(
    () => follow(tree, path).entry === undefined,
    () => true,
  );
}
