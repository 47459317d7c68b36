import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import {
  cliPath,
  createRepository,
  engineEnv,
  holdfast,
  succeed,
  type TestRepository,
  temporaryDirectory,
  writeFiles,
} from "../support/index.ts";

const STACK = 'terraform {\n backend "local" {}\n}\n';
let repo: TestRepository;

beforeAll(() => {
  repo = createRepository({
    "holdfast.yaml":
      "stacks: [{ match: shop, deployments: { staging: { workspace: s }, production: { workspace: p } } }]",
    "shop/main.tf": STACK,
    "apps/mail room/main.tf": STACK,
    "apps/$(web)/main.tf": STACK,
    "notes.txt": "",
  });
});

test.each([
  [["sy"], ["sync"]],
  [["help", "dri"], ["drift"]],
  [["runn"], []],
  [["sync", "--runn"], ["--runner"]],
  [["sync", "--runner", "j"], ["job"]],
  [["sync", "--runner", "job", "shop@staging", "shop@p"], ["shop@production"]],
  [["-C", "apps", "explain", "m"], ["mail room"]],
  [["explain", "shop@staging", ""], []],
  [["exec", "shop@staging", "--", "-"], []],
])("%j completes to %j", async (words, candidates) => {
  expect((await repo.holdfast(["--json", "complete", "--", ...words])).json).toEqual({ candidates });
});

test("a directory under ~ is found, although the shell has not expanded it", async () => {
  const words = ["--json", "complete", "--", "-C", "~/apps", "explain", "m"];
  expect((await repo.holdfast(words, { env: { HOME: repo.dir } })).json).toEqual({ candidates: ["mail room"] });
});

const TYPED = {
  "sy\t--runner j\t": ["sync", "--runner", "job"],
  "sync apps/m\tshop@p\t": ["sync", "apps/mail room", "shop@production"],
  "sync apps/mail\\ r\tapps/\\$\t": ["sync", "apps/mail room", "apps/$(web)"],
  "check no\t": ["check", "notes.txt"],
};

/** A `holdfast` that completes, and writes down the arguments of any other call. */
function recorder(): { env: NodeJS.ProcessEnv; directory: string } {
  const directory = temporaryDirectory();
  writeFiles(directory, {
    holdfast: `#!/bin/sh
[ "$1" = complete ] && exec "${process.execPath}" "${cliPath()}" "$@"
printf '%s\\n' "$@" >> "${directory}/calls"`,
  });
  chmodSync(join(directory, "holdfast"), 0o755);
  return { env: engineEnv({ PATH: `${directory}:${engineEnv().PATH}`, TERM: "dumb" }), directory };
}

test.each([
  ["bash", "bash --norc -i", ""],
  ["zsh", "zsh -f -i", "autoload compinit; compinit -u -D\n"],
])("Tab completes in %s, and a stack's name stays text", async (shell, start, setUp) => {
  const { env, directory } = recorder();
  writeFiles(directory, { script: setUp + (await holdfast(["completion", shell])).stdout });
  const keys = [`. ${directory}/script`, ...Object.keys(TYPED).map((line) => `holdfast ${line}`), "exit"];
  // Zsh's zpty module gives the shell a terminal.
  const typist = `zmodload zsh/zpty; zpty shell ${start}; for line; do zpty -w shell "$line"; done; zpty -r shell; true`;
  await succeed("zsh", ["-fc", typist, "zsh", ...keys], { cwd: repo.dir, env });
  expect(readFileSync(join(directory, "calls"), "utf8").trimEnd().split("\n")).toEqual(Object.values(TYPED).flat());
});

test("fish is offered stacks, and files where no stack fits", async () => {
  const { env, directory } = recorder();
  writeFiles(directory, { script: (await holdfast(["completion", "fish"])).stdout });
  const ask = "source $argv[1]; for line in $argv[2..]; complete --do-complete $line; end";
  const lines = ["holdfast sync apps/mail\\ r", "holdfast completion ", "holdfast check no"];
  const offered = await succeed("fish", ["-Nc", ask, join(directory, "script"), ...lines], { cwd: repo.dir, env });
  expect(offered.trim().split(/\s*\n/)).toEqual(["apps/mail room", "bash", "fish", "zsh", "notes.txt"]);
});
