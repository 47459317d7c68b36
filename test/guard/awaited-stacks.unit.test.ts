import { expect, test } from "vitest";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import type { Stack } from "../../src/fleet/stack.ts";
import type { LastAttempt, Objection, StackRecord } from "../../src/ledger/records.ts";
import { runsWithout, waitIsOver } from "../../src/run/guards/awaited-stacks.ts";
import { newId } from "../../src/run/run-id.ts";
import { appliedAt, attempt, pause, stackOf } from "../run/in-memory.ts";

const LATER = "2999-01-01T00:00:00.000Z";
const PROTECTED: Objection = { guard: "protected", reason: "" };
const awaits = (party: string): Objection => ({ guard: "ownership", reason: "", party, awaitsParty: true });
const held = (...objections: Objection[]): LastAttempt => attempt("held", { objections });

test.each<[string, Stack, Partial<StackRecord>, boolean]>([
  ["is independent", stackOf("b"), {}, true],
  ["has failed", stackOf("b"), { lastAttempt: attempt("failed") }, true],
  ["is held for a reason of its own", stackOf("b"), { lastAttempt: held(awaits("a"), PROTECTED) }, true],
  ["waited with earlier code", stackOf("b"), { lastAttempt: { ...held(awaits("a")), fingerprint: "old" } }, true],
  ["only waits itself", stackOf("b"), { lastAttempt: held(awaits("a")) }, false],
  ["is downstream", stackOf("b", { after: ["between"] }), {}, false],
  ["is in a later wave", stackOf("late"), {}, false],
  ["is manual", stackOf("b", { apply: "manual" }), {}, false],
  ["is paused", stackOf("b"), { paused: pause }, false],
])("whether a delete can wait for a stack that %s", (_, other, record, expected) => {
  const settings = parseSettings("rollout: { waves: [{ match: [a, b, between] }, { match: late }] }");
  const stacks = [stackOf("a"), stackOf("between", { after: ["a"] }), other];
  expect(runsWithout("a", { stacks, settings })(other, { path: other.path, ...record })).toBe(expected);
});

test.each<[string, Partial<StackRecord>, boolean]>([
  ["has not run", { applied: appliedAt("old") }, false],
  ["has converged", { applied: appliedAt("now", { at: LATER }) }, true],
  ["has failed", { lastAttempt: { ...attempt("failed"), at: LATER } }, false],
  ["has begun to wait too", { lastAttempt: { ...held(awaits("a")), at: LATER } }, true],
  ["was waiting already", { lastAttempt: held(awaits("a")) }, false],
])("whether the wait is over for a stack that %s", (_, record, expected) => {
  const records = new Map([["b", { path: "b", ...record }]]);
  expect(waitIsOver({ ...held(awaits("b")), run: newId() }, records)).toBe(expected);
});
