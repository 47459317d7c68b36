import fc from "fast-check";
import { expect, test } from "vitest";
import { Secrets } from "../../src/base/secrets.ts";
import { redactFinding } from "../../src/drift/finding.ts";
import { settled, withAttempt } from "../../src/drift/live/baseline.ts";
import { Hasher } from "../../src/drift/live/hasher.ts";
import { versionsOf, withFoldedChange } from "../../src/drift/live/live-changes.ts";
import { divergencesOf } from "../../src/drift/live/three-way.ts";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import type { State } from "../../src/engine/formats/state.ts";
import { judgeReverts } from "../../src/guard/revert.ts";
import type { LiveChange } from "../../src/ledger/drift-records.ts";
import { stackOf } from "../run/in-memory.ts";

const hasher = new Hasher("salt");

function update(before: unknown, after: unknown, more = {}): ResourceChange {
  const names = { address: "cloud_thing.a", type: "cloud_thing", name: "a", provider_name: "cloud" };
  return { ...names, mode: "managed", change: { actions: ["update"], before, after, ...more } };
}

function moves(applied: object, live: object, wanted: object): string[] {
  return divergencesOf(update(live, wanted), [hasher.value(applied) ?? {}], hasher).map(
    ({ moved, difference: { found, wanted } }) =>
      `${moved}: ${JSON.stringify(found)} to ${JSON.stringify(wanted)}`.replaceAll('"', ""),
  );
}

/** `env("A=1 B=2")`. */
const env = (text: string) => ({
  env: text.split(" ").flatMap((one) => (one ? [{ name: one.split("=")[0], value: one.split("=")[1] }] : [])),
});
const service = (app: string) => ({ spec: [{ selector: { app }, port: [{ port: 80 }] }] });
const rules = (...ports: number[]) => ({ rule: ports.map((from) => ({ from, protocol: "tcp" })) });

test.each<[string, object, object, object, string[]]>([
  ["a commit", { a: 1 }, { a: 1 }, { a: 2 }, ["git: 1 to 2"]],
  ["a live edit", { a: 1 }, { a: 2 }, { a: 1 }, ["live: 2 to 1"]],
  ["both", { a: 1 }, { a: 2 }, { a: 3 }, ["both: 2 to 3"]],
  ["a switch that was unset", {}, { on: true }, { on: false }, ["live: true to false"]],
  ["a switch that was turned off", { on: true }, { on: false }, { on: true }, ["live: false to true"]],
  ["a key added live", { m: { a: 1 } }, { m: { a: 1, b: 2 } }, { m: { a: 1 } }, ["live: 2 to undefined"]],
  ["a key removed in git", { m: { a: 1, b: 2 } }, { m: { a: 1, b: 2 } }, { m: { a: 1 } }, ["git: 2 to undefined"]],
  [
    "an edit behind an insert",
    env("A=1"),
    env("A=2"),
    env("B=1 A=1"),
    ["git: undefined to {name:B,value:1}", "live: 2 to 1"],
  ],
  ["an element removed live", env("A=1 B=1"), env("B=1"), env("A=1 B=1"), ["live: undefined to {name:A,value:1}"]],
  ["the last element removed live", env("A=1"), env(""), env("A=1"), ["live: undefined to {name:A,value:1}"]],
  [
    "an element added on each side",
    env("A=1"),
    env("Z=1 A=1"),
    env("A=1 B=2"),
    ["live: {name:Z,value:1} to undefined"],
  ],
  ["the first element on each side", env(""), env("Z=1"), env("B=2"), ["live: {name:Z,value:1} to undefined"]],
  ["the same element added on each side", env(""), env("B=1"), env("B=2"), ["both: 1 to 2"]],
  ["an element renamed in git", env("A=1"), env("A=1"), env("B=1"), ["git: A to B"]],
  [
    "a block with a list that is named as a key is",
    service("blue"),
    service("green"),
    service("blue"),
    ["live: green to blue"],
  ],
  ["a rule with no key added live", rules(80), rules(22, 80), rules(80), ["live: {from:22,protocol:tcp} to undefined"]],
  [
    "a block added live that sets only false",
    { b: [] },
    { b: [{ on: false }] },
    { b: [] },
    ["live: {on:false} to undefined"],
  ],
  [
    "such a block removed in git",
    { b: [{ on: false }] },
    { b: [{ on: false }] },
    { b: [] },
    ["git: {on:false} to undefined"],
  ],
  [
    "a block that git has caught up with",
    { b: [] },
    { b: [{ id: 1, on: false }] },
    { b: [{ id: 1, on: true }] },
    ["git: false to true"],
  ],
  ["a set that a commit reorders", rules(80, 443), rules(80, 443), rules(443, 81), ["git: 80 to 81"]],
])("tells who moved: %s", (_, applied, live, wanted, expected) => {
  expect(moves(applied, live, wanted)).toEqual(expected);
});

