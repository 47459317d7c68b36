/** Takes the local state out of the clone of a daemon that has stopped, or was killed. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isExpected, messageOf, UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { returnLocalState } from "../../checkout/handover.ts";
import { openCheckout } from "../../checkout/in-place.ts";
import { statePathspecs } from "../../checkout/local-state.ts";
import { openRepository, type Repository } from "../../git/repository.ts";
import { engineAlive } from "../../run/changes.ts";
import { returnRecords } from "./ledger-handover.ts";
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
