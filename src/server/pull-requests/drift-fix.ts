import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { shorten } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { groupIdOf } from "../../drift/report.ts";
import { codeBlock } from "../../forge/markdown.ts";
import { revisionTree } from "../../git/revision-tree.ts";
import { provenRules } from "../../reconcile/fix/from-drift.ts";
import type { ProofOptions } from "../../reconcile/fix/prover.ts";
import { findingsIn } from "../../rules/from-drift/needs.ts";
import { type ProposedRule, proposeRules, type RuleChoice } from "../../rules/from-drift/propose.ts";
import type { RuleFinding } from "../../rules/from-drift/remedy.ts";
import { patchOf } from "../../rules/patch.ts";
import type { DriftFix } from "../api-types.ts";
import type { Snapshot } from "../daemon/views.ts";
import { branchFor, introduction, type Offer, section } from "./offer.ts";

const MOST_FILES_SHOWN = 300;
const ANSWERS_KEPT = 8;

type Findings = Map<string, RuleFinding[]>;

/**
 * What `fix --from-drift` would try, before any plan. Working it out reads the whole fleet, so callers share the answer
 * for a choice of rules until the revision or the findings change.
 */
export function fixProposer(): (snapshot: Snapshot, rules: string[] | undefined) => Promise<DriftFix> {
  const answers = new Map<string, Promise<DriftFix>>();
  return ({ checkout, records }, rules) => {
    const findings = findingsIn(records);
    const key = digest([checkout.head.id, [...findings], rules?.toSorted()]);
    const fix =
      answers.get(key) ??
      propose(checkout, findings, rules).catch((error: unknown) => {
        answers.delete(key);
        throw error;
      });
    answers.set(key, fix);
    for (const old of [...answers.keys()].slice(0, -ANSWERS_KEPT)) answers.delete(old);
    return fix;
  };
}

async function propose(checkout: Checkout, findings: Findings, ids: string[] | undefined): Promise<DriftFix> {
  const tree = await revisionTree(checkout.repo, checkout.head.id);
  const rules: DriftFix["rules"] = [];
  const choose: RuleChoice = ({ id, yaml, findings: settled }, optional) => {
    rules.push({ id, yaml, groups: [...new Set(settled.map(({ finding }) => groupIdOf(finding)))], optional });
    return ids?.includes(id) ?? !optional;
  };
  const { changes } = proposeRules(tree, checkout.fleet, findings, [], { choose });
  return {
    rules,
    files: changes.slice(0, MOST_FILES_SHOWN).map((change) => ({ path: change.path, patch: patchOf(tree, change) })),
    omitted: Math.max(0, changes.length - MOST_FILES_SHOWN),
  };
}

/** A rule's id can pass to another once a proof has withdrawn it, so the chosen ones are known by their findings. */
function choiceOf({ tree, fleet }: Checkout, findings: Findings, ids: string[]): RuleChoice {
  const { rules } = proposeRules(tree, fleet, findings, [], { choose: ({ id }) => ids.includes(id) });
  const stray = ids.find((id) => !rules.some((rule) => rule.id === id));
  if (stray !== undefined) throw new UserError(`no rule ${stray} is proposed`, { hint: "look at the drift again" });
  const kindOf = ({ settings }: ProposedRule): string => Object.keys(settings.set ?? {}).join();
  return (rule) =>
    rules.some(
      (chosen) =>
        kindOf(chosen) === kindOf(rule) &&
        rule.findings.every(({ finding }) => chosen.findings.some((one) => one.finding === finding)),
    );
}

/** Those of the chosen rules that plans in `copy` bear out. With no choice, all that are not optional. */
export async function offerRules(
  copy: Checkout,
  { rules: chosen, by }: { rules: string[] | undefined; by: string },
  options: ProofOptions,
): Promise<Offer> {
  const findings = findingsIn(await copy.ledger.stacks());
  const choose = chosen && choiceOf(copy, findings, chosen);
  const { rules, changes, unresolved, message } = await provenRules(copy, findings, [], { ...options, choose });
  const left = unresolved.map(
    ({ stack, finding, reason }) => `${stack}: ${finding.address} ${finding.path}: ${reason}`,
  );
  if (changes.length === 0) throw new UserError("no finding has a fix to propose", { hint: left[0] });
  const ids = rules.map(({ id }) => id);
  return {
    kind: "rules",
    subjects: ids,
    branch: branchFor("drift", copy, ids),
    changes,
    message,
    body: [
      introduction(by, ["fix", "--from-drift"]),
      codeBlock(message.split("\n").slice(1).filter(Boolean)),
      ...rules.slice(0, 20).map(({ yaml }) => codeBlock([shorten(yaml.trimEnd(), 2000)], "yaml")),
      ...section("No rule settles these:", left),
    ],
  };
}
