import { readdirSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { installEnvironment } from "../../lab/toolchain.ts";
import { temporaryDirectory, writeFiles } from "../support/index.ts";

// Stands in for micromamba: it runs the environment file as a script, in the prefix.
const CONDA = '#!/bin/sh\nmkdir "$6" && cd "$6" && . "$8"\n';

let home: string;

beforeEach(() => {
  home = temporaryDirectory();
  writeFiles(home, { "bin/micromamba": CONDA });
  vi.stubEnv("PATH", [join(home, "bin"), process.env.PATH].join(delimiter));
  vi.stubEnv("XDG_CACHE_HOME", home);
});
afterEach(() => vi.unstubAllEnvs());

test("two installs at once agree on one prefix, and leave no other", async () => {
  const bothStarted = `touch "${home}/started/$$"; until [ $(ls "${home}/started" | wc -l) -eq 2 ]; do sleep 0.1; done`;
  writeFiles(home, { "started/.keep": "", "tools.yml": `${bothStarted}; touch tool` });
  const file = join(home, "tools.yml");
  const [first, second] = await Promise.all([installEnvironment(file), installEnvironment(file)]);
  expect(second).toBe(first);
  expect(readdirSync(first)).toEqual(["tool"]);
  expect(readdirSync(join(home, "holdfast-lab"))).toHaveLength(2);
});

test("a failed install shows its output, and is not mistaken for a finished one", async () => {
  writeFiles(home, { "tools.yml": "echo no such package; exit 1" });
  await expect(installEnvironment(join(home, "tools.yml"))).rejects.toThrow("no such package");
  expect(readdirSync(join(home, "holdfast-lab"))).toEqual([]);
});

test("installs again once a cache cleaner has taken the prefix", async () => {
  writeFiles(home, { "tools.yml": "touch tool" });
  rmSync(await installEnvironment(join(home, "tools.yml")), { recursive: true });
  expect(readdirSync(await installEnvironment(join(home, "tools.yml")))).toEqual(["tool"]);
});
