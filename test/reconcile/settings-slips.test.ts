import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { kubeconfigText } from "../../lab/cluster.ts";
import { openLedger } from "../../src/ledger/open.ts";
import { serve } from "../server/served.ts";
import { api, createNamespace, createRepository, eventually, lab, listenOnLoopback } from "../support/index.ts";
import { ask, data, inCluster, inputsIn, LOCAL, sync } from "./fleets.ts";

const MANUAL = "stacks:\n  - match: a\n    apply: manual\n";
const refused = (text: string) => ({ code: 1, json: { error: expect.stringContaining(text) } });

test("a commit that drops the guards and removes a claim is held until it is approved", async () => {
  const namespace = await createNamespace();
  const claim = `resource "kubernetes_persistent_volume_claim_v1" "data" {
  wait_until_bound = false
  metadata {
    name      = "data"
    namespace = "${namespace}"
  }
  spec {
    access_modes = ["ReadWriteOnce"]
    resources { requests = { storage = "1Mi" } }
  }
}\n`;
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") + claim });
  expect((await sync(repo)).code).toBe(0);
  repo.commit({ "holdfast.yaml": "stacks: [{ match: a, apply: approve }]" });
  await sync(repo);
  repo.commit({ "holdfast.yaml": "guard: { protect: [], disposable: ['*'] }", "a/main.tf": LOCAL + data("one") });
  expect((await ask(repo, ["plan"])).states).toEqual({ a: "held" });
  expect((await sync(repo)).of("a")).toMatchObject({ state: "held", why: expect.stringContaining("were loosened") });
  repo.commit({ "README.md": "unrelated" });
  const again = (await sync(repo)).of("a");
  expect(again.state).toBe("held");
  const live = await api(`/api/v1/namespaces/${namespace}/persistentvolumeclaims/data`);
  expect(live.metadata).not.toHaveProperty("deletionTimestamp");

  await repo.holdfast(["approve", again.approval]);
  expect((await sync(repo)).code).toBe(0);
  repo.commit({ "a/main.tf": LOCAL + data("two") });
  expect(await sync(repo)).toMatchObject({ code: 0, ran: ["a"] });
});

test("the wait of a wave that a commit has removed can be approved", async () => {
  const repo = createRepository({
    "holdfast.yaml": "rollout: { waves: [{ match: a, soak: 1h }, { match: b }] }",
    "a/main.tf": LOCAL + data("one"),
    "b/main.tf": LOCAL + data("one"),
  });
  await sync(repo);
  repo.commit({ "holdfast.yaml": "" });
  const { state, approval } = (await sync(repo)).of("b");
  expect(state).toBe("blocked");
  expect((await ask(repo, ["drift", "--quick"])).of("b").state).toBe("blocked");
  await repo.holdfast(["approve", approval]);
  expect(await sync(repo)).toMatchObject({ code: 0, ran: ["b"] });
});

test("with a ledger of 0.1, the old settings come from git; a dropped policy's veto can be approved", async () => {
  const repo = createRepository({
    "holdfast.yaml": `${MANUAL}guard: { policy: "! grep -q forbidden" }`,
    "a/main.tf": LOCAL + data("one"),
  });
  await sync(repo, "a");
  const ledger = await openLedger({ kind: "embedded", file: repo.path(".git/holdfast/ledger.db") }, {});
  await ledger.updateFleet((record) => ({ ...record, strictness: undefined }));
  await ledger.close();
  repo.commit({ "holdfast.yaml": "" });
  repo.commit({ "a/main.tf": LOCAL + data("forbidden") });
  expect((await ask(repo, ["status"])).states).toEqual({ a: "manual" });
  expect(await sync(repo)).toMatchObject({ states: { a: "manual" }, ran: [] });
  const { hold, approval } = (await sync(repo, "a")).of("a");
  expect(hold?.objections).toMatchObject([{ guard: "former-policy" }]);
  await repo.holdfast(["approve", approval]);
  expect((await sync(repo, "a")).code).toBe(0);
});

