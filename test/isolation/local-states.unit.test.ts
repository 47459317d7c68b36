import { expect, test } from "vitest";
import type { Stack } from "../../src/fleet/stack.ts";
import { splitId } from "../../src/fleet/stack-id.ts";
import { localStateAddress } from "../../src/fleet/state/address.ts";
import { statesNeeded } from "../../src/server/pull-requests/local-states.ts";

function stack(path: string, file?: string, rest: Partial<Stack> = {}): Stack {
  const state = file && localStateAddress(`/top/${file}`);
  return { path, ...splitId(path), state, dependencies: [], ...rest } as Stack;
}

const on = (path: string): Partial<Stack> => ({ dependencies: [{ path, consumes: "all", mocks: "never" }] });
const FILES = {
  network: "states/network",
  database: "fleet/database/terraform.tfstate",
  staging: "fleet/site/terraform.tfstate.d/staging/terraform.tfstate",
  production: "fleet/site/terraform.tfstate.d/production/terraform.tfstate",
  unit: "fleet/unit/own.tfstate",
  inner: "fleet/unit/inner/.terragrunt-cache/a/b/terraform.tfstate",
  blue: "fleet/pair/.terragrunt-cache/.deployments/blue/a/b/terraform.tfstate",
  green: "fleet/pair/.terragrunt-cache/.deployments/green/a/b/terraform.tfstate",
  excluded: "fleet/excluded/terraform.tfstate",
  read: "elsewhere/read.tfstate",
  removed: "fleet/removed/terraform.tfstate",
};
const stacks = [
  stack("network", FILES.network),
  stack("database", FILES.database, on("network")),
  stack("site@staging", FILES.staging, on("database")),
  stack("site@production", FILES.production),
  stack("unit"),
  stack("unit/inner", undefined, { outsideUpstreams: ["excluded"] }),
  stack("pair@blue"),
  stack("pair@green"),
];
const states = Object.values(FILES).map((file) => ({ file, readers: file === FILES.read ? ["pair@green"] : [] }));

test.each<[string, (keyof typeof FILES)[]]>([
  ["network", ["network"]],
  ["site@staging", ["network", "database", "staging"]],
  ["unit", ["unit"]],
  ["unit/inner", ["inner", "excluded"]],
  ["pair@blue", ["blue"]],
  ["pair@green", ["green", "read"]],
])("a plan of %s gets the states %j", (path, names) => {
  const needed = statesNeeded(states, [path], { stacks, top: "/top", root: "/top/fleet" });
  expect(needed).toEqual(names.map((name) => FILES[name]));
});
