import { expect, test } from "vitest";
import type { Stack } from "../../src/fleet/stack.ts";
import type { Health } from "../../src/ledger/health.ts";
import { archivedForm, listedForm } from "../../src/ledger/history/clip.ts";
import { repeatedBy } from "../../src/ledger/history/retention.ts";
import type { PlannedChange, PlanSummary } from "../../src/ledger/plan-records.ts";
import type { Applied, RunRecord, StackRecord } from "../../src/ledger/records.ts";
import { afterEarlierTries, withResults } from "../../src/run/apply-progress.ts";
import { lastGood, replacedBy } from "../../src/run/last-good.ts";

const planOf = (action: PlannedChange["action"], address = "a.b"): PlanSummary => ({
  counts: { [action]: 1 },
  changes: [{ address, action, attributes: [] }],
  outputs: [],
});
const said = (...types: string[]) => types.map((type) => ({ type: `apply_${type}`, address: "a.b" }));
const runOf = (id: string, rest: Partial<RunRecord> = {}): RunRecord => ({
  ...{ id, stack: "app", intent: "apply", revision: { id: "1" }, startedAt: "", endedAt: "" },
  ...{ outcome: "failed", reasons: ["no route at 2026-01-31T14:02:59Z after 1m30s"], ...rest },
});
const commit = (id: string, text = "") => ({ id, author: text, email: text, time: "", subject: text });

test.each([
  ["create", said("start", "complete"), false, "done", 1],
  ["create", said("start", "errored"), false, "failed", 0],
  ["update", said("start"), false, "unfinished", 0],
  ["delete", said(), false, "not started", 0],
  ["delete", said(), true, undefined, undefined],
  ["replace", said("start", "complete"), false, "unfinished", 0],
  ["replace", said("start", "complete", "start", "errored"), false, "failed", 0],
  ["replace", said("start", "complete", "start", "complete"), false, "done", 1],
  ["move", said(), false, undefined, 0],
] as const)("%s with %j, cut short: %s, is %s", (action, messages, cutShort, result, done) => {
  const plan = withResults({ plan: planOf(action), messages, cutShort });
  expect([plan.changes[0]?.result, plan.done]).toEqual([result, done]);
});

test("a run that succeeds at its second try keeps what the first had done", () => {
  const first = { plan: planOf("create"), messages: said("start", "complete") };
  expect(afterEarlierTries(planOf("create", "c.d"), [first])).toMatchObject({
    counts: { create: 2 },
    changes: [{ address: "a.b" }, { address: "c.d" }],
  });
});

test.each<[string, Partial<RunRecord>, boolean]>([
  ["other times in its error", { reasons: ["no route at 2026-01-31T14:09:00Z after 2.5s"] }, true],
  ["a later revision that does not touch it", { revision: { id: "2" } }, true],
  ["another error", { reasons: ["forbidden"] }, false],
  ["a new commit", { commits: [commit("2")] }, false],
  ["changes of its own", { plan: { ...planOf("create"), done: 1 } }, false],
  ["an approval", { approvedBy: "ada" }, false],
])("a failure with %s: %#", (_what, differences, repeats) => {
  const check = runOf("2", { intent: "drift", outcome: "planned" });
  expect(repeatedBy(runOf("3", differences), [check, runOf("1")])?.id).toBe(repeats ? "1" : undefined);
});

test("the largest runs fit a Kubernetes object uncompressed, and keep their addresses", () => {
  const text = (length: number) => "漢".repeat(length);
  const changes = Array.from({ length: 60 }, (_, n) => ({
    address: `terraform_data.n${n}`,
    action: "update" as const,
    attributes: [{ path: "input", after: text(400) }],
  }));
  const run = runOf("1", {
    reasons: Array(50).fill(text(3000)),
    hold: { objections: Array(50).fill({ guard: "policy", reason: text(3000) }) },
    commits: Array(50).fill(commit("a".repeat(40), text(100))),
    plan: { counts: { update: 60 }, changes, outputs: Array(500).fill(text(20)) },
  });
  const bytes = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
  expect(bytes(Array(30).fill(listedForm(run)))).toBeLessThan(1000 * 1024);
  const archived = archivedForm(Array(105).fill(run));
  expect(bytes(archived)).toBeLessThan(1000 * 1024);
  expect(archived[0]?.plan?.changes[0]).toEqual(changes[0]);
  expect(archived.at(-1)?.plan?.changes[0]).toMatchObject({ address: "terraform_data.n0" });
});

const stackAt = (fingerprint: string) => ({ fingerprint, inputs: [{ name: "main.tf", hash: fingerprint }] }) as Stack;

/** A stack that was applied at `b`, after `a`. */
function recordAtB(status: Health): StackRecord {
  const replaced = { revision: { id: "a" }, fingerprint: "a", changed: ["old.tf"] };
  const applied = { run: "2", revision: { id: "b" }, fingerprint: "b", inputs: { "main.tf": "b" }, replaced };
  return {
    path: "app",
    applied: applied as unknown as Applied,
    health: { change: "2", status, reasons: [], since: "" },
  };
}

test.each([
  ["healthy", "c", "b"],
  ["healthy", "b", undefined],
  ["unhealthy", "b", "a"],
  ["unhealthy", "c", "a"],
  ["unhealthy", "a", undefined],
] as const)("a stack that is %s at b, with git at %s, goes back to %s", (health, now, expected) => {
  expect(lastGood(stackAt(now), recordAtB(health))?.revision.id).toBe(expected);
  expect(replacedBy(stackAt(now), recordAtB(health), false)?.revision.id).toBe(expected);
});

test("a run that changes nothing leaves the way back as it was", () => {
  expect(replacedBy(stackAt("c"), recordAtB("progressing"), true)).toMatchObject({
    revision: { id: "a" },
    changed: ["old.tf", "main.tf"],
  });
});