test("the daemon keeps the old mode over a restart, stops at a misspelt entry, and follows a force push", async () => {
  const origin = createRepository({ "holdfast.yaml": MANUAL, "a/main.tf": LOCAL + data("one") });
  const first = await serve(origin.dir);
  await first.reaches("a", "manual");
  await eventually(async () => first.post("/api/sync", { stacks: ["a"] }));
  await first.reaches("a", "converged");
  await first.reaches("a", "manual", origin.commit({ "holdfast.yaml": "", "a/main.tf": LOCAL + data("two") }));
  await first.post("/api/sync", {});
  await first.process.kill();

  const daemon = await serve(origin.dir, { data: first.data });
  await daemon.reaches("a", "manual", origin.commit({ "README.md": "unrelated" }));
  await daemon.post("/api/sync", { stacks: ["a"] });
  await daemon.reaches("a", "converged");
  await daemon.reaches("a", "converged", origin.commit({ "a/main.tf": LOCAL + data("three") }));

  origin.commit({ "holdfast.yaml": MANUAL.replace(": a", ": aa"), "a/main.tf": LOCAL + data("four") });
  await eventually(async () => JSON.stringify(await daemon.get("/api/stacks")).includes("holdfast.yaml:2: aa"));
  await daemon.reaches("a", "pending");
  origin.git("reset", "--hard", "HEAD~2");
  await daemon.reaches("a", "converged", origin.commit({ "a/main.tf": LOCAL + data("five") }));
});

test("nothing of a fleet is run or destroyed from above it", async () => {
  const repo = createRepository({ "infra/a/main.tf": LOCAL + data("one") });
  await sync(repo);
  repo.commit({ "infra/holdfast.yaml": MANUAL, "infra/a/main.tf": LOCAL + data("two") });
  expect(await sync(repo)).toMatchObject(refused("holdfast -C infra"));
  repo.commit({ "b/main.tf": LOCAL });
  expect((await sync(repo)).states).toEqual({ b: "converged" });
  expect(await ask(repo, ["destroy", "infra/a"])).toMatchObject(refused("belongs to the fleet in infra"));
  repo.git("mv", "infra", "platform");
  repo.commit({ "README.md": "moved" });
  expect((await sync(repo)).states).toEqual({ b: "converged" });
  expect(inputsIn(repo, "platform/a")).toEqual({ main: "one" });
});

test("a restriction that matches nothing stops the fleet, unless its stack was only deleted", async () => {
  const settings = (match: string) => ({ "holdfast.yaml": `stacks:\n  - match: ${match}\n    env: { A: b }\n` });
  const repo = createRepository({ ...settings("prdo"), "prod/main.tf": LOCAL + data("one"), "b/main.tf": LOCAL });
  expect(await sync(repo)).toMatchObject(refused("holdfast.yaml:2: prdo matches no stack; did you mean prod?"));
  expect((await ask(repo, ["status"])).states).toEqual({ b: "pending", prod: "pending" });
  expect(existsSync(repo.path("prod/terraform.tfstate"))).toBe(false);

  repo.commit(settings("prod"));
  await sync(repo);
  repo.commit({ "prod/main.tf": null, "live/main.tf": LOCAL + data("one") });
  for (const command of ["plan", "sync", "sync"])
    expect(await ask(repo, [command])).toMatchObject(refused("prod matches no stack"));
  repo.commit({ live: null });
  expect((await sync(repo)).states).toEqual({ b: "converged", prod: "removed" });
  await repo.holdfast(["forget", "prod"]);
  expect(await sync(repo)).toMatchObject({ code: 0, stderr: expect.stringContaining("prod matches no stack") });
});

test("a branch that was cut before the last sync is refused, also in a clone of depth 1", async () => {
  const namespace = await createNamespace();
  const origin = createRepository({
    "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }`,
    "a/main.tf": inCluster(namespace) + data("one"),
  });
  origin.git("branch", "side");
  origin.commit({ "a/main.tf": inCluster(namespace) + data("one") + data("two", "more") });
  expect((await sync(origin)).code).toBe(0);
  origin.git("checkout", "--quiet", "side");
  origin.commit({ "README.md": "later" });
  for (const clone of [origin, origin.clone("--depth=1")])
    expect(await sync(clone)).toMatchObject(refused("does not contain"));

  origin.git("checkout", "--quiet", "main");
  for (const text of ["1", "2", "3"]) origin.commit({ "README.md": text });
  const offline = origin.clone("--depth=1");
  offline.git("remote", "remove", "origin");
  expect(await sync(offline)).toMatchObject(refused("cannot tell"));
  expect(await sync(origin.clone("--depth=1"))).toMatchObject({ code: 0, ran: [] });
});

