import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { shorten } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { groupIdOf } from "../../drift/report.ts";
import { code, codeBlock } from "../../forge/markdown.ts";
import { revisionTree } from "../../git/revision-tree.ts";
import { provenRules } from "../../reconcile/fix/from-drift.ts";
import type { ProofOptions } from "../../reconcile/fix/prover.ts";
import { findingsIn, type RuleFinding } from "../../rules/from-drift/needs.ts";
import { proposeRules } from "../../rules/from-drift/propose.ts";
import { patchOf } from "../../rules/patch.ts";
import type { DriftFix } from "../api-types.ts";
import type { Snapshot } from "../daemon/views.ts";
import type { Offer } from "./offer.ts";

const MOST_FILES_SHOWN = 300;

/**
 * What `fix --from-drift` would try, before any plan. Working it out reads the whole fleet, so callers share one answer
 * until the revision or the findings change.
 */
export function fixProposer(): (snapshot: Snapshot) => Promise<DriftFix> {
  let last: { key: string; fix: Promise<DriftFix> } | undefined;
  return ({ checkout, records }) => {
    const findings = findingsIn(records);
    const key = digest([checkout.head.id, [...findings]]);
    if (last?.key === key) return last.fix;
    const fix = propose(checkout, findings).catch((error: unknown) => {
      last = undefined;
      throw error;
    });
    last = { key, fix };
    return fix;
  };
}

async function propose(checkout: Checkout, findings: Map<string, RuleFinding[]>): Promise<DriftFix> {
  const tree = await revisionTree(checkout.repo, checkout.head.id);
  const { rules, changes } = proposeRules(tree, checkout.fleet, findings);
  return {
    rules: rules.map(({ id, yaml, findings: settled }) => ({
      id,
      yaml,
      groups: [...new Set(settled.map(({ finding }) => groupIdOf(finding)))],
    })),
    files: changes.slice(0, MOST_FILES_SHOWN).map((change) => ({ path: change.path, patch: patchOf(tree, change) })),
    omitted: Math.max(0, changes.length - MOST_FILES_SHOWN),
  };
}

/** The rules that plans in `copy` bear out. */
export async function offerRules(copy: Checkout, by: string, options: ProofOptions): Promise<Offer> {
  const { rules, changes, unresolved, message } = await provenRules(
    copy,
    findingsIn(await copy.ledger.stacks()),
    [],
    options,
  );
  const left = unresolved.map(
    ({ stack, finding, reason }) => `${stack}: ${finding.address} ${finding.path}: ${reason}`,
  );
  if (changes.length === 0) throw new UserError("no finding has a fix to propose", { hint: left[0] });
  const ids = rules.map(({ id }) => id);
  return {
    kind: "rules",
    subjects: ids,
    branch: `holdfast/drift-${digest([copy.repo.prefix, ids]).slice(0, 8)}`,
    changes,
    message,
    body: [
      `Opened at the request of ${code(by)}. It is the result of \`holdfast fix --from-drift\`.`,
      codeBlock(message.split("\n").slice(1).filter(Boolean)),
      ...rules.slice(0, 20).map(({ yaml }) => codeBlock([shorten(yaml.trimEnd(), 2000)], "yaml")),
      ...(left.length > 0 ? ["No rule settles these:", codeBlock(left.slice(0, 20))] : []),
    ],
  };
}
