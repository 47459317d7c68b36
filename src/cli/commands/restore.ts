import { UserError } from "../../base/errors.ts";
import { count, shortRevision, some } from "../../base/words.ts";
import { openCheckout } from "../../checkout/in-place.ts";
import { openRepository } from "../../git/repository.ts";
import { tryGit } from "../../git/run.ts";
import { damageInAnyFleet, damageOf, findDamage } from "../../guard/damage.ts";
import { type Restored, restore } from "../../guard/restore.ts";
import type { Context, Handler } from "../command.ts";
import { color, printable } from "../output/style.ts";

export const restoreCommand: Handler<{ good?: string }> = async (context, [revision], options) => {
  const restored = await restoreAsAsked(context, revision, options.good);
  const { commit, files, good, bad, differing } = restored;
  const lines = [
    `${color.green("restored")}  ${count(files, "file")} that ${shortRevision(bad)} had lost since ${shortRevision(good)}`,
    ...(differing.length > 0
      ? [`          left as they are in the work tree, where they differ: ${printable(some(differing))}`]
      : []),
    `          review: git show --stat ${shortRevision(commit)}    publish: ${await pushCommand(context)}`,
  ];
  return { json: restored, text: lines.join("\n") };
};

/** A detached HEAD, as CI checks out, has no branch that a plain push could go to. */
async function pushCommand({ cwd, env }: Context): Promise<string> {
  const { code } = await tryGit({ top: cwd, env }, ["symbolic-ref", "--quiet", "HEAD"]);
  return code === 0 ? "git push" : "git push origin HEAD:BRANCH";
}

async function restoreCollapse({ cwd, env }: Context): Promise<Restored> {
  const { repo, ledger } = await openCheckout(cwd, env);
  const { accepted } = await ledger.fleet().finally(() => ledger.close());
  return restore(repo, await findDamage(repo, accepted?.id));
}

/** Given a revision, it needs neither the settings nor the ledger, so it works where those are broken or out of reach. */
async function restoreAsAsked(context: Context, bad: string | undefined, good: string | undefined): Promise<Restored> {
  const named = good ?? bad;
  if (named === undefined) return restoreCollapse(context);
  if (good !== undefined && bad !== undefined) throw new UserError("give either a revision or --good, not both");
  const repo = await openRepository(context.cwd, context.env);
  return restore(repo, await (good === undefined ? damageOf : damageInAnyFleet)(repo, named));
}
