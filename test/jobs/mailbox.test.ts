import { expect, test } from "vitest";
import { mailboxData, readMailbox } from "../../src/reconcile/job/mailbox.ts";

test("a result that unpacks past the limit is refused, and a key that is not the mailbox's is not read", () => {
  const holding = (result: string): Parameters<typeof readMailbox>[0] => ({
    metadata: { name: "mailbox" },
    data: { ...mailboxData({ ending: { kind: "done", result } }), other: "bm90IGd6aXA=" },
  });
  expect(readMailbox(holding("small"))).toEqual({ ending: { kind: "done", result: "small" } });
  expect(() => readMailbox(holding("a".repeat(16 * 2 ** 20)))).toThrow("more than the limit of 16 MiB");
});
