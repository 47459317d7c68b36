import { isUtf8 } from "node:buffer";
import { UserError } from "../../base/errors.ts";
import { didYouMean } from "../../base/suggest.ts";
import { count, some } from "../../base/words.ts";
import { SETTINGS_FILE } from "../../fleet/settings/load.ts";
import type { RuleSettings } from "../../fleet/settings/rules.ts";
import type { Fleet } from "../../fleet/stack.ts";
import { follow, nameIn, type Tree } from "../../git/tree.ts";
import { type FixPlan, planFix } from "../fix.ts";
import type { FileChange } from "../patch.ts";
import { compileRule } from "../rule.ts";
import { sourceFilesOf } from "../sources.ts";
import { addRules, ruleYaml } from "./add-rules.ts";
import { gatherNeeds, type Need, type StackFinding, type Unresolved } from "./needs.ts";
import { type Match, reachOf } from "./reach.ts";
import type { RuleFinding } from "./remedy.ts";

export interface ProposedRule {
  id: string;
  settings: RuleSettings;
  /** The entry for `rules:`. */
  yaml: string;
  /** The findings that it settles. */
  findings: StackFinding[];
}

/** What `fix --from-drift` would do. Its `changes` include the settings file. Nothing has been written. */
export interface Proposal extends FixPlan {
  rules: ProposedRule[];
  /** Rules that a person must choose. Each is added only if its id is in `accept`. */
  offers: ProposedRule[];
  /** The changes without the one to the settings file. */
  edits: FileChange[];
  /** The findings that they are for. */
  settles: StackFinding[];
  unresolved: Unresolved[];
  /** A commit message for the changes. Empty if there are none. */
  message: string;
}

interface RuleCandidate {
  match: Match;
  needs: Need[];
}

/** Says of each rule, on offer or not, whether it is added. */
export type RuleChoice = (rule: ProposedRule, offered: boolean) => boolean;

/**
 * Turns findings, by stack path, into rules and the edits that they ask for. If `strict`, all of `accept` must exist.
 * `choose` takes its place.
 */
export function proposeRules(
  tree: Tree,
  fleet: Fleet,
  findings: ReadonlyMap<string, readonly RuleFinding[]>,
  accept: readonly string[] = [],
  { strict = true, choose }: { strict?: boolean; choose?: RuleChoice | undefined } = {},
): Proposal {
  const sources = sourceFilesOf(tree);
  const { needs, unresolved, existing, covered, resources } = gatherNeeds(sources, fleet, findings);
  const candidates = new Map<string, RuleCandidate>();
  for (const [index, need] of needs.entries()) {
    for (const match of reachOf(need.remedy, [...need.evidence.keys()], resources)) {
      // Remedies with the same match and kind of action share a rule. Each offer stays apart, to be accepted on its
      // own.
      const { yields, action } = need.remedy;
      const key = JSON.stringify([match, yields ? index : Object.keys(action.set ?? {})]);
      candidates.set(key, { match, needs: [...(candidates.get(key)?.needs ?? []), need] });
    }
  }
  const taken = new Set(fleet.settings.rules.map((rule) => compileRule(rule).id));
  const proposed = [...candidates.values()].map((candidate) => ({
    rule: toProposedRule(candidate, taken),
    offered: candidate.needs[0]?.remedy.yields,
  }));
  const offered = proposed.filter((one) => one.offered).map(({ rule }) => rule.id);
  const stray = accept.find((id) => !offered.includes(id) && !taken.has(id));
  if (strict && stray !== undefined) {
    throw new UserError(`no rule ${stray} is on offer`, {
      hint: didYouMean(stray, offered) ?? "See holdfast fix --from-drift --dry-run.",
    });
  }
  const isAdded: RuleChoice = choose ?? (({ id }, isOffer) => !isOffer || accept.includes(id));
  const rules = proposed.filter((one) => isAdded(one.rule, one.offered === true)).map(({ rule }) => rule);
  const added = rules.map((rule) => rule.settings);
  const files = [...new Set(resources.map((resource) => resource.source))];
  const plan = planFix(files, [...existing, ...added.map(compileRule)]);
  const changes = [...(added.length > 0 ? [settingsChange(tree, added)] : []), ...plan.changes];
  return {
    ...plan,
    changes,
    rules,
    offers: proposed.map(({ rule }) => rule).filter((rule) => !rules.includes(rule)),
    edits: plan.changes,
    settles: [...covered, ...rules.flatMap((rule) => rule.findings)],
    unresolved,
    message: changes.length === 0 ? "" : commitMessage(rules, plan),
  };
}

