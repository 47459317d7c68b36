import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { isWithin } from "../../git/tree.ts";
import { leftAtPresentLines, planFix } from "../../rules/fix.ts";
import { patchOf } from "../../rules/patch.ts";
import { writeChanges } from "../../rules/write.ts";
import type { Context, Handler, Report } from "../command.ts";
import { checkLines, exitOf, extentOf, type Fix, NO_RULES, summaryLines } from "../output/rule-report.ts";
import { color, table } from "../output/style.ts";
import { ruleTargets } from "../rule-targets.ts";

interface Options {
  rule?: string[];
  dryRun?: boolean;
  fromDrift?: boolean;
  fromHolds?: boolean;
  keep?: boolean;
  accept?: string[];
}

export const fixCommand: Handler<Options> = async (context, paths, options) => {
  const prepared = await prepare(context, paths, options);
  if (!options.dryRun && prepared.plan.changes.length > 0) {
    await writeChanges(prepared.tree.root, prepared.plan.changes);
    await prepared.afterWrite?.();
  }
  return present(context, prepared, options.dryRun === true);
};

async function prepare(context: Context, paths: string[], options: Options): Promise<Fix> {
  if (options.keep) {
    if (options.rule || options.fromDrift || options.fromHolds || options.accept) {
      throw new UserError("--keep takes no --rule, --from-drift, --from-holds or --accept", {
        hint: "Run them one after the other.",
      });
    }
    return (await import("./fix-keep.ts")).fixKeep(context, paths, options.dryRun === true);
  }
  if (options.fromHolds) {
    if (paths.length > 0 || options.rule || options.fromDrift || options.accept) {
      throw new UserError("--from-holds takes no files, --rule, --from-drift or --accept", {
        hint: "It works from the holds in the ledger.",
      });
    }
    return (await import("./fix-from-holds.ts")).fixFromHolds(context);
  }
  if (options.fromDrift) {
    if (paths.length > 0 || options.rule) {
      throw new UserError("--from-drift takes no files and no --rule", {
        hint: "It works from the findings in the ledger.",
      });
    }
    return (await import("./fix-from-drift.ts")).fixFromDrift(context, options.accept ?? [], options.dryRun === true);
  }
  if (options.accept) throw new UserError("--accept goes with --from-drift");
  const { tree, rules, files, names } = await ruleTargets(context, paths, options.rule);
  return { tree, plan: planFix(files.read(names), rules), idle: rules.length === 0 ? NO_RULES : "Nothing to fix." };
}

function present(context: Context, prepared: Fix, dryRun: boolean): Report {
  const { changes, fixed, before } = prepared.plan;
  const after = dryRun ? leftAtPresentLines(prepared.plan) : prepared.plan.after;
  const patch = dryRun ? changes.map((change) => patchOf(prepared.tree, change)).join("") : undefined;
  const byRule = [...new Set(fixed.map((violation) => violation.rule))].map((rule) => [
    color.green(dryRun ? "would fix" : "fixed"),
    rule,
    extentOf(fixed.filter((violation) => violation.rule === rule)),
  ]);
  const quiet = changes.length === 0 && exitOf(after) === 0 && !prepared.needsPerson;
  const account = [
    ...(quiet ? [prepared.idle] : []),
    ...(prepared.listsEdits ? [] : table(byRule)),
    ...summaryLines(after),
  ];
  const text = [
    ...(prepared.preface ?? []),
    checkLines(after).join("\n"),
    account.join("\n"),
    ...(prepared.advice ?? []),
    dryRun ? whereToApply(context, prepared) : "",
  ]
    .filter((paragraph) => paragraph !== "")
    .join("\n\n");
  // With --dry-run, standard output is the patch and nothing else.
  if (dryRun && !context.json) process.stderr.write(`${text}\n`);
  // A dry run leaves the work tree as it was, so what it found still stands.
  const standing = dryRun ? { ...before, violations: [...fixed, ...after.violations] } : after;
  return {
    json: { ...standing, fixed, files: changes.map((change) => change.path), patch, ...prepared.json },
    text: patch ?? text,
    exit: prepared.failed ? 1 : exitOf(standing) || (prepared.needsPerson || (dryRun && changes.length > 0) ? 2 : 0),
  };
}

function whereToApply({ cwd }: Context, { tree, plan }: Fix): string {
  const here = realpathSync(cwd);
  if (plan.changes.every(({ path }) => isWithin(here, resolve(tree.root, path)))) return "";
  return `Apply the patch in ${tree.top}: here, git apply would pass over the files outside this directory.`;
}
