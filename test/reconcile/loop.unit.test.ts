/** The loop over a ledger in memory, with runs that end when the test says so. */
import { expect, test } from "vitest";
import type { Checkout } from "../../src/checkout/in-place.ts";
import { settingsSchema } from "../../src/fleet/settings/schema.ts";
import type { Stack } from "../../src/fleet/stack.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import { commandSlots } from "../../src/reconcile/engine-slots.ts";
import { Loop, type Task } from "../../src/reconcile/loop.ts";
import { appliedAt, attempt, revision, stackOf } from "../run/in-memory.ts";

const settle = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

function loopOf(parallelism: number, converged: string[] = []) {
  const records = new Map<string, StackRecord>(converged.map((path) => [path, { path, applied: appliedAt("now") }]));
  const running = new Map<string, (converges: boolean) => void>();
  const started: string[] = [];
  const ledger = {
    stacks: async () => new Map(records),
    claims: async () => new Map(),
    fleet: async () => ({}),
    stack: async (path: string) => records.get(path) ?? { path },
  };
  const loop = new Loop({
    slots: commandSlots(parallelism),
    scheduleOf: (_stack, { lastAttempt }) => ({ sync: { retryAt: lastAttempt && Number.POSITIVE_INFINITY } }),
    budgetId: () => "",
    healthIsCurrent: () => true,
    onError: (_path, error) => expect.unreachable(String(error)),
    async perform({ path, request }: Task & { kind: "run" }) {
      const { fingerprint } = request.stack;
      started.push(fingerprint === "now" ? path : `${path}@${fingerprint}`);
      const converges = await new Promise((resolve) => running.set(path, resolve));
      running.delete(path);
      records.set(
        path,
        converges ? { path, applied: appliedAt(fingerprint) } : { path, lastAttempt: attempt("failed") },
      );
    },
  });
  return {
    loop,
    started,
    load: (...stacks: Stack[]) =>
      loop
        .load({
          fleet: { stacks, settings: settingsSchema.parse({}) },
          ...{ revision, head: revision },
          ledger,
        } as unknown as Checkout)
        .then(settle),
    end: (path: string, converges = true) => Promise.resolve(running.get(path)?.(converges)).then(settle),
  };
}

test("runs stacks in dependency order, and no more at once than there are slots", async () => {
  const { load, end, started } = loopOf(2);
  await load(stackOf("a"), stackOf("b", { after: ["a"] }), stackOf("c"), stackOf("d"));
  expect(started).toEqual(["a", "c"]);
  await end("c");
  await end("d");
  expect(started).toEqual(["a", "c", "d"]);
  await end("a");
  expect(started).toEqual(["a", "c", "d", "b"]);
});

test("an apply holds up all that is downstream, and its failure only what it reaches through pending stacks", async () => {
  const { load, end, started, loop } = loopOf(4, ["middle"]);
  const after = (path: string, upstream: string): Stack => stackOf(path, { after: [upstream] });
  await load(stackOf("a"), after("middle", "a"), after("far", "middle"), after("near", "a"), after("nearer", "near"));
  expect(started).toEqual(["a"]);
  await end("a", false);
  expect(started).toEqual(["a", "far"]);
  expect(loop.actionOf("nearer")).toMatchObject({ do: "wait", reasons: ["waits for near (blocked)"] });
});

test("each stack takes the newest revision as soon as it is free, and skips those in between", async () => {
  const { load, end, started } = loopOf(2, ["web"]);
  const at = (fingerprint: string): Stack[] => ["hung", "web"].map((path) => ({ ...stackOf(path), fingerprint }));
  await load(...at("now"));
  await load(...at("2"));
  await load(...at("3"));
  await load(...at("4"));
  await end("web");
  expect(started).toEqual(["hung", "web@2", "web@4"]);
  await end("hung");
  expect(started.at(-1)).toBe("hung@4");
});

test("a stack that leaves git while it waits for a slot is not run", async () => {
  const { load, end, started, loop } = loopOf(1);
  await load(stackOf("a"), stackOf("gone"));
  await load(stackOf("a"));
  await end("a");
  await loop.idle();
  expect(started).toEqual(["a"]);
});
