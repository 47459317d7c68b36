import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import { didYouMean } from "../base/suggest.ts";
import { openFleetRepository } from "../fleet/repository.ts";
import { loadSettings, SETTINGS_FILE } from "../fleet/settings/load.ts";
import { splitId } from "../fleet/stack-id.ts";
import { follow, isWithin, nameIn, type Tree } from "../git/tree.ts";
import { workTree } from "../git/work-tree.ts";
import { isModuleFile } from "../hcl/module-files.ts";
import { compileRule, type Rule, selectRules } from "../rules/rule.ts";
import { type SourceFiles, sourceFilesOf } from "../rules/sources.ts";
import type { Context } from "./command.ts";
import { printWarnings } from "./output/notices.ts";

/** The rules and the files that `check` and `fix` were asked about. */
export async function ruleTargets(
  { cwd, env }: Context,
  paths: string[],
  ruleIds: string[] = [],
): Promise<{ tree: Tree; rules: Rule[]; files: SourceFiles; names: string[] }> {
  const tree = await workTree(await openFleetRepository(cwd, env));
  const rules = selectRules(loadSettings(tree).rules.map(compileRule), ruleIds);
  const files = sourceFilesOf(tree);
  const { tracked } = files;
  if (rules.length > 0 && paths.length === 0 && tracked.length === 0) {
    printWarnings(["git tracks no .tf or .tofu file here, so none is read. `git add` them, or name them."]);
  }
  const here = realpathSync(cwd);
  const named = paths.flatMap((path) => {
    // Rules are about code, which a deployment has from its directory.
    const written = nameIn(tree, resolve(here, path));
    const name = tree.entry(written) ? written : nameIn(tree, resolve(here, splitId(path).directory));
    const found = follow(tree, name);
    if (!found.entry) throw new UserError(`${path} does not exist`, { hint: didYouMean(name, tracked) });
    if (found.entry.type === "directory") {
      return tracked.filter((file) => isWithin(found.path, resolve(tree.root, file)));
    }
    // A commit hook names whatever changed, and a change to the rules bears on every file.
    if (name === SETTINGS_FILE) return tracked;
    return isModuleFile(name) ? [name] : [];
  });
  const names = paths.length === 0 ? tracked : named;
  return { tree, rules, files, names: rules.length === 0 ? [] : names };
}
