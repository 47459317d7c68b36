/** Judges the edits of new rules, from a stack's plans before and after them. All of it is pure. */

import { formatAttribute } from "../../provider/differences.ts";
import { identityOf } from "../../provider/identity.ts";
import type { Observation } from "../proof/observation.ts";
import { type Flaw, knownDifferences, resourcesIn, sideEffects } from "../proof/side-effects.ts";
import type { RuleFinding } from "./remedy.ts";

/** `findings` are those of this stack that the rules are for. */
export function flawsInRules(
  before: Observation,
  after: Observation,
  findings: readonly RuleFinding[],
): (Flaw & { finding?: RuleFinding })[] {
  const resources = resourcesIn(after);
  // Forcing a conflict leaves the difference, for the next apply to settle.
  const isForced = ({ address, type }: RuleFinding): boolean =>
    identityOf(type, resources.get(address)?.change.after)?.force === true;
  const standing = findings.filter((finding) => {
    const { address, type, path } = finding;
    const differences = knownDifferences(resources.get(address));
    return !isForced(finding) && differences.some(({ steps }) => formatAttribute(type, steps) === path);
  });
  return [
    ...standing.map((finding) => ({ finding, reason: "leaves the difference in the plan" })),
    ...sideEffects(before, after, { settles: () => true, adds: () => false, exempt: [] }),
  ];
}