test("a module that loses its last caller is not applied, and nor is code that other stacks link to", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: [a, b], apply: manual }]",
    "a/main.tf": `${LOCAL}module "m" { source = "../lib" }\n`,
    "b/main.tf": { symlink: "../shared/main.tf" },
    "lib/main.tf": LOCAL + data("one"),
    "shared/main.tf": LOCAL + data("one"),
  });
  expect((await sync(repo)).of("shared")).toMatchObject({ state: "held", why: expect.stringContaining("with b") });
  repo.commit({ "a/main.tf": LOCAL });
  await sync(repo, "shared");
  repo.commit({ "README.md": "unrelated" });
  expect((await sync(repo, "lib")).of("lib")).toMatchObject({ state: "held", why: expect.stringMatching(/a module/) });
  for (const clone of [repo.clone(), repo.clone("--depth=1")])
    expect((await sync(clone, "lib")).of("lib").why).toContain("was a module until its last caller went");
  repo.commit({ "holdfast.yaml": "include: [lib]" });
  expect((await sync(repo, "lib")).states).toEqual({ lib: "converged" });
});

test("with an empty ledger, a loosening does not count for a change in the same commit", async () => {
  const files = { "a/main.tf": LOCAL + data("one"), "b/main.tf": LOCAL + data("one") };
  const repo = createRepository({ ...files, "holdfast.yaml": "stacks: [{ match: [a, b], apply: manual }]" });
  repo.commit({ "holdfast.yaml": "", "a/main.tf": LOCAL + data("two") });
  expect((await ask(repo, ["status"])).states).toEqual({ a: "manual", b: "pending" });
});

test("a new ledger takes over pauses and what the guards compare with, also on the way back", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + data("one"), "b/main.tf": LOCAL + data("one") });
  await sync(repo, "a");
  await repo.holdfast(["pause", "b"]);
  repo.commit({ "holdfast.yaml": `ledger: { kubernetes: { namespace: ${await createNamespace()} } }` });
  expect((await repo.holdfast(["status"])).stderr).toContain("named the embedded ledger before");
  repo.write({ "a/terraform.tfstate": null });
  const { json, stderr } = await repo.holdfast(["sync", "--json"]);
  expect(stderr).toContain("took over 2 stacks from the embedded ledger");
  expect(json).toMatchObject({
    stacks: [{ hold: { objections: [{ guard: "state" }] } }, { path: "b", paused: true, ran: false }],
  });

  await repo.holdfast(["resume", "b"]);
  repo.commit({ "holdfast.yaml": "" });
  await repo.holdfast(["pause", "a"]);
  expect(await sync(repo)).toMatchObject({ ran: expect.arrayContaining(["b"]), states: { b: "converged" } });
  expect((await ask(repo, ["status"])).of("a").paused).toBe(true);
});

test("a former ledger whose cluster is down stops the sync of the switch, and no later one", async () => {
  const server = await listenOnLoopback(createServer((_request, response) => response.writeHead(503).end()));
  const repo = createRepository({ "holdfast.yaml": "ledger: { kubernetes: { namespace: old } }" });
  repo.commit({ "holdfast.yaml": "", "a/main.tf": LOCAL });
  repo.write({ ".git/kubeconfig": kubeconfigText({ ...lab.cluster, server }) });
  const env = { KUBECONFIG: repo.path(".git/kubeconfig") };
  expect(await repo.holdfast(["sync"], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Sync again once it answers"),
  });

  repo.git("commit", "--allow-empty", "-m", "Go on");
  expect(await repo.holdfast(["sync"], { env })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("do not count here"),
  });
});
