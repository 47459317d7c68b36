import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { Turnstile } from "../../src/server/daemon/turnstile.ts";

test("a change waits for every user, even one that fails, and goes before those who came later", async () => {
  const turnstile = new Turnstile();
  const order: string[] = [];
  let fail: (error: Error) => void = () => {};
  const apply = turnstile.use(() => new Promise((_resolve, reject) => (fail = reject)));
  await turnstile.use(async () => order.push("beside the apply"));
  const rest = [turnstile.change(async () => order.push("change")), turnstile.use(async () => order.push("later"))];
  await settle();
  expect(order).toEqual(["beside the apply"]);

  fail(new Error("the apply failed"));
  await expect(apply).rejects.toThrow("the apply failed");
  await Promise.all(rest);
  expect(order).toEqual(["beside the apply", "change", "later"]);
});
