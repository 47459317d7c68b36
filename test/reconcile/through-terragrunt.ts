import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { workingDirectoryOf } from "../../src/engine/terragrunt/working-copy.ts";
import { mirrorWithOlder } from "../engine/older-provider.ts";
import { createRepository, engineEnv, succeed } from "../support/index.ts";
import { ask, data, inputsIn, LOCAL } from "./fleets.ts";

export const RANDOM = 'resource "random_id" "main" { byte_length = 2 }\n';
export const WAITING_FOR_UP = { state: "blocked", why: "cannot be planned until up has been applied" };

/** The tests that each version of Terragrunt must pass. `env` chooses the version. */
export function testThroughTerragrunt(env: NodeJS.ProcessEnv): void {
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
    expect((await ask(repo, ["plan", "down"], env)).of("down")).toMatchObject(WAITING_FOR_UP);
    expect(await ask(repo, ["sync"], env)).toMatchObject({ code: 0, ran: ["up", "down"] });
    repo.commit({ "up/main.tf": 'output "used" { value = "one" }\noutput "unused" { value = "two" }\n' });
    expect(await ask(repo, ["sync"], env)).toMatchObject({ code: 0, ran: ["up"] });
    repo.commit({ "up/main.tf": 'output "used" { value = "two" }\noutput "unused" { value = "two" }\n' });
    const result = await ask(repo, ["sync"], env);
    expect(result.of("down")).toMatchObject({ state: "converged", reasons: ["outputs changed: up"] });
    expect(inputsIn(repo, "down")).toEqual({ main: "two" });

    const unit = repo.read("down/terragrunt.hcl");
    repo.commit({
      "up/new.tf": 'output "added" { value = 1 }',
      "down/terragrunt.hcl": unit.replace(".used", ".added"),
    });
    expect((await ask(repo, ["plan", "down"], env)).of("down")).toMatchObject({
      state: "blocked",
      why: expect.stringContaining(WAITING_FOR_UP.why),
    });

    repo.commit({ "up/new.tf": null, "down/terragrunt.hcl": unit });
    repo.commit({ "down/main.tf": `variable "used" {}\n${data("${var.nope}")}` });
    expect((await ask(repo, ["sync"], env)).of("down").why).toMatch(/^down\/main.tf:2: Reference to undeclared/);
  });

  test("an edit that needs no init gets none, and a copy that has lost its init gets one", async () => {
    const { "root.hcl": root, "up/terragrunt.hcl": unit } = fleet("");
    const repo = createRepository({
      ".gitignore": ".terraform.lock.hcl\n",
      "root.hcl": root,
      "a/terragrunt.hcl": `${unit}\nterraform { source = "../code" }`,
      "code/main.tf": RANDOM + data("one"),
    });
    await ask(repo, ["sync"], env);
    repo.commit({ "code/main.tf": RANDOM + data("two") });
    expect(await ask(repo, ["sync", "--verbose"], env)).toMatchObject({
      code: 0,
      stderr: expect.not.stringMatching(/initializ|Auto-Init/i),
    });

    rmSync(join(workingDirectoryOf(repo.path("a")), ".terraform"), { recursive: true });
    repo.commit({ "code/main.tf": RANDOM + data("three") });
    expect((await ask(repo, ["sync"], env)).code).toBe(0);
    expect(inputsIn(repo, "a").main).toBe("three");
  });

  test("a unit that a person has initialised for another backend is applied to its own", async () => {
    const repo = createRepository({
      ".gitignore": ".terraform*\n.terragrunt-cache\n*.tfstate*\n",
      "a/terragrunt.hcl": `remote_state {
  backend = "local"
  config  = { path = "\${get_terragrunt_dir()}/\${get_env("STATE", "terraform")}.tfstate" }
}`,
      "a/main.tf": LOCAL + data("one"),
    });
    await ask(repo, ["plan"], env);
    const byHand = { cwd: repo.path("a"), env: engineEnv({ ...env, STATE: "dev" }) };
    await succeed("terragrunt", ["run", "--", "init", "-reconfigure"], byHand);
    await ask(repo, ["sync"], env);
    expect(existsSync(repo.path("a/dev.tfstate"))).toBe(false);
    expect(inputsIn(repo, "a").main).toBe("one");
  });

  test("a unit with `-var` and its value as two items is applied once, and may have an ephemeral variable", async () => {
    const repo = createRepository({
      "holdfast.yaml": "stacks: [{ match: a, env: { TF_VAR_api-key: kept } }]",
      "root.hcl": fleet("")["root.hcl"],
      "a/terragrunt.hcl": `${fleet("")["up/terragrunt.hcl"]}
terraform {
  extra_arguments "values" {
    commands  = get_terraform_commands_that_need_vars()
    arguments = ["-var", "size=very large", "-parallelism", "2", "-var", "token=t"]
  }
  before_hook "count" {
    commands = ["apply"]
    execute  = ["sh", "-c", "echo >> \${get_repo_root()}/.git/applies"]
  }
}`,
      "a/main.tf": `variable "size" {}
variable "token" { ephemeral = true }
variable "api-key" { ephemeral = true }
${data("${var.size}")}`,
    });
    expect((await ask(repo, ["sync"], env)).of("a")).toMatchObject({ state: "converged" });
    expect(inputsIn(repo, "a")).toEqual({ main: "very large" });
    expect(repo.read(".git/applies")).toBe("\n");
  });

  test("a provider's lowest version can be raised past a lock file that git ignores, but not past a tracked one", async () => {
    const needs = (version: string) =>
      `terraform {\n  required_providers {\n    random = { version = "${version}" }\n  }\n}\n${RANDOM}`;
    const withOlder = { ...env, ...mirrorWithOlder("random", "1.0.0") };
    const { "root.hcl": root, "up/terragrunt.hcl": unit } = fleet("");
    const repo = createRepository({
      ".gitignore": "backend.tf\n.terraform.lock.hcl\n",
      "root.hcl": root,
      "a/terragrunt.hcl": unit,
      "a/main.tf": needs("1.0.0"),
    });
    await ask(repo, ["sync"], withOlder);
    const old = repo.read("a/.terraform.lock.hcl");
    expect(old).toContain('"1.0.0"');
    repo.commit({ "a/main.tf": needs(">= 2") });
    expect((await ask(repo, ["sync"], withOlder)).of("a")).toMatchObject({ state: "converged" });

    repo.commit({ ".gitignore": "backend.tf\n", "a/.terraform.lock.hcl": old });
    expect((await ask(repo, ["sync"], withOlder)).of("a").why).toMatch(/locked\s+provider/);
    expect(repo.read("a/.terraform.lock.hcl")).toBe(old);
  });

  test("a plan made from mock outputs is never applied", async () => {
    const repo = createRepository({
      ...fleet('mock_outputs = { used = "mock" }\n  mock_outputs_merge_strategy_with_state = "shallow"'),
      "up/main.tf": 'output "unused" { value = "one" }\n',
    });
    const result = await ask(repo, ["sync"], env);
    expect(result).toMatchObject({ code: 2, states: { up: "converged", down: "blocked" } });
    expect(result.of("down").why).toContain("up has no output used");

    repo.commit({ "up/main.tf": 'output "used" { value = "real" }\n' });
    await ask(repo, ["sync", "up"], env);
    rmSync(repo.path("up/terraform.tfstate"));
    expect((await ask(repo, ["sync", "down"], env)).of("down")).toMatchObject({
      state: "blocked",
      why: expect.stringContaining("mock_outputs"),
    });
    expect(existsSync(repo.path("down/terraform.tfstate")) && repo.read("down/terraform.tfstate")).not.toEqual(
      expect.stringContaining("mock"),
    );
  });

  test("a mock that is merged into outputs that are read whole is never applied", async () => {
    const files = fleet(`mock_outputs = { used = { a = "mock", b = "mock" }, later = "mock" }
  mock_outputs_merge_strategy_with_state = "deep_map_only"`);
    const repo = createRepository({
      ...files,
      "up/main.tf": 'output "used" { value = { a = "real" } }\n',
      "down/terragrunt.hcl": files["down/terragrunt.hcl"].replace(/inputs = .*/, "inputs = dependency.up.outputs"),
    });
    expect((await ask(repo, ["sync"], env)).of("down").why).toContain("up has no output used.b or output later");
  });
}
