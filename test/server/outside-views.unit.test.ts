import { expect, it } from "vitest";
import type { OutsideInput } from "../../src/ledger/outside-inputs.ts";
import { outsideOf, sharedInputsOf } from "../../src/server/daemon/outside-views.ts";
import { appliedAt, stackOf } from "../run/in-memory.ts";

const secret = (more: Partial<OutsideInput> = {}): OutsideInput => ({
  name: "secret/db",
  source: { kind: "vault", path: "secret/db" },
  access: { arguments: {} },
  read: "version 1#a",
  ...more,
});

it.each([
  ["is probed", stackOf("app"), secret(), undefined],
  ["could not be probed", stackOf("app"), secret({ unchecked: "Vault is sealed" }), "Vault is sealed"],
  ["is not followed", stackOf("app", { follow: false }), secret(), "the stack has `follow: false`"],
  ["is a removed stack's", undefined, secret(), "the stack is gone from git"],
  ["is a broken stack's", { ...stackOf("app"), error: "main.tf:1" }, secret(), "the stack's files have an error"],
  [
    "only an engine can read",
    stackOf("app"),
    secret({ source: { kind: "engine-state" } }),
    "only a drift check reads it",
  ],
  [
    "the stack writes itself",
    stackOf("app"),
    secret({ unsureRuns: 3 }),
    expect.stringContaining("changes during every run"),
  ],
])("says whether an input is checked that %s", (_what, stack, input, unchecked) => {
  const { outsideInputs, outsideUnchecked } = outsideOf(stack, { inputs: [input] });
  expect(outsideInputs.map((one) => one.unchecked)).toEqual([unchecked]);
  expect(outsideUnchecked).toEqual([]);
});

it("lists what a stack reads that is no input to probe", () => {
  const outside = {
    inputs: [],
    unprobed: ["data.x: its name is itself a secret"],
    gaps: ["only a plan can check db/creds"],
  };
  expect(outsideOf(stackOf("app"), outside).outsideUnchecked).toEqual([...outside.unprobed, ...outside.gaps]);
});

it("groups an input's readers by how they stand, keeps servers apart, and leaves out a stack's own state", () => {
  const reads = {
    a: [secret(), secret({ name: "its state", own: true })],
    b: [secret()],
    c: [secret({ seen: "version 2#b" })],
    d: [secret({ server: "other" }), secret({ name: "secret/db2" })],
  };
  const stacks = Object.keys(reads).map((path) => stackOf(path));
  const records = new Map(
    Object.entries(reads).map(([path, inputs]) => [path, { path, applied: appliedAt("now", { outside: { inputs } }) }]),
  );
  expect(sharedInputsOf(stacks, records, { name: "secret/db" }).inputs.map(({ readers }) => readers)).toEqual([
    [
      { read: "version 1", stacks: ["a", "b"] },
      { read: "version 1", change: "secret/db went from version 1 to 2", stacks: ["c"] },
    ],
    [{ read: "version 1", stacks: ["d"] }],
  ]);
  expect(sharedInputsOf(stacks, records, { limit: 1 })).toMatchObject({ inputs: [{ name: "secret/db" }], total: 3 });
  expect(sharedInputsOf(stacks, records, { query: "DB2 secret" }).total).toBe(1);
});
