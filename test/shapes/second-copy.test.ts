import { expect, test } from "vitest";
import { judgeEnvironments } from "../../src/guard/environments.ts";
import { judgeRename } from "../../src/guard/rename.ts";
import { isAccidental } from "../../src/run/guards/first-sync.ts";
import { fleetOf } from "../fleet/fixture.ts";

const UNITS = "live/.terragrunt-stack";
const reading = (source: string, hash: string) => ({ "live/terragrunt.stack.hcl": hash, [`${source}/main.tf`]: hash });

test.each([
  ["app@staging", "app@stage", "app", 2, true],
  ["app@pr-9", "app@pr-10", "app", 1, false],
  ["net@staging", "app@staging", "net", 1, false],
  [`${UNITS}/db`, `${UNITS}/database`, "app", 1, true],
  [`${UNITS}/db`, `${UNITS}/cache`, "other", 1, false],
  [`${UNITS}/db`, `${UNITS}/cache`, "app", 2, false],
])("%s goes, and %s comes with other values: %#", (gone, path, source, resources, held) => {
  const change = { actions: ["create"], after: { input: "new" } };
  const plan = { resource_changes: [{ mode: "managed", type: "terraform_data", name: "a", change }] };
  const removed = [{ path: gone, applied: { resources, inputs: reading(source, "old"), signature: ["0000"] } }];
  const stack = { path, directory: path.replace(/@.*/, ""), inputs: reading("app", "new") };
  expect(judgeRename(stack, { plan, state: { resources: [] } }, removed).flatMap(({ commands }) => commands)).toEqual(
    held ? [`holdfast move ${gone} ${path}`] : [],
  );
});

test("a var file that fits deploymentsFrom, and is not named like an environment's, is held at its first sync", () => {
  const names = ["common", "example", "local", "prod", "prod.bak", "secrets", "tokyo"];
  const fleet = fleetOf({
    "app/main.tf": 'terraform {\n  backend "local" {}\n}\n',
    ...Object.fromEntries(names.map((name) => [`app/${name}.tfvars`, ""])),
    "holdfast.yaml": JSON.stringify({
      stacks: [{ match: "app", deploymentsFrom: "{name}.tfvars", workspace: "{name}", deployments: { local: {} } }],
    }),
  });
  const accidental = fleet.stacks.filter((stack) => isAccidental(stack, fleet)).map(({ deployment }) => deployment);
  expect(accidental).toEqual(["common", "example", "prod.bak", "secrets"]);
  expect(judgeEnvironments("common", { workspaces: [], varFiles: [], accidental: "app@common" })).toEqual([
    { guard: "environment", reason: expect.stringContaining("app@common under exclude") },
  ]);
});
