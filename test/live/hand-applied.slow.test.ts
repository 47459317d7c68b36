import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { data } from "../reconcile/fleets.ts";
import { createRepository, type TestRepository, temporaryDirectory } from "../support/index.ts";
import { engine, sync, unrelated } from "./fleet.ts";

const each = (...keys: string[]) => ({
  "app/each.tf": `resource "terraform_data" "each" {\n  for_each = toset(${JSON.stringify(keys)})\n}\n`,
});
const HELD = (addresses: string) => ({
  state: "held",
  reasons: [expect.stringContaining(`applied from another branch or clone: ${addresses}. To keep it`)],
});

/** Its clones share one state. */
async function syncedFleet(): Promise<TestRepository> {
  const backend = `terraform {\n  backend "local" { path = "${join(temporaryDirectory(), "state")}" }\n}\n`;
  const repo = createRepository({ "app/main.tf": backend + data("1"), ...each("first") });
  expect((await sync(repo)).state).toBe("converged");
  return repo;
}

test("what was applied from another branch is held, with a ledger or without, until it is merged or approved", async () => {
  const repo = await syncedFleet();
  const other = repo.clone();
  other.commit({ "app/more.tf": data("1", "mine"), ...each("first", "second") });
  await engine(other, "app", "apply", "-auto-approve");
  const both = HELD('terraform_data.each["second"], terraform_data.mine');
  expect(await sync(repo)).toMatchObject(both);
  repo.commit(unrelated(1));
  repo.commit(unrelated(2));
  expect(await sync(repo)).toMatchObject(both);
  expect(await sync(repo.clone("--depth=1"))).toMatchObject(both);

  repo.commit(each("first", "second"));
  const held = await sync(repo);
  expect(held).toMatchObject(HELD("terraform_data.mine"));
  await repo.holdfast(["approve", held.approval as string]);
  expect(await sync(repo)).toMatchObject({ state: "converged", plan: { counts: { delete: 1 } } });
});

test("what git had and removed is deleted unasked, by a runner whose ledger is stale or lost", async () => {
  const repo = await syncedFleet();
  const stale = repo.clone();
  await sync(stale);
  const more = {
    "app/more.tf": `${data("1", "more")}module "part" {\n  source = "../part"\n}\n`,
    "part/main.tf": data("1"),
  };
  const comesAndGoes = async (version: number): Promise<void> => {
    repo.commit({ ...more, ...each("first", "second") });
    await engine(repo.clone(), "app", "apply", "-auto-approve");
    for (const file of Object.keys(more)) rmSync(join(repo.dir, file));
    repo.commit({ ...each("first"), ...unrelated(version) });
  };
  const deleted = { state: "converged", plan: { counts: { delete: 3 } } };
  await comesAndGoes(1);
  stale.git("pull", "--quiet");
  expect(await sync(stale)).toMatchObject(deleted);
  await comesAndGoes(2);
  expect(await sync(repo.clone("--depth=1"))).toMatchObject(deleted);
});

test("with no ledger, another branch's index, module instance and JSON block are held", async () => {
  const backend = `terraform {\n  backend "local" { path = "${join(temporaryDirectory(), "state")}" }\n}\n`;
  const code = (count: number, keys: string[], names: string[]) => ({
    "app/main.tf": `${backend}resource "terraform_data" "copy" {\n  count = ${count}\n}
module "part" {\n  source   = "../part"\n  for_each = toset(${JSON.stringify(keys)})\n}\n`,
    "app/more.tf.json": JSON.stringify({ resource: { terraform_data: Object.fromEntries(names.map((n) => [n, {}])) } }),
  });
  const repo = createRepository({ ...code(1, ["blue"], ["old"]), "part/main.tf": data("1", "inner") });
  repo.commit(unrelated(1));
  const other = repo.clone();
  const theirs = code(2, ["blue", "green"], ["old", "trial"]);
  other.commit(theirs);
  await engine(other, "app", "apply", "-auto-approve");
  expect(await sync(repo)).toMatchObject(
    HELD('terraform_data.copy[1], terraform_data.trial, module.part["green"].terraform_data.inner'),
  );

  repo.commit(theirs);
  repo.commit(code(1, ["blue"], ["old"]));
  expect(await sync(repo.clone())).toMatchObject({ state: "converged", plan: { counts: { delete: 3 } } });
});