function toProposedRule({ match, needs }: RuleCandidate, taken: Set<string>): ProposedRule {
  const reach = compileRule({ match });
  const findings = needs.flatMap(({ evidence }) =>
    [...evidence]
      .filter(
        ([{ type, name, source }]) =>
          reach.matchesType(type) && reach.matchesName(name) && reach.matchesFile(source.names),
      )
      .flatMap(([, shown]) => shown),
  );
  const fields = [...new Set(needs.map(({ remedy }) => remedy.field))];
  const actors = [
    ...new Set(
      findings.map(({ finding }) => finding.actor ?? (finding.cause === "unknown" ? "outside" : finding.cause)),
    ),
  ].sort();
  const [remedy] = needs.map((need) => need.remedy);
  if (remedy?.action.preset) {
    const settings = { id: freeId(remedy.action.preset, taken), preset: remedy.action.preset, match };
    return { id: settings.id, settings, yaml: ruleYaml(settings), findings };
  }
  const forces = remedy?.action.set?.["field_manager.force_conflicts"] === true;
  const words = forces
    ? [remedy?.kind, "conflicts"]
    : [
        actors.length === 1 ? actors[0] : undefined,
        fields.length === 1 || actors.length > 1 ? fields[0]?.split("/").at(-1) : undefined,
      ];
  const id = freeId(words.filter((word) => word !== undefined).join("-"), taken);
  const ignoreChanges = needs.flatMap((need) => need.remedy.action.ignoreChanges ?? []);
  const computed = new Set(needs.flatMap((need) => need.remedy.action.set?.computed_fields ?? []));
  const what = forces
    ? `${some(actors)} takes over fields that are set here`
    : `${some(fields)} set by ${some(actors)}`;
  const settings: RuleSettings = {
    id,
    match,
    ...remedy?.action,
    ...(ignoreChanges.length > 0 && { ignoreChanges }),
    ...(computed.size > 0 && { set: { computed_fields: [...computed] } }),
    comment: `${id}: ${what}`.replace(/[\s\p{Cc}]+/gu, " "),
  };
  return { id, settings, yaml: ruleYaml(settings), findings };
}

function freeId(name: string, taken: Set<string>): string {
  const base = (name.toLowerCase().match(/[a-z\d]+/g) ?? ["drift"]).slice(0, 8).join("-");
  let id = base;
  for (let suffix = 2; taken.has(id); suffix++) id = `${base}-${suffix}`;
  taken.add(id);
  return id;
}

function settingsChange(tree: Tree, rules: RuleSettings[]): FileChange {
  const { path, entry } = follow(tree, SETTINGS_FILE);
  const bytes = entry?.type === "file" ? tree.read(path) : undefined;
  if (bytes && !isUtf8(bytes)) {
    throw new UserError(`${SETTINGS_FILE} is not UTF-8, so its other bytes could not be kept`, {
      hint: "Save it as UTF-8.",
    });
  }
  const before = bytes?.toString("utf8");
  return { path: nameIn(tree, path), before, after: addRules(before ?? "", rules) };
}

function commitMessage(rules: ProposedRule[], { fixed }: FixPlan): string {
  const ids = [...new Set([...rules.map((rule) => rule.id), ...fixed.map((violation) => violation.rule)])];
  const lines = ids.map((id) => {
    const edited = fixed.filter((violation) => violation.rule === id);
    const files = new Set(edited.map((violation) => violation.file)).size;
    const title = rules.find((rule) => rule.id === id)?.settings.comment ?? id;
    return `- ${title} (${count(edited.length, "resource")} in ${count(files, "file")})`;
  });
  return `Settle drift with ${ids.length === 1 ? `the rule ${ids[0]}` : `${ids.length} rules`}\n\n${lines.join("\n")}\n`;
}
