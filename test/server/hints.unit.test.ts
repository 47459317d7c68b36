import { expect, test } from "vitest";
import { shellCommand } from "../../src/base/words.ts";
import { planComment } from "../../src/forge/plan-comment.ts";
import type { Hold, Objection, StackRecord } from "../../src/ledger/records.ts";
import { assessRemoved } from "../../src/reconcile/assess.ts";
import { commandsIn, forDashboard, type Remedy, remedyOf } from "../../src/server/hints.ts";
import { withoutLedgerCommands } from "../../src/server/pull-requests/ledger-commands.ts";
import { wordingOf } from "../../web/src/parts/approval-wording.ts";

const ODD = "a b/it's";

test.each<[string[], Remedy]>([
  [["move", ODD, "new"], { do: "move", stack: ODD, to: "new" }],
  [["forget", ODD], { do: "forget" }],
  [["sync", "--force", "a", ODD], { do: "force", stacks: ["a", ODD] }],
  [["fix", "--keep", ODD], { do: "keep", stacks: [ODD] }],
  [["fix", "--from-holds"], { do: "fix-holds" }],
  [["fix", "--from-drift"], { do: "fix-drift" }],
  [["restore", "--good", "4e1d"], { do: "restore" }],
  [["exec", "a", "--", "untaint", "b.c"], { do: "checkout" }],
])("holdfast %j comes to %j", (words, remedy) => {
  expect(remedyOf(shellCommand("holdfast", ...words))).toEqual(remedy);
});

test.each([
  [assessRemoved({ path: ODD }).reasons.join(), []],
  ["Run `holdfast forget a`.", []],
  ["Run `holdfast sync` first.", []],
  ["or put it back with `holdfast sync --force`, if the controller has stopped", []],
  ["to import what exists: holdfast fix --from-holds", ["holdfast fix --from-holds"]],
  ["or stop writing it and run: holdfast sync --force a", ["holdfast sync --force a"]],
])("the daemon words %j without a command", (text, commands) => {
  expect(forDashboard(text)).not.toContain("holdfast ");
  expect(commandsIn([text])).toEqual(commands);
});

test("the daemon's comment has only the commands that work in the reader's checkout", () => {
  const commands = ["move a b", "fix --from-holds", "fix --from-drift", "fix --keep b", "exec b -- untaint c.d"];
  const hold: Hold = {
    objections: [{ guard: "rename", reason: "why", commands: commands.map((words) => `holdfast ${words}`) }],
  };
  const stacks = [assessRemoved({ path: "a" }), { path: "b", state: "held", reasons: [], hold }];
  const comment = planComment(withoutLedgerCommands({ revision: "4e1d", stacks }), 60_000);
  expect(comment.match(/holdfast .*/g)).toEqual(["holdfast fix --keep b", "holdfast exec b -- untaint c.d"]);
  expect(comment).toContain("in the dashboard has the ways to settle it");
});

const holdOf = (guard: Objection["guard"], more: Partial<Hold> = {}): Hold => ({
  approval: "7c1e",
  objections: [{ guard, reason: "why" }],
  ...more,
});

const handEdit = { guard: "conflict", reason: "why", finding: { byHand: true } } as Objection;

test.each<[Hold, string, RegExp]>([
  [holdOf("collapse"), "Accept the revision", /^Nothing is destroyed/],
  [holdOf("rollout"), "Let it go on", /No plan is approved/],
  [holdOf("cluster", { leaves: { server: "https://old" } }), "Accept the new cluster", /^Every stack/],
  [holdOf("destroy"), "Destroy the stack", /still this plan/],
  [holdOf("protected", { destroys: { items: [], total: 1 } }), "Destroy and apply", /still this plan/],
  [holdOf("revert"), "Undo and apply", /is undone/],
  [holdOf("conflict"), "Approve and apply", /expected to fail/],
  [holdOf("conflict", { objections: [handEdit] }), "Undo and apply", /is undone/],
])("approving %j is called %s", (hold, label, effect) => {
  expect(wordingOf(hold).label).toBe(label);
  expect(wordingOf(hold).effects.join(" ")).toMatch(effect);
});

const attempt = {
  at: "",
  run: "",
  fingerprint: "",
  reasons: ["no route to host"],
  failures: 0,
  destroy: true as const,
};
const lastAttempt = { ...attempt, state: "held" as const, hold: holdOf("destroy") };
const journal = { run: "", intent: "destroy" as const, revision: { id: "" }, startedAt: "", who: "", basis: "" };

test.each<[Partial<StackRecord>, string]>([
  [{ destroyRequest: { by: "ada", at: "" } }, "ada has asked for a plan of its destroy"],
  [{ destroyRequest: { by: "ada", at: "", refused: "no" } }, "its destroy could not be planned: no"],
  [{ lastAttempt, approval: { id: "7c1e", by: "ada", at: "" } }, "its destroy is approved by ada"],
  [{ lastAttempt, journal }, "its destroy was interrupted"],
  [{ lastAttempt: { ...attempt, state: "failed" } }, "its destroy did not finish: no route to host"],
])("a removed stack with %j says: %s, and offers no old plan", (record, reason) => {
  const { reasons, approval } = assessRemoved({ path: "a", ...record });
  expect([reasons[1], approval]).toEqual([reason, undefined]);
});

test("a destroy that is held for more reasons than a hold keeps still shows them", () => {
  const hold = holdOf("ownership", { approval: undefined });
  expect(assessRemoved({ path: "a", lastAttempt: { ...lastAttempt, hold } }).hold).toEqual(hold);
});
