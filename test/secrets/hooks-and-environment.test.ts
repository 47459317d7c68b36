import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { LOCAL, runs } from "../reconcile/fleets.ts";
import { createRepository } from "../support/index.ts";

test("no secret of a variable, a command or the environment is printed or stored", async () => {
  const secrets = ["from-a-var-file", "from-a-command", "from-the-environment", "inside-a-url", "in-an-output"];
  const repo = createRepository({
    "holdfast.yaml": `stacks:
  - match: "*"
    envFrom: { PG_URL: "echo from-a-$(echo command)" }
    hooks: { before: ["echo $PG_URL $CLOUD_TOKEN $REMOTE; cat $HOLDFAST_STACK/terraform.tfvars"] }`,
    "good/main.tf": `${LOCAL}variable "password" { sensitive = true }
resource "terraform_data" "main" { input = var.password }
output "key" {
  value     = "in-an-\${"output"}"
  sensitive = true
}`,
    "good/terraform.tfvars": 'password = "from-a-var-file"',
    "bad/main.tf": `${LOCAL}variable "password" { sensitive = true }\n${runs("env | grep -E 'PG_URL|CLOUD_TOKEN|REMOTE'; cat terraform.tfvars; false")}`,
    "bad/terraform.tfvars": 'password = "from-a-var-file"',
  });
  const env = { CLOUD_TOKEN: "from-the-environment", REMOTE: "https://user:inside-a-url@git.example.com/fleet" };
  let said = "";
  const run = async (...args: string[]) => {
    const { stdout, stderr } = await repo.holdfast(args, { env });
    said += stdout + stderr;
  };
  await run("sync", "--verbose", "--json");
  repo.commit({ "good/terraform.tfvars": 'password = "rotated"' });
  await run("plan", "good", "--json");
  await Promise.all([
    run("logs", "good"),
    run("logs", "bad", "--json"),
    run("status"),
    run("history", "--json"),
    run("explain", "good", "--json"),
  ]);

  expect(said).toContain("PG_URL=(sensitive)");
  expect(said).toContain("https://(sensitive)@git.example.com");
  const ledger = readFileSync(repo.path(".git/holdfast/ledger.db"), "latin1");
  expect(ledger).toContain("never applied");
  for (const secret of [...secrets, "rotated"]) expect(said + ledger).not.toContain(secret);
});

test("a before hook's output waits for the plan, which tells what in it is secret", async () => {
  const repo = createRepository({
    "holdfast.yaml": 'stacks: [{ match: a, hooks: { before: ["echo got $(cat a/pin)"] } }]',
    "a/main.tf": `${LOCAL}resource "terraform_data" "main" { input = sensitive(trimspace(file("pin"))) }`,
    "a/pin": "k3y-only-the-plan-marks",
  });
  expect((await repo.holdfast(["sync", "--verbose"])).stderr).toContain("got (sensitive)");
});
