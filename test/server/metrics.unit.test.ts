import { expect, it } from "vitest";
import type { Finding } from "../../src/ledger/drift-records.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import type { StackState } from "../../src/reconcile/status.ts";
import { createMetrics, type FleetFacts, type Metrics } from "../../src/server/metrics.ts";

function fleet(states: Record<string, StackState>, ...records: StackRecord[]): FleetFacts {
  const stacks = Object.entries(states).map(([path, state]) => ({ path, state, ran: false, reasons: [] }));
  return { status: { revision: "r", stacks }, records: new Map(records.map((record) => [record.path, record])) };
}

async function series(metrics: Metrics, name: string): Promise<string[]> {
  const lines = (await metrics.render()).split("\n");
  return lines.filter((line) => line.split(/[{ ]/)[0] === name).map((line) => line.slice(name.length).trim());
}

const at = (seconds: number): string => new Date(seconds * 1000).toISOString();

it("counts every state, and drops the series of a stack that has recovered", async () => {
  const metrics = createMetrics();
  metrics.update(fleet({ 'a"\n': "failed", b: "converged" }));
  expect(await series(metrics, "holdfast_stack_state")).toEqual(['{stack="a\\"\\n",state="failed"} 1']);
  metrics.update(fleet({ 'a"\n': "converged", b: "converged" }));
  expect(await series(metrics, "holdfast_stack_state")).toEqual([]);
  expect(await series(metrics, "holdfast_stacks")).toEqual(
    expect.arrayContaining(['{state="converged"} 2', '{state="failed"} 0']),
  );
});

it("keeps the state and the time pending of a stack through its retries", async () => {
  const metrics = createMetrics();
  const lastAttempt = { state: "failed" as const, at: at(200), run: "", fingerprint: "", reasons: [], failures: 1 };
  metrics.update(fleet({ a: "pending" }), 100_000);
  metrics.update(fleet({ a: "running", b: "failed" }, { path: "a", lastAttempt }, { path: "b", lastAttempt }), 300_000);
  expect(await series(metrics, "holdfast_stack_state")).toContain('{stack="a",state="failed"} 1');
  expect(await series(metrics, "holdfast_stack_pending_since_timestamp_seconds")).toEqual([
    '{stack="a"} 100',
    '{stack="b"} 200',
  ]);
});

it("keeps the time pending through a restart, unless the stack was applied meanwhile", async () => {
  let kept: Record<string, number> | undefined;
  const memory = { read: () => kept, write: (times: typeof kept) => (kept = times) };
  createMetrics(memory).update(fleet({ a: "pending", b: "pending", c: "pending" }), 100_000);
  const metrics = createMetrics(memory);
  const applied = { at: at(200) } as StackRecord["applied"];
  metrics.update(fleet({ a: "blocked", b: "pending", c: "converged" }, { path: "b", applied }), 300_000);
  expect(await series(metrics, "holdfast_stack_pending_since_timestamp_seconds")).toEqual([
    '{stack="a"} 100',
    '{stack="b"} 300',
  ]);
  expect(kept).toEqual({ a: 100_000, b: 300_000 });
});

it("gives the number and the age of findings by cause", async () => {
  const found = (seconds: number): Finding => ({
    address: "",
    type: "",
    path: "",
    evidence: "",
    cause: "manual",
    firstSeen: at(seconds),
  });
  const metrics = createMetrics();
  metrics.update(
    fleet({ a: "drifted" }, { path: "a", drift: { checkedAt: at(9), findings: [found(7), found(5), found(6)] } }),
  );
  expect(await series(metrics, "holdfast_drift_findings")).toContain('{cause="manual"} 3');
  expect(await series(metrics, "holdfast_drift_oldest_timestamp_seconds")).toEqual(['{cause="manual"} 5']);
});

it("has no last success until a sync has ended without a failure", async () => {
  const metrics = createMetrics();
  metrics.observeSync(fleet({ a: "locked" }).status, 1000);
  expect(await series(metrics, "holdfast_last_success_timestamp_seconds")).toEqual([]);
  metrics.observeSync(fleet({ a: "converged" }).status, 2000);
  metrics.observeSync(fleet({ a: "failed" }).status, 3000);
  expect(await series(metrics, "holdfast_last_success_timestamp_seconds")).toEqual(["2"]);
});

it("gives health, with no series for a stack that has nothing to judge", async () => {
  const metrics = createMetrics();
  const { status, records } = fleet({ a: "converged", b: "converged" });
  Object.assign(status.stacks[0] ?? {}, { health: "unhealthy", healthReasons: ["why"] });
  Object.assign(status.stacks[1] ?? {}, { health: "unknown" });
  metrics.update({ status, records });
  expect(await series(metrics, "holdfast_stack_health")).toEqual(['{stack="a",health="unhealthy"} 1']);
  expect(await series(metrics, "holdfast_stacks_by_health")).toContain('{health="unknown"} 1');
});
