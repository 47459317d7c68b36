import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { BACK_IN_GIT } from "../../src/run/changes.ts";
import { api, createNamespace, createRepository, uniqueName } from "../support/index.ts";
import { ask, data, gate, inCluster, inputsIn, LOCAL, many, runs, sync } from "./fleets.ts";

test("an approval outlives an unrelated commit, is void after any other, and is used once", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: a, apply: approve }]",
    "a/main.tf": LOCAL + data("one"),
  });
  const first = await sync(repo);
  expect(first).toMatchObject({ code: 2, states: { a: "held" } });
  expect((await repo.holdfast(["status"])).stdout).toContain(`allow: holdfast approve ${first.of("a").approval}`);
  await repo.holdfast(["approve", first.of("a").approval]);

  repo.commit({ "a/main.tf": LOCAL + data("two") });
  const { state, approval } = (await sync(repo)).of("a");
  expect(state).toBe("held");
  expect((await repo.holdfast(["approve", first.of("a").approval])).code).toBe(1);
  expect((await ask(repo, ["plan"])).of("a")).toMatchObject({ state: "held", approval });

  expect((await repo.holdfast(["approve", approval, "--by", "on-call"])).code).toBe(0);
  repo.commit({ "README.md": "unrelated" });
  expect((await sync(repo)).code).toBe(0);
  expect(inputsIn(repo, "a")).toEqual({ main: "two" });
  expect((await repo.holdfast(["history", "a", "-n", "1", "--json"])).json).toMatchObject({
    runs: [{ outcome: "applied", approvedBy: "on-call" }],
  });
  expect((await repo.holdfast(["approve", approval])).code).toBe(1);
});

test("an approved apply that fails names who approved it, and needs a new approval", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: a, apply: approve }]",
    "a/main.tf": LOCAL + runs("false"),
  });
  const { approval } = (await sync(repo)).of("a");
  await repo.holdfast(["approve", approval, "--by", "on-call"]);
  expect((await sync(repo)).states).toEqual({ a: "failed" });
  expect((await repo.holdfast(["logs", "--json"])).json).toMatchObject({ run: { approvedBy: "on-call" } });
  expect((await repo.holdfast(["approve", approval])).code).toBe(1);
});

test("an approval is void when the world changes the plan under the same inputs", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + data("kept") + many(8) });
  await sync(repo);
  repo.commit({ "a/main.tf": LOCAL + data("kept") });
  const held = (await sync(repo)).of("a");
  expect(held.why).toContain("destroys 8 resources, and maxDestroy is 5");
  await repo.holdfast(["approve", held.approval]);
  await repo.holdfast(["exec", "a", "--", "state", "rm", "terraform_data.many[0]"]);
  expect((await sync(repo)).of("a")).toMatchObject({ state: "held", why: expect.stringContaining("destroys 7") });
});

test("holds the replacement of a volume claim and the deletion of a namespace manifest", async () => {
  const namespace = await createNamespace();
  const other = uniqueName();
  const claim = (storageClass: string) => `${LOCAL}resource "kubernetes_persistent_volume_claim_v1" "data" {
  wait_until_bound = false
  metadata {
    name      = "data"
    namespace = "${namespace}"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    storage_class_name = "${storageClass}"
    resources { requests = { storage = "1Gi" } }
  }
}\n`;
  const manifest = `resource "kubernetes_manifest" "ns" {\n  manifest = { apiVersion = "v1", kind = "Namespace", metadata = { name = "${other}" } }\n}`;
  const repo = createRepository({ "a/main.tf": claim("plain") + manifest });
  expect((await sync(repo)).code).toBe(0);
  repo.commit({ "a/main.tf": claim("encrypted") });
  expect((await sync(repo)).of("a").reasons.sort()).toEqual([
    "the plan deletes kubernetes_manifest.ns (protected): a namespace takes all that is in it along; see guard.disposable",
    "the plan replaces kubernetes_persistent_volume_claim_v1.data (protected): storage_class_name changed; a volume claim holds data; see guard.disposable",
  ]);
  expect(await api(`/api/v1/namespaces/${namespace}/persistentvolumeclaims/data`)).toMatchObject({
    spec: { storageClassName: "plain" },
  });
});

