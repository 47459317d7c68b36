import { count, shellCommand } from "../../base/words.ts";
import { provenRules } from "../../reconcile/fix/from-drift.ts";
import { findingsIn } from "../../rules/from-drift/needs.ts";
import type { Proposal, ProposedRule } from "../../rules/from-drift/propose.ts";
import type { Context } from "../command.ts";
import { type Fix, UNRECORDED_HOLDS } from "../output/rule-report.ts";
import { color, indent, printable } from "../output/style.ts";
import { withProof } from "../proof.ts";

export async function fixFromDrift(context: Context, accept: string[], dryRun: boolean): Promise<Fix> {
  const { tree, proposal } = await withProof(context, dryRun, async (checkout, options) => ({
    tree: checkout.tree,
    proposal: await provenRules(checkout, findingsIn(await checkout.ledger.stacks()), accept, options),
  }));
  const { rules, offers, unresolved, message } = proposal;
  return {
    tree,
    plan: proposal,
    json: {
      rules: rules.map(toJson),
      offers: offers.map(toJson),
      unresolved: unresolved.map(({ stack, finding: { address, path }, reason }) => ({ stack, address, path, reason })),
      message,
    },
    preface: rules.map((rule) => `${color.green("new rule")}  ${evidenceOf(rule)}\n${indent(rule.yaml.trimEnd(), 2)}`),
    advice: adviceOn(proposal),
    idle: `The ledger has no findings that call for a change. holdfast drift looks for new ones.\n${UNRECORDED_HOLDS}`,
    needsPerson: offers.length + unresolved.length > 0,
  };
}

function toJson({ settings, findings }: ProposedRule): object {
  return { ...settings, findings: findings.map(({ stack, finding: { address, path } }) => ({ stack, address, path })) };
}

function evidenceOf({ findings }: ProposedRule): string {
  return `for ${count(findings.length, "finding")} in ${count(new Set(findings.map(({ stack }) => stack)).size, "stack")}`;
}

function stakeOf({ settings }: ProposedRule): string {
  if (settings.set?.["field_manager.force_conflicts"]) return "the next apply would undo a person's change";
  return settings.declared
    ? "git sets this field too, and would no longer decide it"
    : "git would no longer decide this field";
}

function adviceOn({ changes, offers, unresolved, message }: Proposal): string[] {
  const created = changes.find(({ before }) => before === undefined);
  const review = `${created ? `${created.path} is new, so git add it. ` : ""}Review the change with git diff HEAD.`;
  return [
    ...offers.map((offer) =>
      [
        `${color.yellow("offered")}  ${evidenceOf(offer)}: ${stakeOf(offer)}`,
        indent(offer.yaml.trimEnd(), 2),
        `  take it: ${shellCommand("holdfast", "fix", "--from-drift", "--accept", offer.id)}`,
      ].join("\n"),
    ),
    unresolved
      .map(
        ({ stack, finding, reason }) =>
          `${color.yellow("no rule")}  ${printable(`${stack}: ${finding.address} ${finding.path}: ${reason}`)}`,
      )
      .join("\n"),
    message && `${review} A commit message for it:\n\n${indent(printable(message).trimEnd(), 2)}`,
  ];
}
