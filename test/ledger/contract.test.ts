import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { CLAIM_EXPIRY_MS } from "../../src/ledger/claims.ts";
import { MAX_LOG_BYTES } from "../../src/ledger/history/clip.ts";
import { KEPT_FORGOTTEN_STACKS } from "../../src/ledger/history.ts";
import type { Claim, Ledger } from "../../src/ledger/ledger.ts";
import type { PlanSummary } from "../../src/ledger/plan-records.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import { scrub } from "../../src/ledger/scrub.ts";
import { eventually } from "../support/index.ts";
import { embeddedSubject, kubernetesSubject, otherProcess, runOf, type Subject } from "./subjects.ts";

const paused = { by: "ana", at: "2026-01-01T00:00:00.000Z" };
const pause = (record: StackRecord): StackRecord => ({ ...record, paused });

async function take(ledger: Ledger, path = "stacks/app", holder = "me"): Promise<Claim> {
  const claim = await ledger.claim(path, holder);
  if ("heldBy" in claim) throw new Error(`${path} is held by ${claim.heldBy}`);
  return claim;
}

async function claimElsewhere({ store }: Subject, age: number): Promise<void> {
  const over = await store.get("claim", "stacks/app");
  const process = { machine: "another machine", pid: 1, started: "1" };
  const record = { token: "theirs", holder: "ci@elsewhere", process, renewedAt: store.now() - age };
  if (!(await store.swap("claim", "stacks/app", over?.version, JSON.stringify(record)))) throw new Error("outrun");
}