test("destroys past the fleet-wide budget are held, and stay held in the next sync", async () => {
  const stacks = (amount: number) => ({ "a/main.tf": LOCAL + many(amount), "b/main.tf": LOCAL + many(amount) });
  const repo = createRepository({ "holdfast.yaml": "guard: { destroyBudget: 3 }", ...stacks(3) });
  await sync(repo);
  repo.commit(stacks(1));
  expect((await sync(repo, "--parallelism", "1")).states).toEqual({ a: "converged", b: "held" });
  const { why, approval } = (await sync(repo)).of("b");
  expect(why).toContain("destroyBudget is 3");
  await repo.holdfast(["approve", approval]);
  expect((await sync(repo)).code).toBe(0);
});

test("holds a stack whose state has vanished or been swapped for another", async () => {
  const repo = createRepository({ "gone/main.tf": LOCAL + data("one"), "swapped/main.tf": LOCAL + data("one") });
  await sync(repo);
  repo.write({ "swapped/terraform.tfstate": repo.read("gone/terraform.tfstate"), "gone/terraform.tfstate": null });
  const result = await sync(repo, "--force");
  expect(result.of("gone")).toMatchObject({ state: "held", why: expect.stringContaining("vanished") });
  expect(result.of("swapped")).toMatchObject({ state: "held", why: expect.stringContaining("is that of gone") });
});

test("conftest can veto a plan, and no approval lifts that", async () => {
  const repo = createRepository({
    "holdfast.yaml": "guard: { policy: conftest test --no-color - }",
    "policy/main.rego":
      'package main\ndeny contains "latest is not a version" if input.resource_changes[_].change.after.input == "latest"',
    "bad/main.tf": LOCAL + data("latest"),
    "good/main.tf": LOCAL + data("1.2.3"),
  });
  const result = await sync(repo);
  expect(result.states).toEqual({ bad: "held", good: "converged" });
  expect(result.of("bad")).toMatchObject({
    approval: undefined,
    why: expect.stringContaining("latest is not a version"),
  });
});

test("a removed stack is left alone until it is destroyed behind an approval, or forgotten", async () => {
  const repo = createRepository({
    "old/main.tf": `${LOCAL}module "m" { source = "../module" }`,
    "module/main.tf": data("old"),
    "other/main.tf": LOCAL + data("other"),
    ...Object.fromEntries(["1", "2", "3", "4", "5", "6", "7", "8"].map((name) => [`docs/${name}.md`, name])),
    "kept/main.tf": LOCAL,
  });
  await sync(repo);
  repo.commit({ "old/main.tf": null, "module/main.tf": null });
  await sync(repo);
  repo.commit({ "other/main.tf": null });
  expect(await sync(repo)).toMatchObject({ code: 2, ran: [], states: { old: "removed", other: "removed" } });
  expect((await repo.holdfast(["destroy", "kept"])).stderr).toContain("still in git");

  const asked = await ask(repo, ["destroy", "old"]);
  expect(asked).toMatchObject({ code: 2, states: { old: "held" } });
  expect(inputsIn(repo, "old")).toEqual({ main: "old" });
  await repo.holdfast(["approve", asked.of("old").approval]);
  expect((await repo.holdfast(["forget", "other"])).code).toBe(0);
  expect((await sync(repo)).code).toBe(0);
  expect([inputsIn(repo, "old"), inputsIn(repo, "other")]).toEqual([{}, { main: "other" }]);
  expect((await ask(repo, ["status"])).states).toEqual({ kept: "converged" });
  expect(repo.git("worktree", "list").split("\n")).toHaveLength(1);
});

