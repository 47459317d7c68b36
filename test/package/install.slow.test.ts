import { cpSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { PROJECT } from "../../lab/build.ts";
import {
  createRepository,
  engineEnv,
  session,
  succeed,
  type TestRepository,
  temporaryDirectory,
  writeFiles,
} from "../support/index.ts";

const STACK = `
terraform {
  backend "local" {}
}
resource "terraform_data" "greeting" {
  input = "hello"
}
`;

let source: TestRepository;

function npm(cwd: string, ...args: string[]): Promise<string> {
  return succeed("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env: session.userEnv });
}

/** Installs `spec` in a new project outside the checkout, and returns that project's node_modules. */
async function install(spec: string, ...flags: string[]): Promise<string> {
  const project = temporaryDirectory();
  writeFiles(project, { "package.json": "{}" });
  await npm(project, "install", spec, ...flags);
  return join(project, "node_modules");
}

async function expectToSync(modules: string): Promise<void> {
  const fleet = createRepository({ "stacks/a/main.tf": STACK });
  const sync = async (): Promise<unknown> =>
    JSON.parse(await succeed(join(modules, ".bin/holdfast"), ["sync", "--json"], { cwd: fleet.dir, env: engineEnv() }));
  expect(await sync()).toMatchObject({ stacks: [{ path: "stacks/a", state: "converged", ran: true }] });
  expect(fleet.read("stacks/a/terraform.tfstate")).toContain("hello");
  expect(await sync()).toMatchObject({ stacks: [{ path: "stacks/a", state: "converged", ran: false }] });
}

// A commit of the work tree as it is now, so that uncommitted changes are tested too.
beforeAll(async () => {
  source = createRepository(undefined, { name: "holdfast" });
  const listed = await succeed("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: PROJECT,
    env: session.userEnv,
  });
  for (const path of listed.split("\0").filter((path) => path !== "" && existsSync(join(PROJECT, path)))) {
    cpSync(join(PROJECT, path), source.path(path), { verbatimSymlinks: true });
  }
  source.commit();
});

describe("the packed tarball", () => {
  let modules: string;

  beforeAll(async () => {
    const destination = temporaryDirectory();
    symlinkSync(join(PROJECT, "node_modules"), source.path("node_modules"));
    await npm(source.dir, "pack", "--pack-destination", destination);
    // With no scripts, nothing can be compiled or downloaded on the side.
    modules = await install(join(destination, ...readdirSync(destination)), "--engine-strict", "--ignore-scripts");
  });

  test("holds the CLI and the dashboard, and nothing of the lab", () => {
    expect(readdirSync(join(modules, "holdfast/dist"))).toContain("holdfast.js");
    expect(readdirSync(join(modules, "holdfast/dist/web"))).toContain("index.html");
    expect(readdirSync(join(modules, "holdfast"))).not.toContain("lab");
  });

  test("syncs a fleet", () => expectToSync(modules));
});

test("installed from a git URL, it builds itself and syncs a fleet", async () => {
  await expectToSync(await install(`git+file://${source.dir}`));
});
