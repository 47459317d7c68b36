/** `fix --from-drift`: proposes rules, and withdraws each one that a plan or a dry run shows to do harm or no good. */

import { shorten } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { actionOf } from "../../engine/formats/plan.ts";
import { withoutKeys } from "../../provider/configuration.ts";
import type { StackFinding, Unresolved } from "../../rules/from-drift/needs.ts";
import { type Proposal, proposeRules, type RuleChoice } from "../../rules/from-drift/propose.ts";
import type { RuleFinding } from "../../rules/from-drift/remedy.ts";
import { flawsInRules } from "../../rules/from-drift/verdict.ts";
import type { Observation } from "../../rules/proof/observation.ts";
import type { Flaw } from "../../rules/proof/side-effects.ts";
import { type ProofOptions, Prover } from "./prover.ts";

const LONGEST_REASON = 600;

/** As `proposeRules`. The rules on offer are proved too, so that accepting one holds no surprise, unless a person has chosen already. */
export async function provenRules(
  checkout: Checkout,
  findings: ReadonlyMap<string, readonly RuleFinding[]>,
  accept: readonly string[],
  { choose, ...options }: ProofOptions & { choose?: RuleChoice | undefined },
): Promise<Proposal> {
  const { tree, fleet } = checkout;
  const prover = new Prover(checkout, options);
  const withdrawn: Unresolved[] = [];
  let proposal = proposeRules(tree, fleet, findings, accept, { choose });
  for (;;) {
    const left = new Map(
      [...findings].map(([stack, all]) => [
        stack,
        all.filter((one) => !withdrawn.some(({ finding }) => finding === one)),
      ]),
    );
    const propose = (ids: readonly string[]): Proposal =>
      proposeRules(tree, fleet, left, ids, { strict: false, choose });
    if (withdrawn.length > 0) proposal = propose(accept);
    const offers = choose ? [] : proposal.offers.map(({ id }) => id);
    const flawed = await refuted(checkout, prover, proposal);
    if (flawed.length === 0 && offers.length > 0) {
      flawed.push(...(await refuted(checkout, prover, propose([...accept, ...offers]), proposal.settles)));
    }
    if (flawed.length === 0) return { ...proposal, unresolved: [...proposal.unresolved, ...withdrawn] };
    withdrawn.push(...flawed);
  }
}

/** The findings whose rules do not hold up. Those in `proved` are known to be without fault. */
async function refuted(
  { fleet }: Checkout,
  prover: Prover,
  { edits, settles }: Proposal,
  proved: StackFinding[] = [],
): Promise<Unresolved[]> {
  const suspects = settles.filter(({ finding }) => !proved.some((one) => one.finding === finding));
  if (edits.length === 0 || suspects.length === 0) return [];
  const findingsIn = (path: string): RuleFinding[] =>
    settles.flatMap(({ stack, finding }) => (stack === path ? finding : []));
  const moved = prover.movedBy(edits);
  const after = await prover.withChanges(edits, moved, ({ path }) => ({
    applies: findingsIn(path).map(({ address }) => address),
  }));
  // A plan with nothing in it needs no other to be compared with.
  const doubtful = fleet.stacks.filter(({ path }) => after.has(path) && !isEmpty(after.get(path)));
  const before = await prover.asTheyAre(doubtful);

  const unresolved = new Map<RuleFinding, Unresolved>();
  for (const [path, earlier] of before) {
    const now = after.get(path) as Observation | string;
    for (const flaw of flawsOf(path, earlier, now, findingsIn(path))) {
      const reason = shorten(`the rule ${flaw.reason}`, LONGEST_REASON);
      for (const one of blamed(suspects, path, flaw)) unresolved.set(one.finding, { ...one, reason });
    }
  }
  return [...unresolved.values()];
}

function flawsOf(
  path: string,
  before: Observation | string,
  after: Observation | string,
  findings: RuleFinding[],
): Flaw[] {
  if (typeof before === "string") return [{ reason: `cannot be proved, since ${path} cannot be planned: ${before}` }];
  if (typeof after === "string") return [{ reason: `makes the plan of ${path} fail: ${after}` }];
  const flaws = flawsInRules(before, after, findings);
  return flaws.map((flaw) => ({ ...flaw, reason: after.secrets.mask(flaw.reason) }));
}

/** The narrowest set of findings whose rules can account for a flaw. */
function blamed(suspects: StackFinding[], path: string, flaw: Flaw & { finding?: RuleFinding }): StackFinding[] {
  const blockOf = (address = ""): string => withoutKeys(address).split(".").slice(-2).join(".");
  const ofStack = suspects.filter(({ stack }) => stack === path);
  const circles = [
    suspects.filter(({ finding }) => finding === flaw.finding),
    ofStack.filter(({ finding }) => finding.address === flaw.address),
    suspects.filter(({ finding }) => blockOf(finding.address) === blockOf(flaw.address)),
    ofStack,
  ];
  return circles.find((circle) => circle.length > 0) ?? suspects;
}

function isEmpty(observation: Observation | string | undefined): boolean {
  return typeof observation === "object" && !observation.plan.resource_changes?.some(actionOf);
}
