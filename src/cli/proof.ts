import { homeOf } from "../checkout/home.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { withTrialCopy } from "../checkout/trial-copy.ts";
import { openFleetRepository } from "../fleet/repository.ts";
import type { ProofOptions } from "../reconcile/fix/prover.ts";
import { aloneIn } from "../rules/proof/trial.ts";
import { withCheckout } from "./checkout.ts";
import type { Context } from "./command.ts";
import { withProgress } from "./output/progress.ts";

/**
 * Opens the fleet for a `fix` that tries its edits in the work tree, or for a dry run in a copy of it. A signal ends it
 * with the files as they were.
 */
export async function withProof<Result>(
  context: Context,
  dryRun: boolean,
  work: (checkout: Checkout, options: ProofOptions) => Promise<Result>,
): Promise<Result> {
  const repo = await openFleetRepository(context.cwd, context.env);
  return withProgress(context, (progress) =>
    aloneIn({ root: repo.root, home: homeOf(repo) }, progress.signal, () =>
      withCheckout(context, (checkout) =>
        dryRun ? withTrialCopy(checkout, (copy) => work(checkout, { ...progress, copy })) : work(checkout, progress),
      ),
    ),
  );
}