test("finds every live edit of a variable that the commit leaves alone, and no other", () => {
  const variables = fc.dictionary(fc.constantFrom("A", "B", "C", "D"), fc.constantFrom("1", "2", "3"));
  const edits = fc.dictionary(fc.constantFrom("A", "B", "C", "D", "E", "F"), fc.option(fc.constantFrom("4", "5")), {
    maxKeys: 3,
  });
  const listOf = (values: object) => ({
    env: Object.entries(values).flatMap(([name, value]) => (value ? [{ name, value }] : [])),
  });
  fc.assert(
    fc.property(variables, edits, edits, (applied, live, commit) => {
      const changes = (edit: typeof live, name: string) => name in edit && (edit[name] ?? undefined) !== applied[name];
      const lost = Object.keys(live).filter((name) => changes(live, name) && !changes(commit, name));
      const found = moves(listOf(applied), listOf({ ...applied, ...live }), listOf({ ...applied, ...commit }));
      expect(found.some((move) => move.startsWith("live"))).toBe(lost.length > 0);
    }),
    { seed: 15, numRuns: 3000 },
  );
});

test("a baseline has what was planned, takes from the state only what was unknown, and can be read by nobody", () => {
  const planned = update(
    null,
    { image: "app:1", labels: { "secret-name": "x" } },
    { actions: ["create"], after_unknown: { id: true } },
  );
  const attributes = { image: "app:2", labels: { "secret-name": "x" }, id: "i-1" };
  const state = {
    resources: [{ mode: "managed", type: "cloud_thing", name: "a", instances: [{ attributes }] }],
  } as unknown as State;
  const attempt = withAttempt({ applied: {} }, { resource_changes: [planned] }, hasher);
  const baseline = settled(attempt, state, hasher);
  expect(Object.values(baseline.applied)).toEqual([hasher.value({ ...attributes, image: "app:1" })]);
  expect(JSON.stringify([attempt, baseline])).not.toMatch(/app:|secret|cloud_thing|image/);
});

test.each([
  [1, 5000],
  [200, 500],
])("a baseline of %i resources with %i values is folded, and opens while git has those values", (amount, values) => {
  const data = Object.fromEntries(Array.from({ length: values }, (_, at) => [`key${at}`, "value"]));
  const resource_changes = Array.from({ length: amount }, (_, at) => ({
    ...update({ data, size: 1 }, { data, size: 1 }, { actions: ["no-op"] }),
    address: `cloud_thing.a${at}`,
  }));
  const baseline = withAttempt({ applied: {} }, { resource_changes }, hasher);
  expect(Object.keys(baseline.applied)).toHaveLength(amount);
  expect(JSON.stringify(baseline).length).toBeLessThan(amount === 1 ? 50_000 : 1_000_000);

  const context = { last: { baseline, hasher, at: undefined, stateUntouched: false }, drifted: new Map() };
  const appliedFor = (wanted: object): unknown => {
    const resource = { ...update({ data: { ...data, key1: "hot" }, size: 1 }, wanted), address: "cloud_thing.a0" };
    return versionsOf(resource, context).applied;
  };
  expect(appliedFor({ data, size: 2 })).toEqual(hasher.value({ data, size: 1 }));
  expect(appliedFor({ data: { ...data, key2: "new" }, size: 1 })).toBeUndefined();
});

const MAY_UNDO = /^the plan may undo a live change: cloud_thing.a has changed both live and in git/;

test.each<[string, { live?: object; tried?: object; stateUntouched?: true }, RegExp]>([
  ["a live change that a refresh has stored", { live: { key1: "hot" } }, MAY_UNDO],
  ["the same, after a try that wrote nothing", { live: { key1: "hot" }, tried: { key2: "new" } }, MAY_UNDO],
  ["no live change", {}, /^$/],
  ["the work of an unfinished apply", { live: { key1: "own" }, tried: { key1: "own" } }, /^$/],
  ["a value that the last apply got back", { live: { key1: "VALUE" }, stateUntouched: true }, /^$/],
])("a commit to a folded map, over %s", (_, { live, tried, stateUntouched = false }, reason) => {
  const keys = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`key${at}`, "value"]));
  const values = (edits = {}) => ({ data: { ...keys, ...edits } });
  const plans = [
    update(values(), values(), { actions: ["no-op"] }),
    ...(tried ? [update(values(), values(tried))] : []),
  ];
  const baseline = plans.reduce((last, one) => withAttempt(last, { resource_changes: [one] }, hasher), { applied: {} });
  const context = { last: { baseline, hasher, at: undefined, stateUntouched }, drifted: new Map() };
  const found = withFoldedChange(update(values(live), values({ key2: "new" })), context, []);
  const changes = found.map((raw) => redactFinding(raw, new Secrets(), "") as LiveChange);
  expect(judgeReverts(stackOf("app"), changes)[0]?.reason ?? "").toMatch(reason);
});

test("a fold with a value that was known only after apply opens from the state", () => {
  const data = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`key${at}`, "value"]));
  const attributes = { data: { ...data, id: "i-1" } };
  const state = { resources: [{ mode: "managed", type: "cloud_thing", name: "a", instances: [{ attributes }] }] };
  const planned = update(null, { data }, { actions: ["create"], after_unknown: { data: { id: true } } });
  const attempt = withAttempt({ applied: {} }, { resource_changes: [planned] }, hasher);
  const last = {
    baseline: settled(attempt, state as unknown as State, hasher),
    hasher,
    at: undefined,
    stateUntouched: false,
  };
  expect(versionsOf(update(attributes, {}), { last, drifted: new Map() }).applied).toEqual(hasher.value(attributes));
});
