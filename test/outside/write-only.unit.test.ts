import { expect, test } from "vitest";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import { parse } from "../../src/hcl/parse.ts";
import { type OutsideRecord, unsentIn } from "../../src/ledger/outside-inputs.ts";
import type { RunRecord } from "../../src/ledger/records.ts";
import { withNotes } from "../../src/outside/version.ts";
import { ownStatus } from "../../src/reconcile/assess.ts";
import { type StackStatus, statusAfter } from "../../src/reconcile/status.ts";
import { writeOnlyAfter } from "../../src/run/aftermath/write-only.ts";
import { References } from "../../src/run/rounds/references.ts";
import { appliedAt, stackOf } from "../run/in-memory.ts";

const ADDRESS = "module.app.kubernetes_secret_v1.login";
const READER = "ephemeral.vault_kv_secret_v2.db";
const refers = (...references: string[]) => ({ references });

/** As Terraform describes it, with no word of the ephemeral blocks. */
function referencesWith(revision: object): References {
  const expressions = { data_wo: refers("var.password"), data_wo_revision: revision };
  const app = {
    expressions: { password: refers(`${READER}.data`, READER), version: refers("data.vault_kv_secret_v2.db") },
    depends_on: ["data.vault_kv_secret_v2.other"],
    module: { resources: [{ address: "kubernetes_secret_v1.login", expressions }] },
  };
  const resources = ["db", "other"].map((name) => ({ address: `data.vault_kv_secret_v2.${name}` }));
  return new References({ configuration: { root_module: { resources, module_calls: { app } } } }, undefined);
}

interface Step {
  db?: number;
  other?: number;
  /** Before and after the plan. */
  revision?: [number, number];
  actions?: string[];
  /** The secret's custom metadata. */
  notes?: string;
}

function notesAfter(steps: Step[], revisionIs: object = { constant_value: 1 }): string[] {
  return unsentIn(recordAfter(steps, referencesWith(revisionIs)));
}

function recordAfter(steps: Step[], references: References, within = (values: object) => values): OutsideRecord {
  let record: OutsideRecord = { inputs: [] };
  for (const { db = 1, other = 1, revision = [1, 1], actions = ["no-op"], notes = "" } of [
    { actions: ["create"] },
    ...steps,
  ]) {
    const inputs = Object.entries({ "secret/db": db, "secret/other": other }).map(([name, version]) => ({
      ...{ name, source: { kind: "vault", path: name } as const, access: { arguments: {} } },
      read: withNotes(`version ${version}#a`, notes),
    }));
    const [before, after] = revision.map((number) => ({ ...within({ data_wo: null, data_wo_revision: number }) }));
    const resource = { address: ADDRESS, mode: "managed", type: "kubernetes_secret_v1" } as const;
    const writeOnly = writeOnlyAfter(record.writeOnly, {
      references,
      changes: [{ ...resource, change: { actions, before, after } } as ResourceChange],
      resources: [{ ...resource, values: after }],
      readers: [
        { name: "secret/db", by: READER },
        { name: "secret/db", by: `module.app.${READER}` },
        { name: "secret/db", by: "data.vault_kv_secret_v2.db" },
        { name: "secret/other", by: "data.vault_kv_secret_v2.other" },
      ],
      inputs,
    });
    record = { inputs, writeOnly };
  }
  return record;
}

const STALE = `${ADDRESS} may still have the old value of secret/db: data_wo is write-only, so raise data_wo_revision to send it`;

test.each<[string, Step[], string[]]>([
  ["no rotation", [{}], []],
  ["a rotation", [{ db: 2 }], [STALE]],
  ["new custom metadata", [{ notes: "owner" }], []],
  ["a rotation, and then an update of something else", [{ db: 2 }, { db: 2, actions: ["update"] }], [STALE]],
  ["the rotation of a secret that it only waits for", [{ other: 2 }], []],
  ["a rotation and a new revision", [{ db: 2 }, { db: 2, revision: [1, 2], actions: ["update"] }], []],
  ["a new revision that an earlier round has applied", [{ db: 2 }, { db: 2, revision: [2, 2] }], []],
  ["a rotation and a replacement", [{ db: 2 }, { db: 2, actions: ["delete", "create"] }], []],
  [
    "a rotation after a new revision",
    [
      { revision: [1, 2], actions: ["update"] },
      { db: 2, revision: [2, 2] },
    ],
    [STALE],
  ],
])("a write-only argument after %s", (_what, steps, notes) => {
  expect(notesAfter(steps)).toEqual(notes);
});

