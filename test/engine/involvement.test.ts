import { join } from "node:path";
import { expect, test } from "vitest";
import { isEngineItself, which } from "../../src/engine/binary.ts";
import { AUTO_INIT, DIRECT_COMMANDS, involvementIn } from "../../src/engine/terragrunt/involvement.ts";
import { shimForApply } from "../../src/engine/terragrunt/shim.ts";
import { engineEnv, temporaryDirectory, writeFiles } from "../support/index.ts";

const block = (type: string, body: string) => `terraform {\n  ${type} "a" {\n${body}\n  }\n}`;

test.each([
  ['dependency "a" { skip_outputs = true }\ngenerate "b" {}\ninputs = {}', { TG_LOG_LEVEL: "debug" }, []],
  ['terraform_binary = "tofu"', {}, []],
  ["prevent_destroy = true", {}, ["plan", "apply"]],
  [block("extra_arguments", 'commands = ["plan"]'), {}, ["plan"]],
  [block("extra_arguments", "commands = get_terraform_commands_that_need_vars()"), {}, ["plan", "apply"]],
  [block("extra_arguments", "commands = local.commands"), {}, DIRECT_COMMANDS],
  [block("extra_arguments", 'commands = ["plan"]\nenv_vars = {}'), {}, "always"],
  [block("before_hook", 'commands = ["apply", "state"]'), {}, ["apply", "state"]],
  [block("before_hook", 'commands = ["init"]'), {}, "always"],
  [block("before_hook", "commands = local.commands"), {}, "always"],
  [block("after_hook", 'commands = ["apply"]'), {}, "always"],
  ['dependency "a" { skip_outputs = local.skip }', {}, [AUTO_INIT, "plan", "apply"]],
  ['locals { a = upper(run_cmd("./a")) }', {}, "always"],
  ["inputs = { a = get_terraform_command() }", {}, "always"],
  ['iam_role = "a"', {}, "always"],
  ['terraform_binary = "./wrapper"', {}, "always"],
  ["errors {}", {}, "always"],
  ["inputs = {", {}, "always"],
  ["", { TG_FILTER: undefined }, []],
  ["", { TG_AUTH_PROVIDER_CMD: "./a" }, "always"],
])("the commands that need Terragrunt: %j with %j", (code, env, commands) => {
  const root = temporaryDirectory();
  writeFiles(root, { "root.hcl": code });
  expect(involvementIn([join(root, "root.hcl")], env)).toEqual(commands);
});

test.each([
  ["tofu", true],
  ["terraform", true],
  // Like a version manager's shim, it is a Go program that starts engines.
  ["terragrunt", false],
])("whether %s is an engine itself", async (name, expected) => {
  expect(await isEngineItself(which(name, engineEnv(), "/") as string)).toBe(expected);
});

test.each([
  ["a b", ["PATH"]],
  ["a:b", []],
])("a shim in a directory named %s is found through %j", async (name, variables) => {
  const site = { directory: join(temporaryDirectory(), name), env: engineEnv(), unit: "/" };
  expect(Object.keys(await shimForApply(site, "plan", { keepVariables: true }))).toEqual(variables);
});
