import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatDuration, parseDuration } from "../../src/base/duration.ts";
import { lockFile } from "../../src/base/file-lock.ts";
import { identify, livenessOf, type ProcessId } from "../../src/base/process-id.ts";
import { Secrets } from "../../src/base/secrets.ts";
import { runShell } from "../../src/base/shell.ts";
import { shellCommand } from "../../src/base/words.ts";
import { engineEnv, eventually, succeed, temporaryDirectory } from "../support/index.ts";

const never = new AbortController().signal;

test("masks a secret in each spelling that output can give it", () => {
  const secrets = new Secrets();
  const secret = 'pa"ss wörd\nsecond line';
  secrets.add({ nested: [secret], short: "abc", flag: "true" });
  for (const spelling of [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret),
    Buffer.from(secret).toString("base64"),
    "second line",
  ]) {
    expect(secrets.mask(`<${spelling}>`)).toBe("<(sensitive)>");
  }
  expect(secrets.mask("abc is true")).toBe("abc is true");
});

test("masks a secret that the engine's jsonencode or urlencode has spelled, also in a quoted value", async () => {
  const secret = 'p&ss <"w\\rd">!';
  const secrets = new Secrets();
  secrets.add(secret);
  const cwd = temporaryDirectory();
  writeFileSync(join(cwd, "main.tf"), 'variable "secret" {}');
  const input = "base64encode(jsonencode([jsonencode(var.secret), urlencode(var.secret)]))";
  const printed = await succeed("tofu", ["console"], { cwd, env: engineEnv({ TF_VAR_secret: secret }), input });
  const [json, url] = JSON.parse(atob(JSON.parse(printed))) as [string, string];
  expect([json, JSON.stringify(json), url].map((text) => secrets.mask(text))).toEqual([
    '"(sensitive)"',
    '"\\"(sensitive)\\""',
    "(sensitive)",
  ]);
});

test("masking twice changes nothing, even if a secret is part of the mask", () => {
  const secrets = new Secrets();
  secrets.add(["hunter2", "sensitive"]);
  expect(secrets.mask(secrets.mask("hunter2"))).toBe("(sensitive)");
});

test("takes secrets from the environment by name, and from URLs by place", () => {
  const secrets = Secrets.fromEnv({ VAULT_TOKEN: "hvs.abcdef", VAULT_TOKEN_FILE: "/run/token", HOME: "/home/ci" });
  expect(secrets.mask("hvs.abcdef /run/token /home/ci")).toBe("(sensitive) /run/token /home/ci");
  expect(secrets.mask("postgres://app:p@ss@db/x ssh://git@host/repo https://host/a?access_token=abc&ref=v1")).toBe(
    "postgres://(sensitive)@db/x ssh://git@host/repo https://host/a?access_token=(sensitive)&ref=v1",
  );
});

test("reads and writes durations as Go does", () => {
  expect(["1h30m", "1.5s", "250ms", "0", "5", "5 m", "1d", ""].map(parseDuration)).toEqual([
    5_400_000,
    1500,
    250,
    0,
    ...Array(4).fill(undefined),
  ]);
  expect([250, 1500, 59_600, 5_400_000].map(formatDuration)).toEqual(["250ms", "1.5s", "1m", "1h30m"]);
});

test("a printed command gives the shell back its words", async () => {
  const words = ['module.a["it\'s"].b', "$(touch x)", "a b", "", "日本語"];
  const { stdout } = await runShell(shellCommand("printf", "%s\\n", ...words), {
    cwd: temporaryDirectory(),
    env: {},
    timeout: 60_000,
  });
  expect(stdout.split("\n").slice(0, -1)).toEqual(words);
});

test("a command that is stopped leaves no child, even one that ignores SIGTERM", async () => {
  const stop = new AbortController();
  const children: ProcessId[] = [];
  const { failure } = await runShell(`sh -c 'trap "" TERM; echo $$; exec sleep 600 >&- 2>&-' & wait`, {
    cwd: temporaryDirectory(),
    env: engineEnv(),
    timeout: 60_000,
    signal: stop.signal,
    onStdout(pid) {
      children.push(identify(Number(pid)));
      stop.abort();
    },
  });
  expect(failure).toBe("was interrupted");
  await eventually(() => expect(children.map(livenessOf)).toEqual(["dead"]));
});

test("a command whose deadline is months away is not stopped at once", async () => {
  const timeout = parseDuration("2000h") ?? 0;
  const result = await runShell("sleep 0.1; echo done", { cwd: temporaryDirectory(), env: engineEnv(), timeout });
  expect(result).toEqual({ stdout: "done\n", stderr: "" });
});

test("a file lock passes on from a holder whose file a power cut has filled with zeros", async () => {
  const path = join(temporaryDirectory(), "lock");
  mkdirSync(path);
  writeFileSync(join(path, "holder"), Buffer.alloc(100));
  const lock = await lockFile(path, never);
  expect(readdirSync(path)).toEqual([expect.not.stringMatching("holder")]);
  await lock?.release();
});

test("a file lock has one holder at a time, and passes on from a dead one", async () => {
  const path = join(temporaryDirectory(), "lock");
  mkdirSync(path);
  writeFileSync(join(path, "dead"), JSON.stringify({ ...identify(process.pid), started: "long ago" }));
  let holders = 0;
  const turns = await Promise.all(
    Array.from({ length: 6 }, async () => {
      const lock = await lockFile(path, never);
      const together = ++holders;
      await new Promise((resolve) => setTimeout(resolve, 5));
      holders--;
      await lock?.release();
      return together;
    }),
  );
  expect(turns).toEqual([1, 1, 1, 1, 1, 1]);
});
