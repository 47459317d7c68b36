import fc from "fast-check";
import { expect, test } from "vitest";
import { MASK, Secrets } from "../../src/base/secrets.ts";
import { redactFinding } from "../../src/drift/finding.ts";
import { withAttempt } from "../../src/drift/live/baseline.ts";
import { Hasher } from "../../src/drift/live/hasher.ts";
import { partsUndone, UNKNOWN_PART } from "../../src/drift/live/parts.ts";
import type { Baseline } from "../../src/ledger/baseline.ts";
import { resourceChange } from "../keep/in-memory.ts";

function baselineOf(value: unknown): Baseline {
  const resource = resourceChange("cloud_thing.a", { value }, { value });
  resource.change.actions = ["no-op"];
  return withAttempt({ applied: {} }, { resource_changes: [resource] }, new Hasher("salt"));
}

/** As a later run finds them, which has only the ledger's hashes of what was applied. */
function partsOf(applied: unknown, live: unknown, git: unknown) {
  const baseline = baselineOf(applied);
  const [hashed] = Object.values(Object.values(baseline.applied)[0] ?? {});
  return partsUndone([hashed], live, git, new Hasher("salt", baseline));
}

const undone = (applied: unknown, live: unknown, git: unknown): string[] =>
  partsOf(applied, live, git).map(({ at, found, wanted }) => `${at}: ${found} to ${wanted}`);
const json = JSON.stringify;
const base64 = (text: string) => Buffer.from(text).toString("base64");
const policy = (...paths: string[]) =>
  paths.map((path) => `path "${path}" {\n  capabilities = ["read"]\n}\n`).join("\n");

test.each<[string, unknown, unknown, unknown, string[]]>([
  ["one value", "a", "b", "c", []],
  ["one value that both have set", undefined, "b", "c", []],
  ["another key", json({ a: 1, b: 1 }), json({ a: 2, b: 1 }), json({ a: 1, b: 2 }), ["a: 2 to 1"]],
  ["the same key", json({ a: 1 }), json({ a: 2 }), json({ a: 3 }), []],
  ["a key added as false", json({ a: 1 }), json({ a: 1, b: false }), json({ a: 2 }), ["b: false to undefined"]],
  ["a key that git has caught up with", json({ a: 1 }), json({ a: 2 }), json({ a: 2, b: 1 }), []],
  ["another layout", json({ a: 1, b: 1 }), '{\n "b": 1,\n "a": 1\n}', json({ a: 2, b: 1 }), []],
  ["a list in a key", json({ a: ["x"] }), json({ a: ["x", "y"] }), json({ a: ["w", "x"] }), ["a[1]: y to undefined"]],
  ["YAML", "a:\n  b: 1\nc: 1\n", "\uFEFFc: 1\r\na: { b: 2 }\r\n", "a:\n  b: 1\nc: 2\n", ["a.b: 2 to 1"]],
  ["a text in YAML", "a: |\n  x\n  y\n", "a: |\n  X\n  y\n", "a: |\n  x\n  Y\n", ["a line 1: X to x"]],
  ["a key that repeats", "A: 1\nA: 2\n", "A: 3\nA: 2\n", "A: 1\nA: 4\n", ["line 1: A: 3 to A: 1"]],
  ["YAML that contains itself", "a: &a [*a]\nb: 1", "a: &a [*a]\nb: 2", "a: &a [*a]\nb: 3", []],
  [
    "base64",
    ...(["one\ntwo\nthree", "ONE\ntwo\nthree", "one\ntwo\nTHREE"].map(base64) as [string, string, string]),
    ["line 1: ONE to one"],
  ],
  ["the next line", "a\nb", "A\nb", "a\nB", ["line 1: A to a"]],
  ["the same line", "a\nb", "A\nb", "x\nb", []],
  ["the same line, and one more", "a\nb", "A\nz\nb", "x\nb", ["line 1: A,z to undefined"]],
  ["line ends", "a\nb\n", "a\r\nb\r\n", "a\nB\n", []],
  ["a second line", "a", "a\nb", "c", ["line 2: b to undefined"]],
  ["a block added on each side", policy("a"), policy("a", "b"), policy("a", "c"), ['line 5: path "b" { to undefined']],
  ["a block that git has caught up with", policy("a"), policy("a", "b"), policy("c", "a", "b"), []],
  ["a block that both have removed", policy("a", "b"), policy("b"), policy("b", "c"), []],
  ["a text that the commit takes out", "a\nb", "A\nb", undefined, []],
  ["an element added", ["a"], ["a", "b"], ["a", "c"], ["[1]: b to undefined"]],
  ["the first element", [], ["b"], ["c"], ["[0]: b to undefined"]],
  ["an element removed", ["a", "b"], ["b"], ["a", "b", "c"], ["[0]: undefined to a"]],
  ["the same element", ["-p", "80"], ["-p", "81"], ["-p", "82"], []],
])("%s", (_, applied, live, git, expected) => {
  expect(undone(applied, live, git)).toEqual(expected);
});

test.each<[string, (values: string[]) => unknown]>([
  ["JSON", (values) => json({ ...values })],
  ["lines", (values) => values.map((value, at) => `set ${at} ${value};`).join("\n")],
  ["a list", (values) => values.map((value, at) => `--${at}=${value}`)],
])("in %s, finds every live edit of a part that the commit leaves alone, and no other", (_, spell) => {
  const edits = fc.array(fc.constantFrom("0", "0", "1", "2"), { minLength: 5, maxLength: 5 });
  fc.assert(
    fc.property(edits, edits, (live, git) => {
      const isLost = live.some((value, at) => value !== "0" && git[at] === "0");
      expect(partsOf(spell([..."00000"]), spell(live), spell(git)).length > 0).toBe(isLost);
    }),
    { seed: 15, numRuns: 500 },
  );
});

test("a baseline's parts cannot be read, and a text that is too large does not cost the resource its place", () => {
  expect(json(baselineOf("relay: smtp-1\nport: 25\n"))).not.toMatch(/relay|smtp/);
  const ofLines = (length: number) => baselineOf(Array.from({ length }, (_, at) => `line ${at}`).join("\n"));
  expect(Object.values(ofLines(20_000).parts ?? {})[0]).toHaveLength(20_000);
  const large = ofLines(101_000);
  expect([Object.keys(large.applied).length, large.parts]).toEqual([1, undefined]);

  const [hashed] = Object.values(Object.values(large.applied)[0] ?? {});
  expect(partsUndone([hashed], "a\nc", "a\nb\nc\nd", new Hasher("salt", large))).toEqual([UNKNOWN_PART]);
});

test.each<[unknown, unknown, unknown]>([
  [json({ password: "old-one", a: 1 }), json({ password: "new-one", a: 1 }), json({ password: "old-one", a: 2 })],
  [
    ["--password", "old-one"],
    ["--password", "new-one"],
    ["--password", "old-one", "-v"],
  ],
])("a part is masked where its field shows it to be a secret: %j", (applied, found, wanted) => {
  const [part] = partsOf(applied, found, wanted);
  const raw = { address: "a", type: "t", path: "p", cause: "unknown" as const, evidence: "", found, wanted, part };
  expect(redactFinding(raw, new Secrets(), "").part).toMatchObject({ found: MASK, wanted: MASK });
});
