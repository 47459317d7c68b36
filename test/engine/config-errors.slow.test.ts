import { expect, test } from "vitest";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { createRepository } from "../support/index.ts";

const MISSPELT = 'terraform {\n  backend "local" {}\n  required_provider {}\n}\n';

test.each(["tofu", "terraform"])("%s: the cause of a failed init is the error, with file and line", async (engine) => {
  const repo = createRepository({
    "holdfast.yaml": `engine: ${engine}\n`,
    "plain/main.tf": MISSPELT,
    "unit/main.tf": MISSPELT,
    "unit/terragrunt.hcl": "",
    "sourced/terragrunt.hcl": 'terraform {\n  source = "../modules/app"\n}\n',
    "modules/app/main.tf": MISSPELT.replace('backend "local" {}', ""),
  });
  const { json } = await repo.holdfast<FleetStatus>(["sync", "--json"]);
  expect(Object.fromEntries(json.stacks.map(({ path, reasons }) => [path, reasons[0]?.split("\n")[0]]))).toEqual({
    plain: "plain/main.tf:3: Unsupported block type",
    unit: "unit/main.tf:3: Unsupported block type",
    sourced: "modules/app/main.tf:3: Unsupported block type",
  });
  for (const { path, reasons } of json.stacks) {
    expect(reasons).toEqual([expect.stringMatching(/Did you mean\s"required_providers"/)]);
    expect((await repo.holdfast(["logs", path, "--json"])).stdout).not.toMatch(/\[reset\]|\\u001b/);
  }
});
