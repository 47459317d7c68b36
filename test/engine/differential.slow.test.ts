/** Whatever an engine applies by hand, `sync` applies too, and leaves the same state. */
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { ask, data, sync } from "../reconcile/fleets.ts";
import {
  createRepository,
  engineEnv,
  type Files,
  otherVersionEnv,
  succeed,
  type TestRepository,
} from "../support/index.ts";
import { encryption, PASSPHRASE } from "./encryption.ts";
import { extraArguments, type Revision, SHAPES, type Shape, unit } from "./shapes.ts";

function filesOf({ program, varFile, workspace, files }: Shape, revision: Revision) {
  const engine = program === "terragrunt" ? undefined : program;
  return {
    ".gitignore": ".terraform.lock.hcl\nbackend.tf\n",
    "holdfast.yaml": JSON.stringify({ engine, stacks: [{ match: "a", varFiles: varFile, workspace }] }),
    ...Object.fromEntries(Object.entries(files(revision)).map(([path, content]) => [`a/${path}`, content])),
  };
}

async function applyByHand(
  { program, varFile, workspace }: Shape,
  repo: TestRepository,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  const variables = varFile ? [`-var-file=${repo.path("a", varFile)}`] : [];
  const engine = (...args: string[]) =>
    succeed(program, [...(program === "terragrunt" ? ["run", "--"] : []), ...args], {
      cwd: repo.path("a"),
      env: engineEnv({ ...env, TG_TF_FORWARD_STDOUT: "true", TG_NON_INTERACTIVE: "true" }),
      input: "",
    });
  await engine("init", ...variables);
  if (workspace) await engine("workspace", "select", "-or-create", ...(program === "tofu" ? variables : []), workspace);
  await engine("apply", "-auto-approve", ...variables);
  return engine("state", "pull", ...variables);
}

/** Without the ids, which are random. */
function contentOf(state: string) {
  const { outputs, resources } = JSON.parse(state);
  const managed = resources.filter(({ mode }) => mode === "managed");
  return {
    outputs,
    resources: managed.map(({ type, name, instances }) => [
      type,
      name,
      instances.map(({ attributes }) => attributes.input),
    ]),
  };
}

test.each(SHAPES)("$name", async (shape) => {
  const [byHand, synced] = [createRepository(), createRepository()];
  const env = shape.old ? otherVersionEnv("oldTofu") : {};
  let expected = "";
  for (const revision of ["one", "two"] as const) {
    for (const repo of [byHand, synced]) repo.commit(filesOf(shape, revision));
    const [state, result] = await Promise.all([applyByHand(shape, byHand, env), ask(synced, ["sync"], env)]);
    expect(result.of("a").state, result.of("a").why).toBe("converged");
    expected = state;
  }
  const variables = shape.program === "terragrunt" && shape.varFile ? [`-var-file=${shape.varFile}`] : [];
  const { stdout } = await synced.holdfast(["exec", "a", "--", "state", "pull", ...variables], { env });
  expect(contentOf(stdout)).toEqual(contentOf(expected));
  expect(contentOf(stdout).outputs.result.value).toBe("two");
});

test.each<[string, Files, RegExp]>([
  [
    "variables that only its apply gets",
    {
      "a/terragrunt.hcl": unit(extraArguments('arguments = ["-var=value=${path_relative_to_include()}"]', '["apply"]')),
    },
    /extra_arguments "values" gives -var value to apply and not to plan/,
  ],
  [
    "a target and a variable that its apply gets beside the shared ones",
    {
      "a/terragrunt.hcl": unit(
        extraArguments('arguments = ["-var=value=one"]') +
          '\nextra_arguments "more" {\n commands = ["apply"]\n arguments = ["-exclude", "a.b", "-var", "value=two"]\n env_vars = { TF_VAR_role = "rw", KUBE_CTX = "other" }\n}\n',
      ),
    },
    /"more" gives -exclude a.b, -var role(,| and) KUBE_CTX to apply/,
  ],
  [
    "a cluster that only its plan gets",
    { "a/terragrunt.hcl": unit(extraArguments('env_vars = { KUBE_CTX = "other" }', '["plan"]')) },
    /"values" gives KUBE_CTX to plan and not to apply/,
  ],
  [
    "variables in TF_CLI_ARGS_apply alone",
    {
      "a/terragrunt.hcl": unit(""),
      "holdfast.yaml": "stacks: [{ match: a, env: { TF_CLI_ARGS_apply: -var value=one } }]",
    },
    /Put that in TF_CLI_ARGS_plan too/,
  ],
  [
    "a passphrase that `show` does not get",
    {
      "a/terragrunt.hcl": unit(
        extraArguments(`arguments = ["-var=passphrase=${PASSPHRASE}"]`, '["init", "plan", "apply"]'),
      ),
      "a/encryption.tf": encryption(),
    },
    /Holdfast also runs `show`/,
  ],
  [
    "`-var` in two items, and an engine that is named by its path",
    {
      "a/terragrunt.hcl": unit(
        extraArguments('arguments = ["-var", "value=one"]'),
        'terraform_binary = "${get_repo_root()}/engine"',
      ),
      engine: '#!/bin/sh\nexec "$(PATH=$REAL_PATH command -v tofu)" "$@"',
      "holdfast.yaml": JSON.stringify({ stacks: [{ match: "a", env: { REAL_PATH: engineEnv().PATH } }] }),
    },
    /make the two one item/,
  ],
])("a unit with %s is refused with the cause, and nothing is applied", async (_name, files, cause) => {
  const repo = createRepository({
    "a/main.tf": `variable "value" { default = "unset" }\n${data("${var.value}")}`,
    ...files,
  });
  expect((await sync(repo)).of("a")).toMatchObject({ state: "failed", why: expect.stringMatching(cause) });
  expect(existsSync(repo.path("a/terraform.tfstate")) ? repo.read("a/terraform.tfstate") : "").toBe("");
});

test.each<[string, string, string, Files]>([
  ["computed flags", 'arguments = split(" ", "-var value=one")', "", {}],
  ["a flag that differs at each start", 'arguments = ["-var", "value=${uuid()}"]', "", {}],
  [
    "an ephemeral variable",
    'arguments = ["-var=token=x", "-var=value=one"]',
    "",
    { "a/token.tf": 'variable "token" { ephemeral = true }' },
  ],
  [
    "an input under a var file, and one that differs at each start",
    'required_var_files = ["${get_terragrunt_dir()}/values.tfvars"]',
    'inputs = { value = "beaten", tags = { at = uuid() } }',
    { "a/values.tfvars": 'value = "one"', "a/tags.tf": 'variable "tags" { type = map(string) }' },
  ],
])("a hook on apply runs once in a unit with %s", async (_name, args, inputs, files) => {
  const hook =
    'before_hook "note" {\n commands = ["apply"]\n execute = ["sh", "-c", "echo ran >> ${get_repo_root()}/.git/ran"]\n}\n';
  const repo = createRepository({
    "a/terragrunt.hcl": unit(`${extraArguments(args)}\n${hook}`, inputs),
    "a/main.tf": `variable "value" {}\n${data("${var.value}")}`,
    ...files,
  });
  const { state, why } = (await sync(repo)).of("a");
  expect([state, repo.read(".git/ran")], why).toEqual(["converged", "ran\n"]);
});
