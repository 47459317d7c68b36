/** Which parts of a plan an apply has done, from the engine's messages. All of it is pure. */
import { MASK } from "../base/secrets.ts";
import type { Message } from "../engine/formats/output.ts";
import type { PlannedChange, PlanSummary } from "../ledger/plan-records.ts";

/** How many steps the engine announces for an action. It makes imports, moves and the rest without a word. */
const STEPS: Partial<Record<PlannedChange["action"], number>> = { create: 1, update: 1, delete: 1, replace: 2 };

export type ApplyMessage = Pick<Message, "type" | "address">;

export interface Attempt {
  plan: PlanSummary;
  messages: ApplyMessage[];
  /** The engine has reported success. */
  finished?: boolean;
  /** Its last messages may be missing. */
  cutShort?: boolean;
}

export function isApplyMessage({ type, address }: ApplyMessage): boolean {
  return address !== undefined && /^apply_(start|complete|errored)$/.test(type);
}

/** The plan, with a `result` for each change whose fate the messages tell. */
export function withResults({ plan, messages, finished, cutShort }: Attempt): PlanSummary {
  const heard = new Map<string | undefined, string[]>();
  for (const { address, type } of messages) heard.set(address, [...(heard.get(address) ?? []), type]);
  const completed = (address: string): number =>
    heard.get(address)?.filter((type) => type === "apply_complete").length ?? 0;
  // A deposed object is deleted under the address of the one that has replaced it.
  const expected = new Map<string, number>();
  for (const { address, action } of plan.changes)
    expected.set(address, (expected.get(address) ?? 0) + (STEPS[action] ?? 0));

  const resultOf = ({ address, action }: PlannedChange): PlannedChange["result"] => {
    if (finished) return "done";
    if (!STEPS[action] || address.includes(MASK)) return undefined;
    if (!heard.has(address)) return cutShort ? undefined : "not started";
    if (heard.get(address)?.includes("apply_errored")) return "failed";
    return completed(address) >= (expected.get(address) ?? 0) ? "done" : "unfinished";
  };
  const marked = (changes: PlannedChange[]): PlannedChange[] =>
    changes.map((one) => ({ ...one, result: resultOf(one) }));
  const changes = marked(plan.changes);
  // Changes that were left out for size, or whose key is masked, are known by their messages alone.
  const unlisted = [...heard.keys()].filter(
    (address = "") => !expected.has(address) && !/(^|\.)data\./.test(address) && completed(address) > 0,
  );
  const done =
    changes.filter(({ result }) => result === "done").length + (finished ? (plan.omitted ?? 0) : unlisted.length);
  return { ...plan, changes, asked: plan.asked && marked(plan.asked), done: cutShort && done === 0 ? undefined : done };
}

/** The plan of a run's last try, and before it what earlier tries had done and it therefore lacks. */
export function afterEarlierTries(plan: PlanSummary, earlier: Attempt[]): PlanSummary {
  const before = earlier.flatMap((attempt) => withResults(attempt).changes).filter(({ result }) => result === "done");
  if (before.length === 0) return plan;
  const counts = { ...plan.counts };
  for (const { action } of before) counts[action] = (counts[action] ?? 0) + 1;
  const done = plan.done === undefined ? undefined : plan.done + before.length;
  return {
    ...plan,
    counts,
    done,
    changes: [...before, ...plan.changes],
    asked: plan.asked && [...before, ...plan.asked],
  };
}
