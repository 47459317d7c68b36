/** The engine is a stand-in that only answers for workspaces. */
import { expect, test } from "vitest";
import { EngineError } from "../../src/engine/errors.ts";
import { loadFleet } from "../../src/fleet/load.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import type { Run } from "../../src/run/context.ts";
import { firstSyncOf } from "../../src/run/guards/first-sync.ts";
import type { Planned } from "../../src/run/steps/plan.ts";
import { temporaryDirectory, writeFiles } from "../support/index.ts";
import { requestOf } from "./in-memory.ts";

const EMPTY = Array.from({ length: 30 }, (_, at) => `empty-${at}`);
const refusal = (): Promise<never> => Promise.reject(Object.create(EngineError.prototype));

test.each<[string, string, string[] | undefined, string | undefined]>([
  ["many empty workspaces", "1", EMPTY, undefined],
  ["one in use behind them", "1", [...EMPTY, "prod"], "no stack has prod (1 resource)"],
  ["one that cannot be read", "1", ["secret", "prod"], "no stack has secret (unreadable), prod (1 resource)"],
  ["no listing", "1", undefined, undefined],
  ["no listing, and code that goes by the workspace", "terraform.workspace", undefined, "does not list"],
])("a first plan beside %s", async (_, value, listed, reason) => {
  const directory = temporaryDirectory();
  writeFiles(directory, { "app/main.tf": `terraform {\n  backend "s3" {}\n}\noutput "x" { value = ${value} }\n` });
  const tree = directoryTree(directory);
  const fleet = loadFleet(tree, { env: {} });
  const engine = {
    otherWorkspaces: async () => listed ?? refusal(),
    stateOfWorkspace: async (name: string) =>
      name === "secret" ? refusal() : { resources: name === "prod" ? [{ mode: "managed", instances: [{}] }] : [] },
  };
  const run = {
    ...{ request: requestOf({ stack: fleet.stacks[0] }), record: {}, env: {}, engine, signal: {}, log: { write() {} } },
    ledger: { fleet: async () => ({}) },
    readFleet: async () => ({ fleet, tree }),
  };
  const plan = { resource_changes: [{ mode: "managed", change: { actions: ["create"] } }] };
  const first = await firstSyncOf(run as unknown as Run, { plan } as unknown as Planned);
  expect(first?.objections.map((one) => one.reason)).toEqual(reason ? [expect.stringContaining(reason)] : []);
});
