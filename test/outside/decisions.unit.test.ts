import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { statusReport } from "../../src/cli/output/status-report.ts";
import { cameOutAsPlanned } from "../../src/drift/witness/settled-plan.ts";
import {
  ABSENT,
  changesIn,
  goneIn,
  type OutsideInput,
  type OutsideRecord,
  uncheckedIn,
} from "../../src/ledger/outside-inputs.ts";
import { NOT_AN_INPUT } from "../../src/outside/adapter.ts";
import { accessFor, follow } from "../../src/outside/recipe.ts";
import { afterProbe, afterRun, keyOf } from "../../src/outside/sightings.ts";
import { unitVariablesOf } from "../../src/run/plan-site.ts";

const secret = {
  name: "secret/app",
  source: { kind: "vault", path: "secret/app" },
  access: { arguments: {} },
} as const;
const [V3, V4, V5] = ["version 3#a", "version 4#b", "version 5#c"];
const here = (version: string) => ({ version, server: "here" });

describe("a probe", () => {
  const after = (input: object, sighting: object) =>
    afterProbe(
      { inputs: [{ ...secret, server: "here", read: V3, ...input }] },
      new Map([[keyOf({ ...secret, ...input }), sighting as never]]),
      "now",
    );

  test.each([
    ["the same version", {}, here(V3), [], []],
    ["a newer one", {}, here(V4), ["secret/app went from version 3 to 4"], []],
    ["the old one again", { seen: V4, unchecked: "down" }, here(V3), [], []],
    ["nothing", {}, here(ABSENT), ["secret/app is gone"], []],
    ["what was missing", { read: ABSENT }, here(V3), ["secret/app has appeared"], []],
    ["a secret that was made anew", {}, here("version 3#z"), ["secret/app has changed"], []],
    ["no answer", {}, { failure: "down" }, [], ["secret/app: down"]],
    ["no answer after a change", { seen: V4 }, { failure: "down" }, [expect.any(String)], ["secret/app: down"]],
    ["too few rights to tell", {}, here(NOT_AN_INPUT), [], [expect.stringContaining("credentials")]],
    ["another server's version", {}, { version: V4, server: "there" }, [], [expect.stringContaining("another server")]],
    ["a version that no run finds", { disputed: V4 }, here(V4), [], [expect.stringContaining("looks different")]],
    [
      "a write to the stack's state",
      { own: true, read: "serial 7#a" },
      here("serial 9#a"),
      ["its state was written by someone else: it went from serial 7 to 9"],
      [],
    ],
  ])("that finds %s", (_what, input, sighting, changes, unchecked) => {
    const record = after(input, sighting);
    expect([changesIn(record), uncheckedIn(record)]).toEqual([changes, unchecked]);
  });

  test("with no news leaves the record as it is, so that nothing is written", () => {
    const record = { inputs: [{ ...secret, server: "here", read: V3, seen: V4 }] };
    expect(afterProbe(record, new Map([[keyOf(secret), here(V4)]]), "now")).toBe(record);
  });
});

test.each([
  ["its content is confirmed", here(V5), true, { read: V5 }],
  ["it was seen before the run", here(V4), undefined, { read: V4 }],
  ["it may have been written during the run", here(V5), undefined, { seen: V5 }],
  ["it was written during the run", here(V5), false, { seen: V5 }],
  ["the probe fails", { failure: "down" }, undefined, { read: V4, unchecked: "down" }],
  ["the engine reads another thing", here(V4), false, { unprobed: [expect.stringContaining("elsewhere")] }],
])("a run records no version that is newer than the one it read: %s", (_when, sighting, confirmed, expected) => {
  const earlier = { ...secret, read: V3, seen: V4 };
  const { read, seen, unchecked, unprobed } = afterRun({
    input: secret,
    sighting,
    confirmed,
    earlier,
    fresh: true,
  }) as Record<string, unknown>;
  expect({ read, seen, unchecked, unprobed }).toEqual(expected);
});

test("what another stack writes during three runs is not taken for the stack's own write", () => {
  const earlier = { ...secret, seen: V4, unsureRuns: 2 };
  const evidence = { input: secret, sighting: here(V5), confirmed: false, earlier, fresh: true };
  expect(afterRun({ ...evidence, hasWriter: true })).toMatchObject({ seen: V5 });
  expect(afterRun(evidence)).toMatchObject({ read: V5 });
});

test("a stack that writes an input in every run is run three times, says so, and still follows other writers", () => {
  let record: OutsideRecord = { inputs: [] };
  const pending = [1, 2, 3].map((number) => {
    const evidence = { input: secret, confirmed: false, earlier: record.inputs[0], fresh: true };
    record = { inputs: [afterRun({ ...evidence, sighting: here(`version ${number}#a`) }) as OutsideInput] };
    return changesIn(record).length > 0;
  });
  expect(pending).toEqual([true, true, false]);
  expect(uncheckedIn(record)).toEqual([expect.stringContaining("secret/app: it changes during every run")]);

  record = afterProbe(record, new Map([[keyOf(secret), here(V4)]]), "now");
  expect(changesIn(record)).toEqual(["secret/app went from version 3 to 4"]);
  const settled = afterRun({
    input: secret,
    sighting: here(V4),
    confirmed: true,
    earlier: record.inputs[0],
    fresh: true,
  });
  expect(uncheckedIn({ inputs: [settled as OutsideInput] })).toEqual([]);
});

