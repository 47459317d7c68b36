import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import {
  createNamespace,
  createRepository,
  type Files,
  type HoldfastResult,
  type TestRepository,
} from "../support/index.ts";
import { collapse, fleetFiles, NAMES, stackFile } from "./fleet.ts";

type Result = HoldfastResult<FleetStatus>;

const sync = (repo: TestRepository, ...before: string[]): Promise<Result> =>
  repo.holdfast([...before, "sync", "--json"]);
const status = (repo: TestRepository): Promise<Result> => repo.holdfast(["status", "--json"]);

function expectHeld({ code, json }: Result): void {
  expect(json.hold?.objections).toMatchObject([
    { guard: "collapse", reason: expect.stringContaining("5 of 6 stacks") },
  ]);
  expect(json.stacks.filter(({ ran }) => ran)).toEqual([]);
  expect([code, json.stacks.find(({ path }) => path === "stacks/a")?.state]).toEqual([2, "held"]);
}

test("holds the fleet before any hook runs, whatever is committed on top, until it is restored", async () => {
  const repo = createRepository(fleetFiles());
  await sync(repo);
  collapse(repo);
  expectHeld(await status(repo));
  expectHeld(await sync(repo));
  const lax = "guard: { collapse: { maxFileShare: 1, maxStackShare: 1 } }";
  repo.commit({
    "holdfast.yaml": `${lax}\nstacks: [{ match: "**", hooks: { before: "touch ${repo.path(".git/ran")}" } }]`,
  });
  expectHeld(await sync(repo));
  expect(existsSync(repo.path(".git/ran"))).toBe(false);

  repo.commit({ "holdfast.yaml": null });
  expect((await repo.holdfast(["restore"])).code).toBe(0);
  const { json } = await sync(repo);
  expect([json.hold, json.stacks.length, json.stacks[0]]).toMatchObject([
    undefined,
    6,
    { state: "converged", ran: true },
  ]);
});

test("compares with the parent where the ledger knows nothing, and remembers it", async () => {
  const files = fleetFiles();
  const repo = createRepository(files);
  collapse(repo);
  repo.write({ "holdfast.yaml": files["holdfast.yaml"] ?? null });
  repo.git("add", "holdfast.yaml");
  repo.git("commit", "--amend", "--no-edit");
  expectHeld(await status(repo));
  expectHeld(await sync(repo));
  repo.commit({ "more.txt": "more" });
  expectHeld(await sync(repo));
});

test("sees a collapse that took the settings from under later commits, with no ledger", async () => {
  const repo = createRepository(fleetFiles());
  collapse(repo);
  repo.commit({ "more.txt": "more" });
  expectHeld(await status(repo));
});

test("lets an intended mass deletion through once it is approved, and no larger one", async () => {
  const repo = createRepository(fleetFiles());
  collapse(repo);
  const id = (await sync(repo)).json.hold?.approval ?? "";
  expect((await repo.holdfast(["approve", id])).code).toBe(0);
  const larger = repo.commit({ "stacks/a": null });
  expect((await status(repo)).json.hold?.objections[0]?.reason).toContain("6 of 6 stacks");
  repo.git("revert", "--no-edit", larger);
  const released = await sync(repo);
  expect([released.code, released.json.hold, released.json.stacks]).toMatchObject([0, undefined, [{ ran: true }]]);
  expect((await repo.holdfast(["approve", id])).code).toBe(1);
});

test("holds a revision that has no file left at all", async () => {
  const repo = createRepository(fleetFiles());
  repo.commit({ "holdfast.yaml": null, stacks: null, docs: null });
  const { code, stdout } = await repo.holdfast(["sync"]);
  expect([code, stdout]).toEqual([2, expect.stringMatching(/drops 13 of 13 files.*holdfast restore/s)]);
});

test("takes its limits from the good side", async () => {
  const repo = createRepository(fleetFiles("guard: { collapse: { maxFileShare: 1, maxStackShare: 1 } }"));
  collapse(repo);
  expect((await status(repo)).json.hold).toBeUndefined();
});

test("holds in a fresh clone of depth 1, from what the Kubernetes ledger knows", async () => {
  const files = fleetFiles(`ledger: { kubernetes: { namespace: ${await createNamespace()} } }`);
  const repo = createRepository(files);
  await sync(repo.clone("--depth=1"));
  collapse(repo);
  // The settings are gone, and the ledger's address with them.
  repo.commit({ "more.txt": "more" });
  expectHeld(await sync(repo.clone("--depth=1")));

  repo.commit({ "holdfast.yaml": files["holdfast.yaml"] ?? null });
  expectHeld(await sync(repo.clone("--depth=1")));
});

