import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { createRepository, temporaryDirectory, writeFiles } from "../support/index.ts";
import { ask, data, LOCAL } from "./fleets.ts";

/** A stand-in for a full disk, since mounting a small one needs root. */
const FULL = `import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
fs.statfsSync = () => ({ bavail: 12, blocks: 1e6, bsize: 4096 });
syncBuiltinESMExports();`;

test("no engine starts on a disk that is nearly full", async () => {
  const directory = temporaryDirectory();
  writeFiles(directory, { "full.mjs": FULL });
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") });
  const result = await ask(repo, ["sync"], { NODE_OPTIONS: `--import=${pathToFileURL(join(directory, "full.mjs"))}` });
  expect(result.of("a")).toMatchObject({ state: "failed", ran: false, why: expect.stringContaining("48 KiB free") });
  expect(existsSync(repo.path("a/terraform.tfstate"))).toBe(false);
});