test("a failed run can name the inputs that have gone since the last good one", () => {
  const inputs = [
    { ...secret, read: V3, seen: ABSENT },
    { ...secret, name: "secret/rotated", read: V3, seen: V4 },
    { ...secret, name: "secret/optional", read: ABSENT },
  ];
  expect(goneIn({ inputs })).toEqual(["secret/app is gone"]);
});

test("a stack that has just converged is not said to be never applied", () => {
  const row = { path: "a", directory: "a", ran: true, run: "r", reasons: ["never applied"], unchecked: ["x: down"] };
  const { text } = statusReport({ revision: "abc", stacks: [{ ...row, state: "converged" }] });
  expect(text).toContain("not checked: x: down");
  expect(text).not.toContain("never applied");
});

describe("a credential", () => {
  const root = mkdtempSync(join(tmpdir(), "recipe "));
  afterAll(() => rmSync(root, { recursive: true }));
  const files = (value: string): string[] =>
    Object.entries({
      token: `${value}-in-file\r\n`,
      "a.tfvars": `\uFEFFother = 1\r\ntoken = "${value}-in-hcl"\r\n`,
      "b.json": JSON.stringify({ vault: { token: `${value}-in-json` } }),
    }).map(([name, text]) => {
      writeFileSync(join(root, name), text);
      return join(root, name);
    });

  test.each([
    ["token", "%-in-env"],
    ["token", "%-in-file"],
    ["token", "%-in-hcl"],
    ["token", "%-in-json"],
    ["conn_str", "postgres://ci:%-in-env@db/state"],
    ["conn_str", "host=db password=%-in-hcl dbname=state"],
    ["url", "https://%-in-env@forge.example/library.git"],
  ])("is stored as the place where it was, and found there after a rotation: %s = %s", (name, value) => {
    const places = { root, directory: root, env: { PIN: "old-in-env" }, files: files("old"), isSecret: () => false };
    const access = accessFor({ [name]: value.replace("%", "old") }, places);
    expect(JSON.stringify(access)).not.toContain("old-in");
    files("new");
    expect(follow(access, { root, env: { PIN: "new-in-env" } })).toEqual({
      given: { [name]: value.replace("%", "new") },
      complete: true,
    });
  });

  test("that is in no such place is left out", () => {
    const access = accessFor(
      { address: "https://vault", token: "computed" },
      { root, directory: root, env: {}, files: [], isSecret: () => false },
    );
    expect(follow(access, { root, env: {} })).toEqual({ given: { address: "https://vault" }, complete: false });
  });
});

test.each([
  ["as planned", { spec: [{ replicas: 2 }], uid: "1" }, true],
  ["with a new version and status", { spec: [{ replicas: 2 }], generation: 7, status: { ready: true } }, true],
  ["with a value that admission changed", { spec: [{ replicas: 3 }] }, false],
  ["with a block that admission added", { spec: [{ replicas: 2, dns_config: [{ ndots: 2 }] }] }, false],
])("an apply may take a witness only if its resources came out as planned: %s", (_how, values, expected) => {
  const change = {
    actions: ["create"],
    before: null,
    after: { spec: [{ replicas: 2 }] },
    after_unknown: { uid: true },
  };
  const plan = { resource_changes: [{ address: "a.b", mode: "managed", change }] };
  const settled = { prior_state: { values: { root_module: { resources: [{ address: "a.b", values }] } } } };
  expect(cameOutAsPlanned(plan as never, settled as never)).toBe(expected);
});

test.each(["KUBE_CONFIG_DATA", "KUBECONFIG_BASE64", "VAULT_CLIENT_SECRET", "KUBE_TOKEN"])(
  "the value that a unit gives %s is not stored",
  (name) => {
    const variables = { [name]: "hunter2", KUBE_CONFIG_PATH: "/etc/kubeconfig" };
    const places = { root: "/fleet", directory: "/fleet", env: {}, variables, files: [], isSecret: () => false };
    expect(accessFor({}, places).variables).toEqual({
      [name]: { unknown: true },
      KUBE_CONFIG_PATH: { is: "/etc/kubeconfig" },
    });
  },
);

test.each([
  ["a path", import.meta.filename, true],
  ["a whole kubeconfig", "apiVersion: v1\nusers: [{ user: { token: hunter2 } }]", false],
])("a unit's KUBE_CONFIG is kept only as a path: %s", (_what, KUBE_CONFIG, isKept) => {
  const engineEnvironment = { places: () => ({ working: "/fleet" }) };
  const run = { engine: { plannedIn: { KUBE_CONFIG } }, engineEnvironment, env: {} };
  expect(unitVariablesOf(run as never)).toEqual(isKept ? { KUBE_CONFIG } : {});
});