test("finds a fleet in a subdirectory although its settings are gone", async () => {
  const repo = createRepository({ ...fleetFiles("", "infra/"), "README.md": "" });
  await sync(repo, "-C", "infra");
  collapse(repo, "infra/");
  repo.commit({ "more.txt": "more" });
  expectHeld(await sync(repo, "-C", "infra"));
});

test("affected reports a collapse, and none for a move of everything", async () => {
  const repo = createRepository(fleetFiles());
  const affected = async (): Promise<unknown> =>
    (await repo.holdfast<{ collapse: unknown }>(["affected", "--base", "HEAD^", "--json"])).json.collapse;
  collapse(repo);
  expect(await affected()).toMatchObject({ files: { before: 13, after: 2 }, stacks: { before: 6 } });
  repo.git("revert", "--no-edit", "HEAD");
  repo.git("mv", "stacks", "production");
  repo.git("mv", "docs", "manual");
  repo.commit();
  expect(await affected()).toBeNull();
});

test("holds stacks that were swapped for others, in a clone of depth 1 too, and lets renamed ones through", async () => {
  const ledger = `ledger: { kubernetes: { namespace: ${await createNamespace()} } }`;
  const files = { ...fleetFiles(), "holdfast.yaml": `${ledger}\nstacks: [{ match: "**", apply: manual }]` };
  const repo = createRepository(files);
  await sync(repo.clone("--depth=1"));
  const others = NAMES.slice(1);
  const swap = (make: (name: string) => string): Files =>
    Object.fromEntries(
      others.flatMap((name) => [
        [`stacks/${name}`, null],
        [`stacks/new-${name}/main.tf`, make(name)],
      ]),
    );
  repo.commit(swap((name) => stackFile(`other_${name}`)));
  const cutOff = repo.clone("--depth=1");
  cutOff.git("remote", "remove", "origin");
  expectHeld(await sync(cutOff));
  expectHeld(await sync(repo.clone("--depth=1")));

  repo.commit(swap(stackFile));
  expect((await sync(repo.clone("--depth=1"))).json.hold).toBeUndefined();
});

test("holds a revision that deletes only the backend files, until it is restored", async () => {
  const split = NAMES.flatMap((name) => [
    [`stacks/${name}/main.tf`, `resource "terraform_data" "${name}" {}\n`],
    [`stacks/${name}/backend.tf`, 'terraform {\n  backend "local" {}\n}\n'],
  ]);
  const repo = createRepository({
    ...Object.fromEntries(split),
    "holdfast.yaml": 'stacks: [{ match: "**", apply: manual }]',
  });
  await sync(repo);
  repo.commit(Object.fromEntries(NAMES.slice(1).map((name) => [`stacks/${name}/backend.tf`, null])));
  expectHeld(await sync(repo));
  expect((await repo.holdfast(["restore", "--json"])).json).toMatchObject({ files: 5 });
  expect((await sync(repo)).json.hold).toBeUndefined();
});

test("holds a revision that empties the stacks' files, and restores those that nobody has edited", async () => {
  const repo = createRepository(fleetFiles());
  const good = repo.git("rev-parse", "HEAD");
  repo.commit(Object.fromEntries(NAMES.slice(1).map((name) => [`stacks/${name}/main.tf`, ""])));
  expectHeld(await status(repo));
  repo.write({ "stacks/f/main.tf": "# mine\n" });
  const { json } = await repo.holdfast(["restore", "--good", good, "--json"]);
  expect(json).toMatchObject({ files: 5, differing: ["stacks/f/main.tf"] });
  expect([repo.git("diff", "--name-only", good), repo.read("stacks/f/main.tf")]).toEqual([
    "stacks/f/main.tf",
    "# mine\n",
  ]);
});

test("compares with the parent in a clone of depth 1 that has no ledger", async () => {
  const repo = createRepository(fleetFiles());
  repo.commit(Object.fromEntries(NAMES.slice(1).map((name) => [`stacks/${name}`, null])));
  expectHeld(await sync(repo.clone("--depth=1")));

  const cutOff = repo.clone("--depth=1");
  cutOff.git("remote", "remove", "origin");
  const { code, stderr } = await cutOff.holdfast(["sync"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("no earlier commit to check this one against")]);
  expect((await cutOff.holdfast(["sync", "--allow-older"])).stderr).not.toContain("no earlier commit");
});
