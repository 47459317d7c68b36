/** What the API says of halts and waves. */
import { waveOf } from "../../fleet/settings/rollout.ts";
import type { Fleet } from "../../fleet/stack.ts";
import type { Gate } from "../../reconcile/rollout/gate.ts";
import type { Rollout } from "../../reconcile/rollout/rollout.ts";
import type { StackStatus } from "../../reconcile/status.ts";
import type { GateView, RolloutView } from "../api-types.ts";

export function isGated({ hold }: Pick<StackStatus, "hold">): boolean {
  return hold?.objections.some(({ guard }) => guard === "rollout") === true;
}

/** A stack that waits for a dependency first, or is held by a guard, stands at no gate yet. */
export function rolloutOf(
  { stacks, settings }: Pick<Fleet, "stacks" | "settings">,
  statuses: Pick<StackStatus, "path" | "hold">[],
  rollout: Rollout,
  now: number,
): RolloutView {
  const gated = new Set(statuses.filter(isGated).map(({ path }) => path));
  const gates = new Map<string, { gate: Gate; stacks: string[] }>();
  for (const stack of stacks) {
    const gate = gated.has(stack.path) ? rollout.gateOf(stack, now) : undefined;
    if (!gate) continue;
    const key = [gate.approval.id, ...gate.reasons].join("\n");
    const known = gates.get(key) ?? { gate, stacks: [] };
    known.stacks.push(stack.path);
    gates.set(key, known);
  }

  const { waves, maxFailures } = [...gates.values()].find(({ gate }) => gate.former)?.gate.former ?? settings.rollout;
  const members: string[][] = waves.length > 0 ? [...waves.map(() => []), []] : [];
  for (const { path } of stacks) members[waveOf(waves, path)]?.push(path);
  const view: RolloutView = {
    maxFailures,
    halts: [],
    waves: members.map((own, index) => ({ ...waves[index], stacks: own, waits: [] })),
  };
  for (const { gate, stacks: waiting } of gates.values()) {
    const { cause, until } = gate;
    const common: GateView = { approval: gate.approval.id, reason: gate.reasons.join("\n"), stacks: waiting };
    if ("broken" in cause) view.halts.push({ ...common, ...cause });
    else {
      const soakEndsAt = until === undefined ? undefined : new Date(until).toISOString();
      view.waves[cause.wave]?.waits.push({ ...common, awaited: cause.awaited, soakEndsAt });
    }
  }
  // The wave of all other stacks is there only if there are any.
  if (view.waves.at(-1)?.stacks.length === 0) view.waves.pop();
  return view;
}