test("a destroy that is killed is finished by the next, which clears away its work tree", async () => {
  const during = gate();
  const provisioner = `provisioner "local-exec" {\n  when = destroy\n  command = ${JSON.stringify(during.command)}\n}`;
  const repo = createRepository({
    "old/main.tf": `${LOCAL}resource "terraform_data" "main" {\n${provisioner}\n}`,
    "kept/main.tf": LOCAL,
  });
  await sync(repo);
  repo.commit({ "old/main.tf": null });
  await repo.holdfast(["approve", (await ask(repo, ["destroy", "old"])).of("old").approval]);
  const killed = repo.spawn(["destroy", "old"]);
  await during.reached();
  killed.child.kill("SIGKILL");
  await killed.done;
  during.open();

  expect((await ask(repo, ["destroy", "old"])).code).toBe(0);
  expect(inputsIn(repo, "old")).toEqual({});
  expect(repo.git("worktree", "list").split("\n")).toHaveLength(1);
});

test.each(["local", "kubernetes"])(
  "a rename that leaves its %s state behind is held until it is moved",
  async (backend) => {
    const namespace = await createNamespace();
    const stack = (name: string) => (backend === "local" ? LOCAL : inCluster(namespace, name)) + data("precious");
    const repo = createRepository({ "old/main.tf": stack("old") });
    await sync(repo);
    repo.commit({ "old/main.tf": null, "new/main.tf": stack("new") });
    const held = await sync(repo);
    expect(held.states).toEqual({ new: "held", old: "removed" });
    expect(held.of("new").hold?.objections[0]?.commands).toEqual(["holdfast move old new"]);

    expect((await repo.holdfast(["move", "old", "new", "--json"])).json).toEqual({ from: "old", to: "new", copied: 1 });
    const result = await sync(repo);
    expect(result.json.stacks).toMatchObject([{ path: "new", state: "converged", plan: { changes: [] } }]);
  },
);

test("a move back replaces the copy that was left behind, and a moved stack loses nothing unasked", async () => {
  const repo = createRepository({ "old/main.tf": LOCAL + data("precious") });
  await sync(repo);
  repo.commit({ "old/main.tf": null, "new/main.tf": LOCAL + data("precious") + data("later", "later") });
  await repo.holdfast(["pause", "old"]);
  await repo.holdfast(["move", "old", "new"]);
  expect((await sync(repo)).ran).toEqual([]);
  await repo.holdfast(["resume", "new"]);
  expect((await sync(repo)).code).toBe(0);

  repo.commit({ "new/main.tf": null, "old/main.tf": LOCAL + data("precious") });
  expect((await sync(repo)).of("old").hold?.objections[0]?.commands).toEqual(["holdfast move new old"]);
  await repo.holdfast(["move", "new", "old"]);
  expect((await sync(repo)).of("old").why).toMatch(/^this state was moved here from new, .* 1 resource/);
  expect(inputsIn(repo, "old")).toEqual({ main: "precious", later: "later" });
});

test("a stack that returns to git is not held for its destroy, and the approval of that is void", async () => {
  const files = { "old/main.tf": LOCAL + data("precious") };
  const repo = createRepository({ ...files, "kept/main.tf": LOCAL });
  await sync(repo);
  repo.commit({ "old/main.tf": null });
  const { approval } = (await ask(repo, ["destroy", "old"])).of("old");
  repo.commit(files);
  expect((await ask(repo, ["status"])).of("old")).toMatchObject({ state: "pending", why: BACK_IN_GIT });
  await repo.holdfast(["approve", approval]);
  await repo.holdfast(["sync", "kept"]);
  repo.commit({ "old/main.tf": null });
  expect(await sync(repo)).toMatchObject({ ran: [], states: { old: "removed" } });
});

test("a rename that keeps its state just converges, and leaves nothing to destroy", async () => {
  const repo = createRepository({ "old/main.tf": LOCAL + data("precious") });
  await sync(repo);
  repo.git("mv", "old", "new");
  repo.commit();
  expect((await repo.holdfast(["destroy", "old"])).stderr).toContain("could be this stack renamed");
  expect((await sync(repo)).states).toEqual({ new: "converged" });
  expect(existsSync(repo.path("old"))).toBe(false);
});
