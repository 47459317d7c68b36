import { join } from "node:path";
import { loadFleet } from "../fleet/load.ts";
import { openFleetRepository } from "../fleet/repository.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import { requireWholeStacks } from "../fleet/sparse.ts";
import type { Fleet } from "../fleet/stack.ts";
import { requireSubmodules } from "../fleet/submodules.ts";
import { wholeWorkTree } from "../git/patched-tree.ts";
import { type Commit, type Repository, resolveCommit, revisionOf } from "../git/repository.ts";
import type { Tree } from "../git/tree.ts";
import { beforeCollapse } from "../guard/collapse-git.ts";
import type { Ledger, LedgerAddress } from "../ledger/ledger.ts";
import { openLedger } from "../ledger/open.ts";
import type { Revision } from "../ledger/records.ts";
import { homeIn, homeOf } from "./home.ts";
import { loadRunnableFleet } from "./runnable-fleet.ts";

/** A fleet as it is in a work tree, with its ledger. Close the ledger when done. */
export interface Checkout {
  repo: Repository;
  /** The fleet's root, absolute. */
  root: string;
  /** Holdfast's own directory, under the git directory. */
  home: string;
  tree: Tree;
  fleet: Fleet;
  head: Commit;
  revision: Revision;
  ledger: Ledger;
  env: NodeJS.ProcessEnv;
}

interface OpenOptions {
  fetch?: boolean;
  offline?: boolean;
  settings?: Settings;
  read?: (repo: Repository) => Promise<Tree>;
}

/**
 * With `fetch`, a clone of depth 1 may be deepened to find settings that a collapse has deleted.
 * With `offline`, no remote source of a unit is fetched, so the fleet is not fit to run.
 * `settings` stand in for the work tree's own, and `read` for the way in which its files are read.
 */
export async function openCheckout(
  cwd: string,
  env: NodeJS.ProcessEnv,
  { fetch = false, offline = false, settings, read = wholeWorkTree }: OpenOptions = {},
): Promise<Checkout> {
  const found = await openFleetRepository(cwd, env);
  const former = settings ? undefined : await beforeCollapse(found, cwd, { fetch });
  const repo = former?.repo ?? found;
  const [head, tree] = await Promise.all([resolveCommit(repo, "HEAD"), read(repo)]);
  const loaded = await (offline ? loadFleet : loadRunnableFleet)(tree, { env, settings });
  const fleet = requireWholeStacks(requireSubmodules(loaded), tree);
  const ledger = await openLedger(
    ledgerAddress(repo, settings?.ledger ?? former?.ledger ?? fleet.settings.ledger),
    env,
  );
  const revision = revisionOf(head);
  return { repo, root: repo.root, home: homeOf(repo), tree, fleet, head, revision, ledger, env };
}

/** The embedded ledger that this fleet has in the git directory `commonDir`, which may be another clone's. */
export function openEmbeddedLedger(repo: Repository, commonDir: string): Promise<Ledger> {
  return openLedger(ledgerAddress({ ...repo, commonDir }, {}), repo.env);
}

/** Linked work trees share one embedded ledger, since they share their backends. */
export function ledgerAddress(repo: Repository, { kubernetes }: Settings["ledger"]): LedgerAddress {
  return kubernetes
    ? { kind: "kubernetes", ...kubernetes }
    : { kind: "embedded", file: join(homeIn(repo.commonDir, repo), "ledger.db") };
}
