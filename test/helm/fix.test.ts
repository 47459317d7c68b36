import { expect, test } from "vitest";
import { loadFleet } from "../../src/fleet/load.ts";
import { openRepository } from "../../src/git/repository.ts";
import { workTree } from "../../src/git/work-tree.ts";
import type { ArgumentFix } from "../../src/ledger/hold-fixes.ts";
import type { LastAttempt } from "../../src/ledger/records.ts";
import { editReleases } from "../../src/rules/from-holds/release-arguments.ts";
import { LOCAL } from "../reconcile/fleets.ts";
import { createRepository } from "../support/index.ts";

const CHECKSUM = { name: "description", form: "directory", inRepository: false, skip: ["^a", "^b"] } as const;

/** The stacks `a` and `b` call one module with this release in it, and each is held with one of `fixes`. */
async function edit(body: string, ...fixes: object[]) {
  const caller = `${LOCAL}module "app" { source = "../modules/app" }\n`;
  const module = `resource "helm_release" "app" {\n  ${body}\n}\n`;
  const repo = createRepository({ "a/main.tf": caller, "b/main.tf": caller, "modules/app/main.tf": module });
  const tree = await workTree(await openRepository(repo.dir, process.env));
  const fleet = loadFleet(tree, { env: {} });
  const attempts = fleet.stacks.slice(0, fixes.length).map(({ path, fingerprint }, at): [string, LastAttempt] => {
    const argument = { address: 'module.app.helm_release.app["x"]', ...fixes[at] } as ArgumentFix;
    return [path, { fingerprint, hold: { objections: [{ guard: "chart", reason: "", argument }] } } as LastAttempt];
  });
  const { changes, unresolved } = editReleases(tree, fleet, new Map(attempts), []);
  return changes[0]?.after ?? unresolved[0]?.reason;
}

test("a shared block gets one checksum, which leaves out only what every chart ignores", async () => {
  expect(await edit("chart = var.chart", CHECKSUM, { ...CHECKSUM, skip: ["^b"] })).toBe(`resource "helm_release" "app" {
  chart = var.chart
  # A checksum of the chart, so that an edit of its files shows in the plan.
  description = sha1(jsonencode({
    for name in fileset(var.chart, "**") : name => filesha1("\${var.chart}/\${name}")
    if !can(regex("^b", name))
  }))
}
`);
});

test.each<[string, object, string]>([
  ['chart = "app"\n  repository = "./charts"', { ...CHECKSUM, inRepository: true }, 'fileset("./charts/app", "**")'],
  ['chart = "./app.tgz"', { ...CHECKSUM, form: "archive" }, 'description = try(filesha1("./app.tgz"), "")'],
  ['chart = "./app"\n  description = var.text', CHECKSUM, "has to be changed by hand"],
  ['chart = "./app"\n  description = filesha1("a")', CHECKSUM, "is set, and the plan does not show the change"],
  ["reset_values = false", { name: "reset_values" }, "reset_values = true"],
  ['chart = "./app"', { ...CHECKSUM, address: "module.far.helm_release.app" }, "not in this repository"],
])("%j", async (body, fix, expected) => expect(await edit(body, fix)).toContain(expected));