describe.each<[string, () => Promise<Subject>]>([
  ["embedded", embeddedSubject],
  ["Kubernetes", () => kubernetesSubject()],
])("the %s ledger", (_name, create) => {
  test("knows nothing at first", async () => {
    const ledger = await (await create()).open();
    expect(await ledger.fleet()).toEqual({});
    expect(await ledger.stack("stacks/app")).toEqual({ path: "stacks/app" });
    expect([await ledger.stacks(), await ledger.claims()]).toEqual([new Map(), new Map()]);
    expect([await ledger.runs(), await ledger.run("run-0001")]).toEqual([[], undefined]);
  });

  test("keeps apart paths that differ only in case, punctuation, script or far into their length", async () => {
    const { open } = await create();
    const paths = [
      ".",
      "a/b",
      "a-b",
      "A/b",
      "a b",
      "o'b\"c",
      "スタック/é",
      `${"x".repeat(400)}1`,
      `${"x".repeat(400)}2`,
    ];
    const writer = await open();
    for (const path of paths) await writer.updateStack(path, pause);
    await writer.close();
    expect([...(await (await open()).stacks())]).toEqual(paths.sort().map((path) => [path, { path, paused }]));
  });

  test("finds who has an object or a state, the earliest first, until that stack lets go or is forgotten", async () => {
    const ledger = await (await create()).open();
    const { inventory } = ledger;
    const policy = (id: string) => ({ address: `vault_policy.${id}`, type: "vault_policy", id });
    const owners = async (id: string) =>
      [...(await inventory.ownersOf([policy(id)])).values()].flat().map(({ stack }) => stack);
    expect(await inventory.put("b", { lineage: "1", items: [policy("x"), policy("y")] })).toEqual({ contested: false });
    expect(await inventory.put("a", { lineage: "2", items: [policy("x")] })).toEqual({ contested: true });
    expect([await owners("x"), await owners("y"), await owners("z")]).toEqual([["b", "a"], ["b"], []]);
    expect(await inventory.stacksWithState("2")).toEqual(["a"]);

    await inventory.put("b", { lineage: "1", items: [policy("x")] });
    await ledger.forgetStack("a");
    expect([await owners("x"), await owners("y"), await inventory.stacksWithState("2")]).toEqual([["b"], [], []]);
  });

  test("keeps a stack's baseline until the stack is forgotten", async () => {
    const ledger = await (await create()).open();
    const baseline = { lineage: "1", applied: { x: { a: "b" } }, attempted: { x: [null, { a: "c" }] } };
    await ledger.putBaseline("a", baseline);
    expect([await ledger.baseline("a"), await ledger.baseline("b")]).toEqual([baseline, { applied: {} }]);
    await ledger.forgetStack("a");
    expect(await ledger.baseline("a")).toEqual({ applied: {} });
  });

  test("keeps approvals for a daemon until it has taken them, and `scrub` clears what they quote", async () => {
    const { open } = await create();
    const objections = [{ guard: "policy" as const, reason: "hunter2 is too short" }];
    const note = { id: "7c1e", ...paused, approved: { key: "k", subject: "app", stacks: ["app"], objections } };
    await (await open()).updateApprovalNotes((notes) => [...notes, note]);
    const ledger = await open();
    expect(await ledger.approvalNotes()).toEqual([note]);
    await scrub(ledger);
    expect((await ledger.approvalNotes())[0]?.approved.objections[0]?.reason).toContain("cleared");
    await ledger.updateApprovalNotes(() => []);
    expect(await ledger.approvalNotes()).toEqual([]);
  });

  test("drops a record that is forgotten, or that no longer says anything", async () => {
    const ledger = await (await create()).open();
    for (const path of ["a", "b", "c"]) await ledger.updateStack(path, pause);
    await ledger.forgetStack("a");
    await ledger.forgetStack("never known");
    await ledger.updateStack("b", (record) => ({ ...record, paused: undefined }));
    expect([...(await ledger.stacks()).keys()]).toEqual(["c"]);
  });

  test("loses no update among writers that race", async () => {
    const { open } = await create();
    const writers = await Promise.all([open(), open(), open()]);
    const add = (ledger: Ledger, sync: string): Promise<unknown> =>
      ledger.updateFleet(({ destroyed = [] }) => ({ destroyed: [...destroyed, { sync, count: 1 }] }));
    await Promise.all(writers.flatMap((ledger, i) => [..."abcdefgh"].map((letter) => add(ledger, letter + i))));
    const { destroyed = [] } = await writers[0].fleet();
    expect([destroyed.length, new Set(destroyed.map(({ sync }) => sync)).size]).toEqual([24, 24]);
  });

  test("keeps every acknowledged write of a process that is killed as it writes", async () => {
    const subject = await create();
    const writer = otherProcess(subject, "count");
    await eventually(() => writer.output.stdout.includes("\n20\n"));
    writer.child.kill("SIGKILL");
    const acknowledged = Number((await writer.done).stdout.trim().split("\n").at(-1));
    const { destroyed } = await (await subject.open()).fleet();
    expect([acknowledged, acknowledged + 1]).toContain(destroyed?.[0]?.count);
  });

  test("goes on after a change that throws", async () => {
    const ledger = await (await create()).open();
    const failing = ledger.updateStack("a", () => {
      throw new Error("no");
    });
    const next = ledger.updateStack("a", pause);
    await expect(failing).rejects.toThrow("no");
    expect(await next).toEqual({ path: "a", paused });
  });

  test("refuses a record past its size limit, and keeps the one it had", async () => {
    const ledger = await (await create()).open();
    await ledger.updateStack("a", pause);
    const huge = ledger.updateStack("a", (record) => ({ ...record, paused: { ...paused, by: "x".repeat(5e6) } }));
    await expect(huge).rejects.toThrow("the record of a is larger than the 4 MiB");
    expect(await ledger.stack("a")).toEqual({ path: "a", paused });
  });

  test("names a damaged record, and how to be rid of it", async () => {
    const { store, open } = await create();
    await store.swap("stack", "stacks/app", undefined, '{"path": "stacks/a');
    await expect((await open()).stacks()).rejects.toMatchObject({
      message: expect.stringMatching(/the stack record of stacks\/app in .* is damaged/),
      hint: expect.stringMatching(/\nmv |\nkubectl -n \S+ delete configmap holdfast-/),
    });
  });

  test("lists runs newest first without their changes, and gives one in full", async () => {
    const ledger = await (await create()).open();
    const plan: PlanSummary = {
      counts: { create: 1 },
      changes: [{ address: "terraform_data.a", action: "create", attributes: [] }],
      outputs: [],
    };
    await ledger.putRun(runOf(2, { stack: "stacks/db" }), "");
    await ledger.putRun(runOf(1, { outcome: "interrupted" }), "so far");
    await ledger.putRun(runOf(3), "");
    await ledger.putRun(runOf(1, { plan }), "línea\0\r\n✓");
    expect((await ledger.runs({ limit: 2 })).map(({ id }) => id)).toEqual(["run-0003", "run-0002"]);
    expect(await ledger.runs({ stack: "stacks/app" })).toEqual([
      runOf(3),
      runOf(1, { plan: { counts: plan.counts, outputs: [] } }),
    ]);
    expect(await ledger.run("run-0001")).toEqual({ run: runOf(1, { plan }), log: "línea\0\r\n✓" });
    expect(await ledger.stacks()).toEqual(new Map());
  });

  test("keeps the last 100 applies through any number of other runs", async () => {
    const { open, store } = await create();
    const ledger = await open();
    const apply = (n: number) => {
      const attributes = [{ path: "input", after: String(n) }];
      const changes = [{ address: "terraform_data.a", action: "update" as const, attributes }];
      return runOf(n, { plan: { counts: { update: 1 }, changes, outputs: [] } });
    };
    for (let n = 1; n <= 102; n++) await ledger.putRun(apply(n), "applied");
    for (let n = 103; n <= 114; n++) await ledger.putRun(runOf(n, { outcome: "failed", reasons: [`error ${n}`] }), "");
    for (let n = 115; n <= 121; n++) await ledger.putRun(runOf(n, { intent: "drift" }), "looked");

    const downFrom = (first: number, length: number) => Array.from({ length }, (_, at) => runOf(first - at).id);
    const kept = [...downFrom(121, 5), ...downFrom(114, 10), ...downFrom(102, 100)];
    expect((await ledger.runs()).map(({ id }) => id)).toEqual(kept);
    expect(await store.list("run")).toHaveLength(25);
    expect(await ledger.run(runOf(2).id)).toBeUndefined();
    expect(await ledger.run(runOf(50).id)).toMatchObject({
      run: { plan: { changes: [{ attributes: [{ path: "input", after: "50" }] }] } },
      log: "",
    });

    await ledger.forgetStack("stacks/app", "stacks/shop");
    const moved: string[] = [];
    for await (const { id, stack } of ledger.runsInFull(undefined)) moved.push(`${stack} ${id}`);
    expect(moved).toEqual(kept.map((id) => `stacks/shop ${id}`));
  });

  test("counts repeats of a failure as one entry, which keeps what the first of them did", async () => {
    const ledger = await (await create()).open();
    const failure = (n: number, done: number) =>
      runOf(n, {
        outcome: "failed",
        reasons: [`timed out after ${n}s (request ${n}f3a9c0d1e)`],
        plan: { counts: { create: 1 + done }, changes: [], outputs: [], done },
      });
    await ledger.putRun(runOf(0), "");
    for (let n = 1; n <= 25; n++) await ledger.putRun(failure(n, Number(n === 1)), `try ${n}`);
    expect(await ledger.runs()).toMatchObject([{ id: "run-0025", repeats: 25, plan: { done: 1 } }, { id: "run-0000" }]);
    expect(await ledger.run("run-0001")).toMatchObject({ run: { id: "run-0025" }, log: "try 25" });
  });

  test("keeps the history of only the latest stacks that were forgotten", async () => {
    const { open, store } = await create();
    const ledger = await open();
    await ledger.updateStack("stacks/app", pause);
    await ledger.putRun(runOf(0), "");
    for (let n = 1; n <= KEPT_FORGOTTEN_STACKS + 2; n++) await ledger.putRun(runOf(n, { stack: `old/${n}` }), "");
    await ledger.forgetStack("old/22");
    expect((await ledger.runs()).slice(-2).map(({ stack }) => stack)).toEqual(["old/3", "stacks/app"]);
    expect(await store.list("run")).toHaveLength(KEPT_FORGOTTEN_STACKS + 1);
  });

  test("keeps the history of only the latest stacks that were destroyed", async () => {
    const ledger = await (await create()).open();
    for (let n = 1; n <= KEPT_FORGOTTEN_STACKS; n++) await ledger.putRun(runOf(n, { stack: `old/${n}` }), "");
    await ledger.putRun(runOf(999, { intent: "destroy", outcome: "destroyed" }), "");
    const stacks = (await ledger.runs()).map(({ stack }) => stack);
    expect([stacks.length, stacks[0], stacks.at(-1)]).toEqual([KEPT_FORGOTTEN_STACKS, "stacks/app", "old/2"]);
  });

  test("goes on recording runs whose policy prints a megabyte on one line", async () => {
    const ledger = await (await create()).open();
    const reason = `the policy exited with 1\n${randomBytes(750_000).toString("base64")}`;
    const hold = { objections: [{ guard: "policy" as const, reason }] };
    for (let n = 1; n <= 5; n++) await ledger.putRun(runOf(n, { outcome: "held", reasons: [reason], hold }), "");
    expect(await ledger.runs()).toMatchObject([{ id: "run-0005", repeats: 5 }]);
    expect((await ledger.run("run-0005"))?.run.hold?.objections[0]?.reason).toBe(`${reason.slice(0, 15_999)}…`);
  });

  test("stores both ends of a long log and part of a huge plan, even if neither compresses", async () => {
    const ledger = await (await create()).open();
    const noise = (bytes: number): string => randomBytes(bytes).toString("base64");
    const changes = Array.from({ length: 2000 }, (_, n) => ({
      address: `terraform_data.n${n}`,
      action: "create" as const,
      attributes: [{ path: "input", after: noise(900) }],
    }));
    await ledger.putRun(runOf(1, { plan: { counts: {}, changes, outputs: [] } }), `first\n${noise(3e6)}\nError: last`);
    const { run, log = "" } = (await ledger.run("run-0001")) ?? {};
    expect(log).toMatch(/^first\n.*\n\[\d+ bytes left out\]\n.*\nError: last$/);
    expect(log.length).toBeLessThanOrEqual(MAX_LOG_BYTES);
    expect(run?.plan?.changes[1999]).toEqual({ ...changes[1999], attributes: [], valuesOmitted: true });
    expect(run?.plan?.changes[0]).toEqual(changes[0]);
  });

  test("gives a claim to exactly one of those who race for it, and to the next once it is released", async () => {
    const { open } = await create();
    const ledgers = await Promise.all([open(), open(), open(), open()]);
    const answers = await Promise.all(ledgers.map((ledger, n) => ledger.claim("stacks/app", `sync ${n}`)));
    const winner = answers.findIndex((answer) => "release" in answer);
    expect(answers.filter((answer) => "heldBy" in answer)).toEqual(Array(3).fill({ heldBy: `sync ${winner}` }));
    await take(ledgers[0], "stacks/db");
    await (answers[winner] as Claim).release();
    await take(ledgers[1], "stacks/app", "next");
    await (answers[winner] as Claim).release();
    expect(Object.fromEntries(await ledgers[2].claims())).toEqual({ "stacks/app": "next", "stacks/db": "me" });
  });

  test("releases its claims when it closes", async () => {
    const { open } = await create();
    const ledger = await open();
    await take(ledger);
    await ledger.close();
    expect(await (await open()).claims()).toEqual(new Map());
  });

  test("frees a claim at once when its holder on this machine dies", async () => {
    const subject = await create();
    const ledger = await subject.open();
    const holder = otherProcess(subject, "claim");
    await eventually(() => holder.output.stdout.includes("claimed"));
    expect(await ledger.claim("stacks/app", "me")).toEqual({ heldBy: "the other process" });
    holder.child.kill("SIGKILL");
    await holder.done;
    expect(await ledger.claims()).toEqual(new Map());
    await take(ledger);
  });

  test("frees the claim of a holder elsewhere only when it expires", async () => {
    const subject = await create();
    const ledger = await subject.open();
    await claimElsewhere(subject, 0);
    expect(await ledger.claim("stacks/app", "me")).toEqual({ heldBy: "ci@elsewhere" });
    await claimElsewhere(subject, CLAIM_EXPIRY_MS + 2000);
    await take(ledger);
  });

  test("renews a claim, tells its holder when someone else has it, and then leaves theirs alone", async () => {
    const subject = await create();
    const ledger = await subject.open();
    const claim = await take(ledger);
    const first = await subject.store.get("claim", "stacks/app");
    await expect.poll(async () => (await subject.store.get("claim", "stacks/app"))?.version).not.toBe(first?.version);
    expect(claim.lost.aborted).toBe(false);
    await eventually(() => claimElsewhere(subject, -60_000));
    await eventually(() => claim.lost.aborted);
    await claim.release();
    expect(await ledger.claims()).toEqual(new Map([["stacks/app", "ci@elsewhere"]]));
  });
});