test.each<[string, object, object]>([
  ["a moved block", { address: "kubernetes_secret_v1.old" }, { previous_address: "kubernetes_secret_v1.old" }],
  ["a move by an earlier round", { address: "kubernetes_secret_v1.old" }, {}],
  ["a commit that points it at another secret", { from: { "secret/other": "version 1#a" } }, {}],
])("a write-only argument keeps its old value through %s", (_what, earlier, move) => {
  const references = referencesWith({ constant_value: 1 });
  const { inputs, writeOnly = [] } = recordAfter([{ db: 2 }], references);
  const resource = { address: ADDRESS, mode: "managed", type: "kubernetes_secret_v1" } as const;
  const after = writeOnlyAfter(
    writeOnly.map((one) => ({ ...one, ...earlier })),
    {
      references,
      changes: [{ ...resource, ...move, change: { actions: ["no-op"] } } as ResourceChange],
      resources: [{ ...resource, values: { data_wo_revision: 1 } }],
      readers: [{ name: "secret/db", by: READER }],
      inputs,
    },
  );
  expect(unsentIn({ inputs, writeOnly: after })).toEqual([STALE]);
});

test.each([
  ["this plan", "create"],
  ["an earlier round", "no-op"],
])("an instance that %s has added has the value of its own secret", (_when, action) => {
  const references = referencesWith({ constant_value: 1 });
  const { inputs, writeOnly } = recordAfter([], references);
  const resources = ["db", "other"].map((key) => ({
    ...({ address: `${ADDRESS}["${key}"]`, mode: "managed", type: "kubernetes_secret_v1" } as const),
    values: { data_wo_revision: 1 },
  }));
  const changes = resources.map((one, at) => ({ ...one, change: { actions: [at === 0 ? "no-op" : action] } }));
  const after = writeOnlyAfter(writeOnly, {
    ...{ references, resources, inputs },
    changes: changes as unknown as ResourceChange[],
    readers: inputs.map(({ name }) => ({ name, by: READER })),
  });
  expect(Object.keys(after?.[0]?.from ?? {})).toEqual(["secret/db", "secret/other"]);
  expect(unsentIn({ inputs, writeOnly: after })).toEqual([]);
});

test("an empty plan after a rotation shows the stack as drifted", () => {
  const { inputs, writeOnly } = recordAfter([], referencesWith({ constant_value: 1 }));
  const reasons = unsentIn({ inputs: inputs.map((input) => ({ ...input, seen: "version 2#a" })), writeOnly });
  const record = { intent: "preview", outcome: "unchanged", reasons } as RunRecord;
  const pending: StackStatus = { path: "app", directory: "app", state: "pending", ran: false, reasons: [] };
  expect(statusAfter({ record, ran: true }, pending)).toMatchObject({ state: "drifted", reasons: [STALE] });
});

test("a revision that is worked out from the secret needs no raising", () => {
  expect(notesAfter([{ db: 2 }], refers("var.version"))).toEqual([]);
});

test("a stack that may have the old value is drifted, and not converged", () => {
  const applied = appliedAt("now", { outside: recordAfter([{ db: 2 }], referencesWith({ constant_value: 1 })) });
  const statusOf = (follow: boolean) => ownStatus(stackOf("app", { follow }), { path: "app", applied }, [], new Map());
  expect(statusOf(true)).toMatchObject({ state: "drifted", reasons: [STALE] });
  expect(statusOf(false).state).toBe("converged");
});

test.each([
  ["a nested block", { auth: [{ data_wo: refers(READER), data_wo_revision: { constant_value: 1 } }] }, ""],
  ["an object", { auth: refers(READER) }, ""],
  ["a dynamic block", {}, `dynamic "auth" {\n content { data_wo = ${READER}.data }\n}`],
])("follows a write-only argument in %s", (_where, expressions, body) => {
  const file = parse(`resource "kubernetes_secret_v1" "login" {\n${body}\n}\n`, "main.tf");
  const child = { directory: "/", calls: ["app"], parent: undefined, files: [file], children: new Map() };
  const root = { ...child, calls: [], files: [], children: new Map([["app", child]]) };
  const app = { module: { resources: [{ address: "kubernetes_secret_v1.login", expressions }] } };
  const references = new References({ configuration: { root_module: { module_calls: { app } } } }, root);
  const notes = (...steps: Step[]) => unsentIn(recordAfter(steps, references, (values) => ({ auth: [values] })));
  expect(notes({ db: 2 })).toEqual([expect.stringContaining("so raise auth.data_wo_revision")]);
  expect(notes({ db: 2 }, { db: 2, revision: [1, 2], actions: ["update"] })).toEqual([]);
  expect(notes({ other: 2 })).toEqual([]);
});
