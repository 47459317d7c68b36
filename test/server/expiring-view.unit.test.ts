import { expect, onTestFinished, test, vi } from "vitest";
import { ExpiringView } from "../../src/server/daemon/expiring-view.ts";

test("a view lasts ten minutes or the time given, and is closed when it is replaced", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [first, second] = [{ close: vi.fn(async () => {}) }, { close: vi.fn(async () => {}) }];
  const held = new ExpiringView<typeof first>();
  expect(held.unlessExpired()).toBeUndefined();
  await held.replace(first);
  vi.advanceTimersByTime(60_000);
  expect([held.unlessExpired(), held.unlessExpired(60_000)]).toEqual([first, undefined]);
  vi.advanceTimersByTime(9 * 60_000);
  expect([held.unlessExpired(), held.latest]).toEqual([undefined, first]);
  await held.replace(second);
  expect(held.unlessExpired()).toBe(second);
  expect([first.close.mock.calls.length, second.close.mock.calls.length]).toEqual([1, 0]);
});
