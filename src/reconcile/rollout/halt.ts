/** A change that has broken `maxFailures` stacks goes no further unasked. */
import { digest } from "../../base/digest.ts";
import { count, some } from "../../base/words.ts";
import { covers, type Gate, type RolloutFacts } from "./gate.ts";
import type { SharedChange } from "./shared-changes.ts";

/** By stack, the halt that holds it. */
export function halts(changesOf: ReadonlyMap<string, SharedChange[]>, facts: RolloutFacts): Map<string, Gate> {
  const { fleet, records, approvals } = facts;
  const halted = [...new Set([...changesOf.values()].flat())]
    .filter(({ broken }) => broken.length >= fleet.settings.rollout.maxFailures)
    .sort((a, b) => b.broken.length - a.broken.length || (a.key < b.key ? -1 : 1));
  const gates = new Map<string, Gate>();
  for (const group of byFailures(halted)) {
    const gate = gateFor(group);
    for (const { key, pending, broken } of group) {
      const given = approvals.filter(({ changes }) => changes?.includes(key));
      const isFree = (path: string): boolean =>
        broken.includes(path) || given.some((approval) => covers(approval, records.get(path)));
      for (const path of pending) if (!gates.has(path) && !isFree(path)) gates.set(path, gate);
    }
  }
  return gates;
}

/** The files of one commit fail in the same stacks, and make one halt. Those with the most failures come first. */
function byFailures(changes: SharedChange[]): SharedChange[][] {
  const groups: SharedChange[][] = [];
  for (const change of changes) {
    const group = groups.find(([first]) => change.broken.every((path) => first?.broken.includes(path)));
    if (group) group.push(change);
    else groups.push([change]);
  }
  return groups;
}

function gateFor(group: SharedChange[]): Gate {
  const broken = group[0]?.broken ?? [];
  const inputs = some(group.map(({ input }) => input));
  const changes = group.map(({ key }) => key).sort();
  return {
    state: "held",
    reasons: [`the change to ${inputs} has failed in ${count(broken.length, "stack")}: ${some(broken, 5)}`],
    approval: { id: digest(["halt", changes]).slice(0, 12), changes },
    subject: `the rest of the change to ${inputs}`,
    cause: { inputs: group.map(({ input }) => input), broken },
  };
}
