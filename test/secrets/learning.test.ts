import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate, inCluster, LOCAL, runs, sync } from "../reconcile/fleets.ts";
import { createNamespace, createRepository, temporaryDirectory, writeFiles } from "../support/index.ts";
import { fromVault, holding, outputs, plantInVault, remoteState, stacks, unit, VAULT_VALUE } from "./routes.ts";

const PASSWORD = 'resource "random_password" "app" {\n  length = 20\n  special = false\n}\n';
const SAYS_PASSWORD = 'echo made ${"Plan"}ted${nonsensitive(random_password.app.result)}';

test("Terraform's failed plan, init and warnings quote no secret", async () => {
  const entry = await createNamespace();
  await plantInVault(entry, "PlantedVault");
  const quoted = `nonsensitive(${VAULT_VALUE})`;
  const repo = createRepository({
    ".gitignore": "*.tfvars\n",
    "holdfast.yaml": "engine: terraform",
    "var-file/terraform.tfvars": "login = PlantedUnquoted\n",
    ...stacks({
      failing: fromVault(entry) + holding("a", `file(${quoted})`),
      "var-file": 'variable "login" {}\n',
      unchanged: `${fromVault(entry)}check "a" {
  assert {
    condition     = ${quoted} == ""
    error_message = "it is \${${quoted}}"
  }
}`,
    }),
  });
  const result = await sync(repo, "--verbose");
  expect(result.of("failing").why).toContain('no file exists at "(sensitive)"');
  expect(result.of("var-file").why).toContain("Variables not allowed");
  expect(result.stderr).toContain("it is (sensitive)");
  expect(result.stdout + result.stderr).not.toContain("Planted");
});

test("an interrupted apply, whose state cannot be read, shows only the ordinary words of a script", async () => {
  const { command, reached } = gate();
  const repo = createRepository(stacks({ app: PASSWORD + runs(`SAY; ${command}`).replace("SAY", SAYS_PASSWORD) }));
  const running = repo.spawn(["sync", "--verbose"]);
  await reached();
  await expect.poll(() => running.output.stderr).toContain("terraform_data.script: Provisioning");
  const { stderr } = await running.kill("SIGINT");
  const { stdout: stored } = await repo.holdfast(["logs", "app"]);
  for (const text of [stderr, stored]) {
    expect(text).toContain("made (sensitive)");
    expect(text).not.toContain("Planted");
  }
});

test("an output that the ledger does not know is masked, unless Terragrunt says that it is plain", async () => {
  const both = (from: string): string => holding("both", `[{ a = ${from}.login }, { a = ${from}.host }]`);
  const repo = createRepository({
    ".gitignore": "backend.tf\n",
    "up/terragrunt.hcl": unit(),
    "up/main.tf": outputs("Upstream", "one.example.com"),
  });
  await sync(repo);
  await repo.holdfast(["forget", "up"]);
  repo.commit({
    "holdfast.yaml": "exclude: [up]",
    "unit/terragrunt.hcl": unit('dependency "up" { config_path = "../up" }\ninputs = dependency.up.outputs'),
    "unit/main.tf": `variable "login" {}\nvariable "host" {}\n${both("var")}`,
    ...stacks({ reader: remoteState("up") + both("data.terraform_remote_state.up.outputs") }),
  });
  const result = await sync(repo);
  const values = (stack: string): unknown => result.of(stack).plan?.changes[0]?.attributes.map(({ after }) => after);
  expect(values("unit")).toEqual(['"(sensitive)"', '"one.example.com"']);
  expect(values("reader")).toEqual(['"(sensitive)"', '"(sensitive)"']);
});

test("a run that succeeds starts no command for the sake of secrets", async () => {
  const directory = temporaryDirectory();
  const calls = join(directory, "calls");
  writeFiles(directory, { tofu: `#!/bin/sh\necho "$HOLDFAST_STACK $1" >> ${calls}\nexec tofu "$@"\n` });
  const repo = createRepository({
    ".gitignore": "backend.tf\n",
    "holdfast.yaml": `engine: ${join(directory, "tofu")}`,
    "made/main.tf": inCluster(await createNamespace()) + PASSWORD,
    "up/terragrunt.hcl": unit(),
    "up/main.tf": outputs("Upstream", "one.example.com"),
    "down/terragrunt.hcl": unit(
      'dependency "up" { config_path = "../up" }\ninputs = { a = dependency.up.outputs.host }',
    ),
    "down/main.tf": `variable "a" {}\n${holding("a", "var.a")}`,
  });
  expect((await sync(repo)).code).toBe(0);
  const commands = (stack: string): string =>
    [...readFileSync(calls, "utf8").matchAll(new RegExp(`^${stack} (plan|show|apply|state|output)$`, "gm"))]
      .map(([, command]) => command)
      .join(" ");
  expect(commands("made")).toBe("plan show apply state");
  // Terragrunt itself reads the dependency before `init`, `plan`, `apply` and `state`.
  expect(commands("down")).toBe("output output plan show output apply output state");
});

test("what the code spells out stays readable beside a secret", async () => {
  const repo = createRepository({
    "a/secret.auto.tfvars": 'entry = { password = "Zq7-hunter-42", namespace = "nowhere" }',
    "a/main.tf": `${LOCAL}variable "entry" { sensitive = true }
resource "terraform_data" "values" { input = yamlencode({ pw = var.entry.password, service = "web-frontend" }) }
resource "kubernetes_config_map_v1" "it" {
  metadata {
    name      = "it"
    namespace = "nowhere"
  }
}
resource "terraform_data" "script" {
  provisioner "local-exec" { command = "echo web-frontend $(cut -d'\\"' -f2 secret.auto.tfvars); false" }
}\n`,
  });
  const { why } = (await sync(repo)).of("a");
  expect(why).toContain('namespaces "nowhere" not found');
  expect(why).toContain("web-frontend (sensitive)");
});
