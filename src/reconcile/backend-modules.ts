/** A module with a backend becomes a stack when its last caller goes. Only its past can then tell it from a new stack. */
import { posix } from "node:path";
import type { Checkout } from "../checkout/in-place.ts";
import { discover } from "../fleet/discover.ts";
import { pastSettings } from "../fleet/settings/load.ts";
import { tryFetch } from "../git/fetch.ts";
import type { Repository } from "../git/repository.ts";
import { revisionTree } from "../git/revision-tree.ts";
import { tryGit } from "../git/run.ts";
import type { FleetRecord } from "../ledger/records.ts";

const MOST_COMMITS = 50;
const CODE = ["*.tf", "*.tofu", "*.hcl", "*.tf.json", "*.tofu.json", "*.hcl.json"];
const DROPPED_SOURCE = /^-.*\bsource"?\s*[=:]\s*"([^"\n]*)"/gm;

/** Keeps in the ledger the modules that declare a backend, and the former ones that have not been applied. */
export async function noteBackendModules(checkout: Checkout, seen: FleetRecord): Promise<void> {
  const { fleet, ledger } = checkout;
  // An empty ledger has no settings yet, and nor has one of release 0.1.
  const before = seen.strictness ? seen.backendModules : await inHistory(checkout);
  const directories = new Set(fleet.backendModules);
  for (const { path, directory } of before ? fleet.stacks : [])
    if (before?.includes(directory) && !(await ledger.stack(path)).applied) directories.add(directory);
  const backendModules = directories.size > 0 ? [...directories].sort() : undefined;
  if (String(backendModules) !== String(seen.backendModules))
    await ledger.updateFleet((now) => ({ ...now, backendModules }));
}

/** The modules that had a backend before a recent commit dropped a `source` that may be one of today's stacks. */
async function inHistory({ repo, head, fleet, env }: Checkout): Promise<string[]> {
  const roots = fleet.stacks.filter(({ kind }) => kind === "terraform");
  if (roots.length === 0 || head.parents.length === 0) return [];
  const names = new Set([".", "..", ...roots.map(({ directory }) => posix.basename(directory))]);
  let pairs = await recentCommits(repo, head.id);
  if (repo.shallow && pairs.length < MOST_COMMITS) {
    await tryFetch(repo, [head.id], [`--deepen=${MOST_COMMITS - pairs.length}`]);
    pairs = await recentCommits(repo, head.id);
  }
  const paths = CODE.map((pattern) => posix.join(repo.prefix, pattern));
  const diff = ["diff-tree", "--stdin", "-r", "--unified=0", "--diff-filter=MD", "-Gsource", "--format=%x01%P"];
  const { stdout } = await tryGit(repo, [...diff, "--", ...paths], { input: `${pairs.join("\n")}\n` });
  const found: string[] = [];
  for (const patch of stdout.toString().split(/^\cA/m).slice(1)) {
    if (![...patch.matchAll(DROPPED_SOURCE)].some(([, source = ""]) => names.has(posix.basename(source)))) continue;
    const tree = await revisionTree(repo, patch.slice(0, head.id.length));
    found.push(...discover(tree, pastSettings(tree), env).backendModules);
  }
  return found;
}

/** Each commit with its first parent alone. A shallow clone's oldest has none, and is left out. */
async function recentCommits(repo: Repository, head: string): Promise<string[]> {
  const { stdout } = await tryGit(repo, [
    "rev-list",
    "--first-parent",
    "--parents",
    `--max-count=${MOST_COMMITS}`,
    head,
  ]);
  return stdout.toString().match(/^\w+ \w+/gm) ?? [];
}
