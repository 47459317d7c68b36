import { appendFileSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, expect, test } from "vitest";
import { describeHold, latestThatFit } from "../../src/ledger/approvals.ts";
import { openLedger } from "../../src/ledger/open.ts";
import type { RunRecord } from "../../src/ledger/records.ts";
import { type Audit, openAudit, scrubAudit } from "../../src/server/auth/audit.ts";
import { moveNotes } from "../../src/server/daemon/cli-approvals.ts";

const directory = mkdtempSync(join(tmpdir(), "audit-"));
afterAll(() => rmSync(directory, { recursive: true }));

const at = "2026-01-01T00:00:00.000Z";
const done = { action: "pause", outcome: "done" } as const;
const lineOf = (user: string, reason?: string): string => JSON.stringify({ version: 1, at, user, ...done, reason });
const noteOf = (key: string) => ({
  id: "7c1e",
  by: key,
  at,
  approved: describeHold({ key, subject: "app", stacks: ["app"], objections: [] }),
});

let files = 0;
function trail(text = ""): { audit: Audit; file: string } {
  const file = join(directory, `${files++}.jsonl`);
  writeFileSync(file, text);
  return { audit: openAudit(file, pino({ enabled: false })), file };
}

async function users(audit: Audit, query?: string, limit = 1000): Promise<string[]> {
  const found: string[] = [];
  let before: string | undefined;
  do {
    const { entries, next } = await audit.page({ limit, before, query });
    expect(entries.length > 0 || before === undefined, "no page but the first is empty").toBe(true);
    found.push(...entries.map(({ user }) => user));
    before = next;
  } while (before);
  return found;
}

test("pages through a trail of several MiB, giving each entry once, whatever is appended meanwhile", async () => {
  const names = Array.from({ length: 20_000 }, (_, index) => `Жана-${index}`);
  const lines = names.map((name, index) => lineOf(name, "界".repeat(index === 7000 ? 200_000 : index % 50)));
  const { audit } = trail(`${lines.join("\n")}\n`);
  expect(await users(audit)).toEqual(names.toReversed());
  expect(await users(audit, "ЖАНА-1999", 3)).toEqual(names.filter((name) => name.includes("-1999")).reverse());

  const { next } = await audit.page({ limit: 2 });
  await audit.record({ user: "late", ...done });
  expect((await audit.page({ limit: 1, before: next })).entries).toMatchObject([{ user: "Жана-19997" }]);
});

test.each([
  ['say "no"', ["ann"]],
  ["c:\\temp", ["bob"]],
  ["PAUSE bob", ["bob"]],
  ["2026-01-01", ["bob", "ann"]],
  [".*", []],
  ["outcome", []],
])("a search for %s finds %j", async (query, expected) => {
  const { audit } = trail(`${lineOf("ann", 'I say "no"')}\n${lineOf("bob", "C:\\temp")}\n`);
  expect(await users(audit, query)).toEqual(expected);
});

test("loses no whole entry to an editor, a power cut or a file that was moved away", async () => {
  const { audit, file } = trail(`\uFEFF${lineOf("a")}\r\n\n${"\0".repeat(5_000_000)}\n${lineOf("b")}\r\n`);
  appendFileSync(file, lineOf("torn").slice(0, 30));
  await Promise.all(["c", "d"].map((user) => audit.record({ user, ...done })));
  expect(await users(audit)).toEqual(["d", "c", "b", "a"]);
  renameSync(file, `${file}.old`);
  expect(await users(audit)).toEqual([]);
  await audit.record({ user: "e", ...done });
  expect(await users(audit)).toEqual(["e"]);
});

test("records an approval from the CLI once, though the daemon stops between recording and removing its note", async () => {
  const { audit } = trail();
  const ledger = await openLedger({ kind: "embedded", file: join(directory, "ledger.db") }, {});
  await ledger.updateApprovalNotes(() => ["ann", "bob", "cy"].map(noteOf));
  let writes = 0;
  const failing: typeof ledger = {
    ...ledger,
    updateApprovalNotes: (change) =>
      ++writes === 2 ? Promise.reject(new Error("killed")) : ledger.updateApprovalNotes(change),
  };
  await expect(moveNotes(failing, audit, { mayBeRecorded: true })).rejects.toThrow("killed");
  await moveNotes(ledger, audit, { mayBeRecorded: true });
  expect(await users(audit)).toEqual(["cy", "bob", "ann"]);
  expect(await ledger.approvalNotes()).toEqual([]);
  await ledger.close();
});

test("keeps the latest notes where no daemon takes them", () => {
  const notes = Array.from({ length: 10_000 }, (_, index) => noteOf(String(index)));
  const kept = latestThatFit(notes);
  expect(kept).toEqual(notes.slice(-kept.length));
  expect(JSON.stringify(kept).length).toSatisfy((bytes: number) => bytes > 800_000 && bytes < 1_000_000);
});

test("keeps the deletes of a plan that is too large for an entry, and none of its values", () => {
  const attributes = [{ path: "data", after: '"a value"' }];
  const changes = Array.from({ length: 80 }, (_, index) => ({
    address: `thing.n${index}`,
    action: index === 79 ? "delete" : "create",
    attributes,
  }));
  const run = { id: "r", revision: { id: "1f0c" }, plan: { counts: {}, changes, outputs: [], omitted: 5 } };
  const described = describeHold({ key: "k", subject: "app", stacks: [], objections: [] }, run as unknown as RunRecord);
  expect(described.run?.changes[0]).toEqual({ address: "thing.n79", action: "delete" });
  expect(described.run?.omittedChanges).toBe(35);
  expect(JSON.stringify(described)).not.toContain("a value");
});

test.each([
  [
    "a long reason",
    `${"Жана ".repeat(40)}Planted`,
    "the objection of the policy guard was cleared by `holdfast scrub`",
  ],
  ["a reason shorter than the note", "Planted", ""],
])("scrub clears %s and an action's error, and moves no entry", async (_name, reason, cleared) => {
  const kept = { guard: "protected", reason: "it deletes a volume" } as const;
  const objections = [{ guard: "policy", reason } as const, kept];
  const approved = describeHold({ key: "k", subject: "app", stacks: ["app"], objections });
  const { audit, file } = trail(`${lineOf("first", "a pause's reason")}\r\nnot JSON\n`);
  await audit.record({ user: "ada", action: "approve", outcome: "done", approved });
  await audit.record({ user: "bo", action: "move", outcome: "refused", detail: "Planted" });
  const { next } = await audit.page({ limit: 1 });

  expect([await scrubAudit(file), await scrubAudit(file)]).toEqual([2, 0]);
  expect(readFileSync(file, "utf8")).not.toContain("Planted");
  expect(await users(audit)).toEqual(["bo", "ada", "first"]);
  expect((await audit.page({ limit: 9, before: next })).entries).toMatchObject([
    { user: "ada", approved: { objections: [{ guard: "policy", reason: cleared }, kept] } },
    { reason: "a pause's reason" },
  ]);
});
