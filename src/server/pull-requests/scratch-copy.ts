import { cp, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../../base/errors.ts";
import { placesAfterMove } from "../../checkout/cached-state.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { untrackedState } from "../../checkout/local-state.ts";
import { loadRunnableFleet } from "../../checkout/runnable-fleet.ts";
import { ENGINE_DIRECTORIES } from "../../git/directory-tree.ts";
import { openRepository, resolveCommit } from "../../git/repository.ts";
import { type GitPlace, git, gitPaths, nestedPlace } from "../../git/run.ts";
import { workTree } from "../../git/work-tree.ts";
import { LOCK_FILE } from "../../hcl/module-files.ts";
import { openLedger } from "../../ledger/open.ts";
import type { Clone } from "../daemon/clone.ts";

const NOT_COPIED = [...ENGINE_DIRECTORIES.map((name) => `${name}/`), LOCK_FILE, "*.lock.info"];

export interface Site {
  base: Checkout;
  clone: Clone;
  directory: string;
}

/**
 * Runs `work` on a copy of `base`, whose files it may edit. It reads the real ledger, and its claims stop no sync.
 * It is not isolated, so it is only for code that is in force already.
 */
export async function withCopy<Result>(
  { base, clone, directory }: Site,
  work: (copy: Checkout) => Promise<Result>,
): Promise<Result> {
  const scratch = join(directory, "scratch");
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch, { recursive: true });
  const place = nestedPlace(base.repo, join(scratch, "clone"));
  const claims = await openLedger({ kind: "embedded", file: join(scratch, "ledger.db") }, base.env);
  try {
    await git(base.repo, ["clone", "--quiet", "--no-checkout", "--shared", "--", base.repo.top, place.top]);
    await git(place, ["remote", "set-url", "--", "origin", clone.url]);
    await git(place, ["checkout", "--quiet", "--detach", base.head.id]);
    await clone.updateSubmodules(place);
    await copyUntracked(base.repo, place);

    const root = join(place.top, base.repo.prefix);
    await mkdir(root, { recursive: true });
    const repo = await openRepository(root, place.env);
    const [head, tree] = await Promise.all([resolveCommit(repo, "HEAD"), workTree(repo)]);
    const { env, revision } = base;
    const fleet = await loadRunnableFleet(tree, { env, settings: base.fleet.settings });
    const ledger = { ...base.ledger, claim: claims.claim };
    return await work({ repo, root, home: join(directory, "home"), tree, fleet, head, revision, ledger, env });
  } finally {
    await claims.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Those that match, but for what engines keep for themselves. */
export async function untrackedFiles(checkout: GitPlace, pathspecs: string[]): Promise<string[]> {
  if (pathspecs.length === 0) return [];
  const skipped = NOT_COPIED.map((name) => `--exclude=${name}`);
  return gitPaths(checkout, ["ls-files", "-z", "--others", ...skipped, "--", ...pathspecs]);
}

/** Local state, kubeconfigs and var files. Copies and not links, since a plan runs code that could write to them. */
async function copyUntracked(from: GitPlace, to: GitPlace): Promise<void> {
  const options = { recursive: true, force: false, verbatimSymlinks: true };
  for (const path of await untrackedFiles(from, ["."])) {
    await cp(join(from.top, path), join(to.top, path), options).catch(ifMissing);
  }
  const states = await untrackedState(from);
  for (const [file, place] of await placesAfterMove(from, states, { from: from.top, to: to.top })) {
    if (place !== file) await cp(join(from.top, file), join(to.top, place)).catch(ifMissing);
  }
}
