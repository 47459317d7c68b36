import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { DriftQueue } from "../../src/server/daemon/drift-queue.ts";

const PLAN_MS = 2000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function queueOfPlans({ planned = true } = {}): { queue: DriftQueue; started: (stack: string) => number } {
  const checks: string[] = [];
  const check = async (stack: string): Promise<{ planned: boolean }> => {
    checks.push(stack);
    await new Promise((resolve) => setTimeout(resolve, PLAN_MS));
    return { planned };
  };
  const queue = new DriftQueue(check, new AbortController().signal);
  return { queue, started: (stack) => checks.filter((checked) => checked === stack).length };
}

test("checks a stack once for a burst of changes", async () => {
  const { queue, started } = queueOfPlans();
  for (const object of ["a", "b", "a", "c"]) queue.moved("web", object);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(started("web")).toBe(1);
});

test("checks again for a change that came while the stack was being planned", async () => {
  const { queue, started } = queueOfPlans();
  queue.moved("web", "a");
  await vi.advanceTimersByTimeAsync(1000);
  queue.moved("web", "a");
  await vi.advanceTimersByTimeAsync(1000);
  expect(started("web")).toBe(1);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(started("web")).toBe(2);
});

test("objects that never stop changing hold up neither another stack nor an edit in their own", async () => {
  const { queue, started } = queueOfPlans();
  const restless = Array.from({ length: 50 }, (_, index) => `restless-${index}`);
  setInterval(() => {
    for (const stack of restless) queue.moved(stack, `lease of ${stack}`);
  }, 250);
  await vi.advanceTimersByTimeAsync(15 * 60_000);
  for (const stack of restless) expect(started(stack)).toBeGreaterThan(6);
  for (const stack of restless) expect(started(stack)).toBeLessThanOrEqual(6 + 16);

  const before = started("restless-7");
  queue.moved("calm", "deployment");
  queue.moved("restless-7", "deployment of restless-7");
  await vi.advanceTimersByTimeAsync(PLAN_MS + 400);
  expect(started("calm")).toBe(1);
  expect(started("restless-7")).toBeGreaterThan(before);
});

test("a check that needed no plan does not count against the object", async () => {
  const { queue, started } = queueOfPlans({ planned: false });
  for (let edit = 1; edit <= 20; edit++) {
    queue.moved("web", "a");
    await vi.advanceTimersByTimeAsync(PLAN_MS + 400);
    expect(started("web")).toBe(edit);
  }
});
