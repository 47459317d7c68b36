import { relative } from "node:path";
import { count } from "../../base/words.ts";
import { check as checkSources } from "../../rules/check.ts";
import { toSarif } from "../../rules/sarif.ts";
import type { SourceFile } from "../../rules/sources.ts";
import type { Handler } from "../command.ts";
import { checkLines, exitOf, NO_RULES, summaryLines } from "../output/rule-report.ts";
import { ruleTargets } from "../rule-targets.ts";

export const checkCommand: Handler<{ rule?: string[]; sarif?: boolean }> = async (context, paths, options) => {
  const { tree, rules, files, names } = await ruleTargets(context, paths, options.rule);
  let checked = 0;
  function* counted(): Generator<SourceFile> {
    for (const source of files.each(names)) {
      checked++;
      yield source;
    }
  }
  const result = checkSources(counted(), rules);
  const exit = exitOf(result);
  if (options.sarif) {
    const log = toSarif(result, rules, relative(tree.top, tree.root));
    return { json: log, text: JSON.stringify(log, null, 2), exit };
  }
  if (rules.length === 0) return { json: result, text: NO_RULES };
  const clean = exit === 0 ? [`No violations of ${count(rules.length, "rule")} in ${count(checked, "file")}.`] : [];
  const paragraphs = [checkLines(result), [...clean, ...summaryLines(result)]].filter((lines) => lines.length > 0);
  return { json: result, text: paragraphs.map((lines) => lines.join("\n")).join("\n\n"), exit };
};
