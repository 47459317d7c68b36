import { expect, test } from "vitest";
import { openCheckout } from "../../src/checkout/in-place.ts";
import type { Finding } from "../../src/ledger/drift-records.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import { assess } from "../../src/reconcile/assess.ts";
import { driftOf } from "../../src/server/daemon/drift-view.ts";
import { detailOf, rowsOf } from "../../src/server/daemon/views.ts";
import { appliedAt, attempt } from "../run/in-memory.ts";
import { createRepository, engineEnv } from "../support/index.ts";
import { BACKEND } from "./served.ts";

const PATHS = ["blocked", "drifted", "failed", "held", "pending"];
const AT = "2026-01-01T00:00:00.000Z";

function finding(cause: Finding["cause"], path: string): Finding {
  return { address: "kubernetes_manifest.it", type: "kubernetes_manifest", path, cause, evidence: "", firstSeen: AT };
}

test("a stack's row, its detail and the drift page count the same findings, whatever its state", async () => {
  const edit = finding("manual", "manifest.spec.image");
  const conflict = finding("conflict", "manifest.spec.replicas");
  const hold = { objections: [{ guard: "conflict" as const, reason: "it is owned by another", finding: conflict }] };
  const repo = createRepository({
    ...Object.fromEntries(PATHS.map((path) => [`${path}/main.tf`, path === "failed" ? "locals {" : BACKEND])),
    "holdfast.yaml": "stacks: [{ match: blocked, dependsOn: held }]\n",
  });
  const checkout = await openCheckout(repo.dir, engineEnv());
  await checkout.ledger.close();
  const fingerprintOf = (name: string): string =>
    checkout.fleet.stacks.find(({ path }) => path === name)?.fingerprint ?? "";
  const drift = { checkedAt: AT, findings: [edit, conflict] };
  const held = { ...attempt("held", hold), fingerprint: fingerprintOf("held") };
  const records = new Map<string, StackRecord>([
    ["drifted", { path: "drifted", drift, applied: appliedAt(fingerprintOf("drifted")) }],
    ["held", { path: "held", drift, lastAttempt: held }],
    ["pending", { path: "pending", drift, applied: appliedAt("earlier") }],
    ["blocked", { path: "blocked", drift, applied: appliedAt("earlier") }],
    ["failed", { path: "failed", drift, applied: appliedAt("earlier") }],
  ]);
  const stacks = assess(checkout.fleet, records, new Map()).sort((a, b) => a.path.localeCompare(b.path));
  expect(stacks.map(({ state }) => state)).toEqual(PATHS);
  const snapshot = { checkout, records, status: { revision: checkout.revision.id, stacks } };

  const rows = rowsOf(snapshot, { actionOf: () => undefined, waitsForSlot: () => false });
  expect(rows.map(({ findings }) => findings)).toEqual([2, 2, 2, 2, 2]);
  expect(rows.map((row) => detailOf(snapshot, row, {}).findings.length)).toEqual([2, 2, 2, 2, 2]);
  expect(driftOf(snapshot).groups.map(({ findings }) => findings.map(({ stack }) => stack))).toEqual([PATHS, PATHS]);
  expect(driftOf(snapshot)).toMatchObject({
    checked: 1,
    unchecked: [
      { stacks: ["blocked"], why: expect.stringMatching(/^it is blocked/) },
      { stacks: ["failed"], why: "its files cannot be read" },
      { stacks: ["held"], why: "it has never been applied" },
      { stacks: ["pending"], why: expect.stringMatching(/^it is pending/) },
    ],
  });
  const offered = driftOf(snapshot).groups.flatMap(({ findings }) => findings.filter(({ putBack }) => putBack));
  expect(offered).toMatchObject([{ stack: "drifted", cause: "manual" }]);
});
