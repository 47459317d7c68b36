/** The record of release 0.1 is a stand-in: this release's own, without the version file that 0.1 did not count. */
import { expect, test } from "vitest";
import { type Checkout, openCheckout } from "../../src/checkout/in-place.ts";
import type { Stack } from "../../src/fleet/stack.ts";
import { isOnlyUpgraded } from "../../src/reconcile/upgraded-inputs.ts";
import { inputHashes } from "../../src/run/input-versions.ts";
import { appliedAt } from "../run/in-memory.ts";
import { createRepository, type Files } from "../support/index.ts";

test.each<[string, Files | undefined, string, boolean]>([
  ["nothing", undefined, "eu", true],
  ["an unrelated commit", { "README.md": "" }, "eu", true],
  ["an edit of the new input", { "app/.terragrunt-version": "0.86.0" }, "eu", false],
  ["a new file", { "app/more.tf": "locals {}" }, "eu", false],
  ["new settings", { "holdfast.yaml": "stacks: [{ match: app, env: { A: b } }]" }, "eu", false],
  ["another value of a variable", undefined, "us", false],
])("whether only the upgrade has changed a unit, after %s", async (_, files, region, expected) => {
  const repo = createRepository({
    "app/terragrunt.hcl": 'inputs = { region = get_env("REGION") }',
    "app/main.tf": 'variable "region" {}',
    "app/.terragrunt-version": "0.85.0",
  });
  const open = async (REGION: string): Promise<[Checkout, Stack]> => {
    const checkout = await openCheckout(repo.dir, { ...process.env, REGION });
    await checkout.ledger.close();
    return [checkout, checkout.fleet.stacks[0] as Stack];
  };
  const [{ revision }, unit] = await open("eu");
  const { "app/.terragrunt-version": added, ...inputs } = inputHashes(unit) ?? {};
  expect(added).toBeDefined();
  if (files) repo.commit(files);
  expect(await isOnlyUpgraded(...(await open(region)), appliedAt("of 0.1", { revision, inputs }))).toBe(expected);
});
