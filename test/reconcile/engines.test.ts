import { existsSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { createRepository, engineEnv, oldTerragruntEnv, succeed, type TestRepository } from "../support/index.ts";
import { ask, data, inputsIn, LOCAL, sync } from "./fleets.ts";

const RANDOM = 'resource "random_id" "main" { byte_length = 2 }\n';

async function initialised(repo: TestRepository, stack: string): Promise<boolean> {
  return /initializ/i.test((await repo.holdfast(["logs", stack])).stdout);
}

test.each(["tofu", "terraform"])(
  "%s is initialised only when something that init depends on has changed",
  async (engine) => {
    const repo = createRepository({ "holdfast.yaml": `engine: ${engine}`, "a/main.tf": LOCAL + data("one") });
    expect((await sync(repo)).code).toBe(0);
    expect((await repo.holdfast(["logs"])).stdout).toContain(engine === "tofu" ? "OpenTofu 1." : "Terraform 1.");
    expect(await initialised(repo, "a")).toBe(true);

    repo.commit({ "a/main.tf": LOCAL + data("two") });
    expect((await sync(repo)).code).toBe(0);
    expect(await initialised(repo, "a")).toBe(false);

    repo.commit({ "a/main.tf": LOCAL + data("two") + RANDOM });
    expect((await sync(repo)).code).toBe(0);
    expect(await initialised(repo, "a")).toBe(true);

    rmSync(repo.path(".git/holdfast/providers"), { recursive: true });
    expect((await sync(repo, "--force")).code).toBe(0);
    expect(repo.git("status", "--short", "--ignored")).not.toMatch(/\.terraform/);
  },
);

test("parallel runs share the provider cache, and a committed lock file keeps its bytes", async () => {
  const repo = createRepository(
    Object.fromEntries(["a", "b", "c", "locked"].map((stack) => [`${stack}/main.tf`, LOCAL + RANDOM])),
  );
  await succeed("tofu", ["init"], { cwd: repo.path("locked"), env: engineEnv() });
  repo.commit({
    "locked/.terraform": null,
    "locked/.terraform.lock.hcl": `# ours
${repo.read("locked/.terraform.lock.hcl")}`,
  });
  expect((await sync(repo)).code).toBe(0);
  expect(repo.git("status", "--short")).toBe("");
});

test.each(["tofu", "terraform"])(
  "passes var files and backend settings to %s, and creates the workspace",
  async (engine) => {
    const repo = createRepository({
      "holdfast.yaml": `stacks: [{ match: a, engine: ${engine}, varFiles: prod.tfvars, backendConfig: workspace_dir=states, workspace: prod }]`,
      "a/weaker.auto.tfvars": 'size = "small"',
      "a/main.tf": `${LOCAL}variable "size" {}\n${data("${terraform.workspace} ${var.size}")}`,
      "a/prod.tfvars": 'size = "large"',
    });
    expect((await sync(repo)).code).toBe(0);
    expect(inputsIn(repo, "a/states/prod")).toEqual({ main: "prod large" });
  },
);

describe.each([
  ["1.0", () => ({})],
  ["0.85", oldTerragruntEnv],
])("through Terragrunt %s", (_version, env) => {
  const fleet = (dependency: string) => ({
    ".gitignore": "backend.tf\n",
    "root.hcl": `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "\${get_terragrunt_dir()}/terraform.tfstate" }
}`,
    "up/terragrunt.hcl": 'include "root" { path = find_in_parent_folders("root.hcl") }',
    "up/main.tf": 'output "used" { value = "one" }\noutput "unused" { value = "one" }\n',
    "down/terragrunt.hcl": `include "root" { path = find_in_parent_folders("root.hcl") }
dependency "up" {
  config_path = "../up"
  ${dependency}
}
inputs = { used = dependency.up.outputs.used }`,
    "down/main.tf": `variable "used" {}\n${data("${var.used}")}`,
  });

  test("a dependent runs again only when an output that it reads has changed", async () => {
    const repo = createRepository(fleet(""));
    expect(await ask(repo, ["sync"], env())).toMatchObject({ code: 0, ran: ["up", "down"] });
    repo.commit({ "up/main.tf": 'output "used" { value = "one" }\noutput "unused" { value = "two" }\n' });
    expect(await ask(repo, ["sync"], env())).toMatchObject({ code: 0, ran: ["up"] });
    repo.commit({ "up/main.tf": 'output "used" { value = "two" }\noutput "unused" { value = "two" }\n' });
    const result = await ask(repo, ["sync"], env());
    expect(result.of("down")).toMatchObject({ state: "converged", reasons: ["outputs changed: up"] });
    expect(inputsIn(repo, "down")).toEqual({ main: "two" });

    repo.commit({ "down/main.tf": `variable "used" {}\n${data("${var.nope}")}` });
    expect((await ask(repo, ["sync"], env())).of("down").why).toMatch(/^down\/main.tf:2: Reference to undeclared/);
  });

  test("a plan made from mock outputs is never applied", async () => {
    const repo = createRepository({
      ...fleet('mock_outputs = { used = "mock" }\n  mock_outputs_merge_strategy_with_state = "shallow"'),
      "up/main.tf": 'output "unused" { value = "one" }\n',
    });
    const result = await ask(repo, ["sync"], env());
    expect(result).toMatchObject({ code: 2, states: { up: "converged", down: "blocked" } });
    expect(result.of("down").why).toContain("up has no output used");

    repo.commit({ "up/main.tf": 'output "used" { value = "real" }\n' });
    await ask(repo, ["sync", "up"], env());
    rmSync(repo.path("up/terraform.tfstate"));
    expect((await ask(repo, ["sync"], env())).of("down")).toMatchObject({
      state: "blocked",
      why: expect.stringContaining("mock_outputs"),
    });
    expect(existsSync(repo.path("down/terraform.tfstate")) && repo.read("down/terraform.tfstate")).not.toEqual(
      expect.stringContaining("mock"),
    );
  });
});

test("a variable whose name no shell allows still reaches the engine", async () => {
  const repo = createRepository({
    "a/main.tf": `${LOCAL}variable "api-key" { default = "lost" }\n${data("${var.api-key}")}`,
  });
  await ask(repo, ["sync"], { "TF_VAR_api-key": "it's $kept" });
  expect(inputsIn(repo, "a")).toEqual({ main: "it's $kept" });
});
