/** A checkout and the daemon's clone have an embedded ledger each. This is what passes between them with the local state. */
import { join } from "node:path";
import { unlessBug } from "../../base/errors.ts";
import { checkoutOf, type Handover, stacksWithState } from "../../checkout/handover.ts";
import { openEmbeddedLedger } from "../../checkout/in-place.ts";
import type { Repository } from "../../git/repository.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { copyStacks } from "../../reconcile/former-ledger.ts";
import { madePending } from "../../run/transitions.ts";

const TAKEN = "a daemon may have applied it since";

/**
 * Gives a new clone's embedded ledger the checkout's pauses, or its first pass would apply those stacks. The checkout's own
 * stops calling the stacks converged whose state has gone, since it will not hear what becomes of them.
 */
export async function partLedgers(handover: Handover, gitDir: string, env: NodeJS.ProcessEnv): Promise<void> {
  const repo = await checkoutOf(handover, env);
  if (!repo) return;
  await withEmbeddedLedgers(repo, gitDir, async ({ ofCheckout, ofClone }) => {
    const records = await ofCheckout.stacks().catch(unlessBug);
    if (!records?.size) return;
    for (const [path, { paused }] of records)
      if (paused) await ofClone.updateStack(path, (record) => ({ ...record, paused }));
    const now = new Date().toISOString();
    for (const path of await stacksWithState(repo))
      if (records.has(path)) await ofCheckout.updateStack(path, (record) => madePending(record, TAKEN, now));
  });
}

/**
 * The checkout's embedded ledger has missed the daemon's runs. It would call a stack converged that the daemon has changed
 * since, and take a live change for one that git asks for.
 */
export function returnRecords(repo: Repository, clone: string): Promise<void> {
  return withEmbeddedLedgers(repo, join(clone, ".git"), async ({ ofCheckout, ofClone }) => {
    const theirs = await ofClone.fleet().catch(unlessBug);
    if (theirs) await copyStacks(ofClone, ofCheckout, "the daemon's ledger");
    // Its latest revision keeps a checkout that is behind from undoing what the daemon has applied.
    await ofCheckout.updateFleet((own) =>
      theirs?.latest && (theirs.latest.time ?? "") >= (own.latest?.time ?? "") ? theirs : own,
    );
    const now = new Date().toISOString();
    for (const path of (await ofCheckout.stacks()).keys())
      await ofCheckout.updateStack(path, (record) => madePending(record, TAKEN, now));
  });
}

/** `gitDir` is the clone's. Neither ledger is created unless it is written to. */
async function withEmbeddedLedgers(
  repo: Repository,
  gitDir: string,
  work: (ledgers: { ofCheckout: Ledger; ofClone: Ledger }) => Promise<void>,
): Promise<void> {
  const ofCheckout = await openEmbeddedLedger(repo, repo.commonDir);
  const ofClone = await openEmbeddedLedger(repo, gitDir);
  await work({ ofCheckout, ofClone }).finally(() => Promise.all([ofCheckout.close(), ofClone.close()]));
}
