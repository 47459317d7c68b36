import { expect, test } from "vitest";
import type { Plan } from "../../src/engine/formats/plan.ts";
import type { OutsideInput, OutsideRecord } from "../../src/ledger/outside-inputs.ts";
import type { Applied, StackRecord } from "../../src/ledger/records.ts";
import { afterProbe, keyOf } from "../../src/outside/sightings.ts";
import { overdueAmong } from "../../src/reconcile/recheck.ts";
import type { ClaimedRun } from "../../src/run/context.ts";
import { echoesAfter, loopThrough, refuseFeedbackLoop, rewritesAfter } from "../../src/run/feedback-loops.ts";
import { AT, appliedAt, requestOf, stackOf } from "../run/in-memory.ts";

/** A stack whose Secrets `reads` have changed, after runs that each wrote one Secret or the outputs. */
function after(path: string, reads: string[], runs: string[], consumed = {}): StackRecord {
  const inputs = reads.map((name): OutsideInput => {
    const objects = { apiVersion: "v1", kind: "Secret", namespace: "n", name };
    return { name, source: { kind: "kubernetes", objects, part: "spec" }, access: { arguments: {} }, seen: "#new" };
  });
  let applied = appliedAt("now");
  for (const name of runs) {
    const change = { actions: ["update"], after: { metadata: [{ namespace: "n", name }] } };
    const resource = { address: "kubernetes_secret_v1.it", mode: "managed", type: "kubernetes_secret_v1", change };
    const plan = (name === "outputs" ? { output_changes: { it: change } } : { resource_changes: [resource] }) as Plan;
    applied = appliedAt("now", { consumed, outside: { inputs, rewrites: rewritesAfter(applied, requestOf(), plan) } });
  }
  return { path, applied };
}
const thrice = (name: string): string[] => [name, name, name];
const b = after("b", ["x"], thrice("y"));

test.each<[string, StackRecord, StackRecord[], string[] | undefined]>([
  ["two that feed each other", after("a", ["y"], thrice("x")), [b], ["b"]],
  ["three in a ring", after("a", ["z"], thrice("x")), [b, after("c", ["y"], thrice("z"))], ["c"]],
  ["a ring through outputs", after("a", ["y"], thrice("outputs")), [after("b", [], thrice("y"), { a: "1" })], ["b"]],
  ["two that settle after each rotation", after("a", ["y"], ["x", "w", "x", "w", "x"]), [b], undefined],
  ["a chain behind a secret that rotates often", after("a", ["token"], thrice("x")), [b], undefined],
  ["a change from outside the loop as well", after("a", ["y", "token"], thrice("x")), [b], undefined],
])("the writers in a loop, for %s", (_what, own, others, stacks) => {
  expect(loopThrough(own, [own, ...others])?.stacks).toEqual(stacks);
});

interface Turns {
  runs?: number;
  minutes?: number;
  actions?: string[];
  source?: OutsideInput["source"];
  movesAgain?: true;
}

test.each<[string, Turns, boolean]>([
  ["a secret that changes after each of six runs", {}, true],
  ["five runs", { runs: 5 }, false],
  ["a secret that rotates every ten minutes", { minutes: 10 }, false],
  ["runs that change nothing", { actions: ["no-op"] }, false],
  ["pushes to a module's branch", { source: { kind: "git", ref: "main" } }, false],
  ["a secret that changes again while the stack is stopped", { movesAgain: true }, false],
])("a loop that no plan shows is told by its timing: %s", async (_, turns, stops) => {
  const { runs = 6, minutes = 1, actions = ["update"], source = { kind: "vault", path: "secret/ping" } } = turns;
  const input: OutsideInput = { name: "secret/ping", source, access: { arguments: {} }, read: "#old" };
  const plan = { resource_changes: [{ mode: "managed", change: { actions } }] } as Plan;
  const at = new Date(Date.parse(AT) + minutes * 60_000).toISOString();
  const probe = (outside: OutsideRecord, version: string): Applied =>
    appliedAt("now", { outside: afterProbe(outside, new Map([[keyOf(input), { version, server: "" }]]), at) });
  let applied: Applied | undefined;
  for (let run = 0; run < runs; run++)
    applied = probe({ inputs: [input], echoes: echoesAfter(applied, requestOf(), plan) }, "#new");
  if (turns.movesAgain && applied?.outside) applied = probe(applied.outside, "#newer");
  const refusal = await refuseFeedbackLoop({
    record: { path: "app", applied },
    request: requestOf(),
  } as ClaimedRun).catch(String);
  expect(refusal ?? "").toMatch(stops ? /followed by a change to what it reads: secret\/ping$/ : /^$/);
});

test("a sync checks the eight stacks with unchecked inputs that have gone longest without a plan", () => {
  const HOUR = 3_600_000;
  const now = Date.parse(AT);
  const ago = (hours: number): string => new Date(now - hours * HOUR).toISOString();
  const outside = { inputs: [], planOnly: ["data.aws_ami"] };
  const aged = (path: string, hours: number): StackRecord => ({
    path,
    applied: appliedAt("now", { at: ago(hours), outside }),
  });
  const due = (all: StackRecord[], recheck: number | false = 24 * HOUR): string[] => [
    ...overdueAmong(
      all.map(({ path }) => stackOf(path)),
      new Map(all.map((one) => [one.path, one])),
      { recheck },
      now,
    ),
  ];
  const probed = { path: "probed", applied: appliedAt("now", { at: ago(99), outside: { inputs: [] } }) };
  const checked = { ...aged("checked", 99), drift: { findings: [], checkedAt: ago(1) } };
  expect(due([aged("young", 23), aged("old", 25), probed, checked])).toEqual(["old"]);
  expect(due([aged("old", 25)], false)).toEqual([]);
  const many = [31, 32, 33, 34, 35, 36, 37, 38, 39].map((hours) => aged(`${hours}`, hours));
  const failing = { ...aged("failing", 99), drift: { findings: [], failed: true as const } };
  expect(due([failing, ...many]).join()).toBe("39,38,37,36,35,34,33,32");
});
