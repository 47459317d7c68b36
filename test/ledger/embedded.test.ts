import { cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import Database from "libsql";
import { expect, test } from "vitest";
import type { StackRecord } from "../../src/ledger/records.ts";
import { expectFormat1 } from "./fixtures/format-1.ts";
import { embeddedSubject, otherProcess } from "./subjects.ts";

const pause = (record: StackRecord): StackRecord => ({ ...record, paused: { by: "ana", at: "noon" } });

async function fromFixture(): ReturnType<typeof embeddedSubject> {
  const subject = await embeddedSubject();
  cpSync(new URL("fixtures/format-1.db", import.meta.url), subject.address.file);
  return subject;
}

test("opens a ledger of format 1", async () => {
  await expectFormat1(await (await fromFixture()).open());
});

test("creates no file until there is something to write, and then one that only its owner can read", async () => {
  const { open, address } = await embeddedSubject();
  const ledger = await open();
  await Promise.all([ledger.fleet(), ledger.stacks(), ledger.runs(), ledger.claims(), ledger.forgetStack("a")]);
  await ledger.updateStack("a", (record) => record);
  expect(existsSync(dirname(address.file))).toBe(false);
  await ledger.updateStack("a", pause);
  expect(statSync(address.file).mode & 0o777).toBe(0o600);
});

test("refuses a newer format, even one that arrives while it is open, and leaves the file alone", async () => {
  const { open, address } = await fromFixture();
  const ledger = await open();
  await ledger.fleet();
  new Database(address.file).exec("PRAGMA user_version = 2");
  const before = readFileSync(address.file);
  await expect(ledger.stacks()).rejects.toThrow("has format 2, and this Holdfast reads format 1 at most");
  await expect(ledger.claim("a", "me")).rejects.toThrow("has format 2");
  expect(readFileSync(address.file)).toEqual(before);
});

test.each<[string, (bytes: Buffer) => Buffer]>([
  ["is no database", () => Buffer.from("<<<<<<< HEAD\n".repeat(100))],
  ["was cut short", (bytes) => bytes.subarray(0, 5000)],
  ["has overwritten pages", (bytes) => bytes.fill(0xff, 4096)],
])("says how to set aside a file that %s, and does not touch it", async (_how, damage) => {
  const { open, address } = await fromFixture();
  const damaged = damage(readFileSync(address.file));
  writeFileSync(address.file, damaged);
  const ledger = await open();
  const refusal = {
    message: expect.stringContaining("is damaged"),
    hint: expect.stringContaining(`mv '${address.file}'`),
  };
  await expect(ledger.stacks()).rejects.toMatchObject(refusal);
  await expect(ledger.updateStack("a", pause)).rejects.toMatchObject(refusal);
  expect(readFileSync(address.file)).toEqual(damaged);
});

test("says so when the file cannot grow, and keeps what it had", async () => {
  const subject = await fromFixture();
  const { stdout } = await otherProcess(subject, "grow", "ulimit -f 1000").done;
  expect(stdout).toContain("cannot be written: the disk is full or failing");
  await expectFormat1(await subject.open());
});

test("starts anew when its file is deleted under it", async () => {
  const { open, address } = await fromFixture();
  const ledger = await open();
  await ledger.stacks();
  rmSync(dirname(address.file), { recursive: true });
  await ledger.updateStack("a", pause);
  expect([...(await (await open()).stacks()).keys()]).toEqual(["a"]);
});
