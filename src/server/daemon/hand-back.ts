/** Takes the local state out of the clone of a daemon that has stopped, or was killed. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isExpected, messageOf, UserError, unlessBug } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { returnLocalState, withEmbeddedLedgers } from "../../checkout/handover.ts";
import { openCheckout } from "../../checkout/in-place.ts";
import { statePathspecs } from "../../checkout/local-state.ts";
import { openRepository, type Repository } from "../../git/repository.ts";
import { copyStacks } from "../../reconcile/former-ledger.ts";
import { engineAlive } from "../../run/changes.ts";
import { madePending } from "../../run/transitions.ts";
import { APPLYING_MARK } from "./revisions.ts";
import { collectSpares } from "./spares.ts";

/** `aside` is where the clone then is. The caller has the lock of the daemon's data directory. */
export async function emptyClone(repo: Repository, clone: string): Promise<{ states: string[]; aside: string }> {
  const data = dirname(clone);
  const { running, pathspecs = ["*.tfstate"] } = (await lookInto(join(clone, repo.prefix), repo.env, data)) ?? {};
  if (running?.length) {
    throw new UserError(`an engine is still at work on ${some(running)} in ${clone}`, {
      hint: "It has yet to write its state. Try again once it has ended.",
    });
  }
  if (running) await collectSpares(data, await openRepository(clone, repo.env), () => false);
  await returnRecords(repo, clone);
  const aside = `${clone}.${Date.now()}`;
  return { states: await returnLocalState(repo, { clone, aside, pathspecs }), aside };
}

/**
 * The checkout's embedded ledger has missed the daemon's runs. It would call a stack converged that the daemon has changed
 * since, and take a live change for one that git asks for.
 */
function returnRecords(repo: Repository, clone: string): Promise<void> {
  return withEmbeddedLedgers(repo, join(clone, ".git"), async ({ ofCheckout, ofClone }) => {
    const theirs = await ofClone.fleet().catch(unlessBug);
    if (theirs) await copyStacks(ofClone, ofCheckout, "the daemon's ledger");
    // Its latest revision keeps a checkout that is behind from undoing what the daemon has applied.
    await ofCheckout.updateFleet((own) =>
      theirs?.latest && (theirs.latest.time ?? "") >= (own.latest?.time ?? "") ? theirs : own,
    );
    const now = new Date().toISOString();
    for (const path of (await ofCheckout.stacks()).keys())
      await ofCheckout.updateStack(path, (record) => madePending(record, "a daemon has had its state", now));
  });
}

/** A ledger that is out of reach matters only if the daemon ended in the middle of a run. */
async function lookInto(
  root: string,
  env: NodeJS.ProcessEnv,
  data: string,
): Promise<{ running: string[] | undefined; pathspecs: string[] } | undefined> {
  const excuse = (error: unknown): undefined => {
    const mark = join(data, APPLYING_MARK);
    if (!isExpected(error)) throw error;
    if (!existsSync(mark)) return undefined;
    throw new UserError(`the daemon ended during a run, and its engines cannot be found: ${messageOf(error)}`, {
      hint: `Once you know that none is at work, delete ${mark}.`,
    });
  };
  const checkout = await openCheckout(root, env, { offline: true }).catch(excuse);
  if (!checkout) return undefined;
  const { ledger } = checkout;
  const records = await ledger
    .stacks()
    .finally(() => ledger.close())
    .catch(excuse);
  const running = records && [...records.values()].filter(engineAlive).map(({ path }) => path);
  return { running, pathspecs: statePathspecs(checkout.repo, checkout.fleet) };
}
