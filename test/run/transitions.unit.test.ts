import { expect, test } from "vitest";
import type { StackRecord } from "../../src/ledger/records.ts";
import type { Outcome } from "../../src/run/outcome.ts";
import type { RunRequest } from "../../src/run/request.ts";
import * as transitions from "../../src/run/transitions.ts";
import { AT, appliedAt, approval, attempt, journal, pause, requestOf, revision } from "./in-memory.ts";

const hold = { approval: "id", objections: [] };
const held = { lastAttempt: attempt("held", hold), approval };
const attempted = { revision, kind: "terraform" as const, fingerprint: "now" };
const requested = { by: "ada", at: AT, force: false, fingerprint: "now" };
const applied = appliedAt("now");

function ended(
  before: Partial<StackRecord>,
  outcome: Partial<Outcome>,
  request: Partial<RunRequest> = {},
): StackRecord {
  const record = Object.freeze({ path: "app", journal, ...before });
  return transitions.runEnded(
    record,
    requestOf(request),
    { outcome: "applied", reasons: [], ...outcome },
    { journal, at: AT },
  );
}

test.each<[string, Partial<StackRecord>, Partial<Outcome>, object]>([
  ["an apply clears all that was open", { ...held, attempted, requested }, { applied }, { applied }],
  ["a pause outlasts an apply", { paused: pause }, { applied }, { applied, paused: pause }],
  [
    "an apply whose inputs changed stays pending",
    {},
    { applied, unsettled: "edited" },
    { applied, lastAttempt: ["pending", 1] },
  ],
  [
    "failures are counted",
    { lastAttempt: attempt("failed"), attempted },
    { outcome: "failed" },
    { attempted, lastAttempt: ["failed", 2] },
  ],
  [
    "a hold starts the count again",
    { lastAttempt: attempt("failed") },
    { outcome: "held", hold },
    { lastAttempt: ["held", 0] },
  ],
  [
    "an approval of the held plan stands",
    { approval },
    { outcome: "held", hold },
    { approval, lastAttempt: ["held", 0] },
  ],
  [
    "that of another plan goes",
    { approval },
    { outcome: "held", hold: { ...hold, approval: "new" } },
    { lastAttempt: ["held", 0] },
  ],
  [
    "a kill is kept for recovery",
    {},
    { outcome: "failed", abrupt: true },
    { interrupted: [{ ...journal, endedBy: AT }], lastAttempt: ["failed", 1] },
  ],
  [
    "an interrupt leaves a request standing",
    { requested },
    { outcome: "interrupted" },
    { requested, lastAttempt: ["pending", 1] },
  ],
  ["a failure answers it", { requested }, { outcome: "failed" }, { lastAttempt: ["failed", 1] }],
  [
    "a pause before the apply changes nothing",
    { ...held, requested },
    { outcome: "interrupted", deferred: "paused" },
    { approval, requested, lastAttempt: ["held", 0] },
  ],
  [
    "a pause between two tries leaves the first one's work pending",
    { attempted },
    { outcome: "interrupted", deferred: "paused" },
    { attempted, lastAttempt: ["pending", 1] },
  ],
  ["a destroy leaves no record", { applied, ...held }, { outcome: "destroyed" }, {}],
])("%s", (_name, before, outcome, expected) => {
  const { lastAttempt, ...rest } = ended(before, outcome);
  expect({ ...rest, lastAttempt: lastAttempt && [lastAttempt.state, lastAttempt.failures] }).toEqual({
    path: "app",
    ...expected,
  });
});

test.each<[string, Partial<typeof requested>, string | undefined, boolean]>([
  ["that the run was started for", { force: true, fingerprint: "other" }, AT, false],
  ["for the same code, made during the run", {}, undefined, false],
  ["for newer code", { fingerprint: "newer" }, undefined, true],
  ["to force, made during the run", { force: true }, undefined, true],
])("after a run, a request %s", (_name, request, answers, stands) => {
  expect(ended({ requested: { ...requested, ...request } }, { applied }, { answers }).requested !== undefined).toBe(
    stands,
  );
});

test("an `exec` keeps a hold unless it may have changed state", () => {
  expect(ended(held, { outcome: "unchanged" }, { intent: "exec" })).toEqual({ path: "app", ...held });
  expect(ended(held, { unsettled: "import" }, { intent: "exec" }).lastAttempt?.state).toBe("pending");
});

test("an apply spends its approval as it starts, and does not start after a pause", () => {
  expect(transitions.applyStarted({ path: "app", approval }, journal, requestOf())).toEqual({
    path: "app",
    journal,
    attempted,
  });
  const paused = { path: "app", approval, paused: pause };
  expect(transitions.applyStarted(paused, journal, requestOf())).toBe(paused);
});

test("of many dead runs, those that may have created something are all kept", () => {
  let record: StackRecord = { path: "app" };
  for (let index = 0; index < 10; index++) {
    const dead = { ...journal, run: `${index}`, creates: index === 1 ? [{ address: "a", type: "t" }] : [] };
    record = transitions.deadRunRecovered(record, dead, { abrupt: true, applied: false, fingerprint: "now", at: AT });
  }
  expect(record.interrupted?.map(({ run }) => run).join("")).toBe("156789");
});

test("an approval takes only to the hold with its id, and a second request keeps the first one's force", () => {
  const record = { path: "app", lastAttempt: attempt("held", hold) };
  expect(transitions.approved(record, { ...approval, id: "other" })).toBe(record);
  expect(transitions.approved(record, approval).approval).toBe(approval);
  const forced = transitions.syncRequested(record, { ...requested, force: true });
  expect(transitions.syncRequested(forced, { ...requested, by: "bo" }).requested).toMatchObject({
    by: "bo",
    force: true,
  });
});

test("a Job with no result fails an apply or a check, and leaves the journal for recovery", () => {
  const failed = (intent: RunRequest["intent"]): StackRecord =>
    transitions.runnerFailed({ path: "app", journal }, requestOf({ intent }), ["no node"], AT);
  expect(failed("apply")).toMatchObject({ journal, lastAttempt: { state: "failed", reasons: ["no node"] } });
  expect(failed("drift")).toEqual({ path: "app", journal, drift: { findings: [], failed: true } });
});

test("asking for a destroy's plan keeps an approval only while its hold stands", () => {
  const destroy = { approval: approval.id, objections: [{ guard: "destroy" as const, reason: "" }] };
  const after = (lastAttempt: StackRecord["lastAttempt"]) =>
    transitions.destroyRequested({ path: "app", applied, approval, lastAttempt }, { by: "ada", at: AT }).approval;
  expect(after(attempt("held", destroy))).toEqual(approval);
  expect(after(attempt("failed"))).toBeUndefined();
});
