import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { type Gitea, startGitea } from "../../lab/gitea.ts";
import { enforcePolicy, GOLDILOCKS_LABEL } from "../../lab/stand-ins/admission.ts";
import { configMap, edit, pathOf } from "../drift/fixtures.ts";
import {
  afterFile,
  createNamespace,
  createRepository,
  eventually,
  lab,
  run,
  succeed,
  temporaryDirectory,
  uniqueName,
} from "../support/index.ts";
import { type Hosted, host, type Pull } from "./forged.ts";
import { BACKEND, type Served, serve, stackRunning } from "./served.ts";

const marks = temporaryDirectory();
const local = createRepository({
  "app/main.tf": stackRunning("1"),
  "scripts/before": '#!/bin/sh\n. scripts/library\nmark "$HOLDFAST_INTENT"\n',
  "scripts/library": `mark() { echo "by the base in $1" > app/marked; [ ! -d ${marks} ] || env > ${marks}/base-$1; }`,
  "holdfast.yaml": "forge: { kind: gitea }\nstacks: [{ match: app, hooks: { before: ./scripts/before } }]",
});
let gitea: Gitea;
let forge: Hosted;
let daemon: Served;

beforeAll(async () => {
  gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  forge = await host(local, gitea.admin);
  await forge.api("PATCH", "", { private: true });
  const env = { HOLDFAST_FORGE_TOKEN: gitea.admin.token };
  daemon = await serve(gitea.admin.remote(forge.name), { env, args: ["--poll", "2s"] });
  await daemon.reaches("app", "converged");
});

const commentOn = (pull: Pull, expected: string): Promise<void> =>
  expect.poll(() => forge.comments(pull), { interval: 500 }).toEqual([expect.stringContaining(expected)]);
const close = ({ number }: Pull): Promise<unknown> => forge.api("PATCH", `/pulls/${number}`, { state: "closed" });

test("plans against the real state with the base branch's settings and hooks, and disturbs nothing", async () => {
  const state = (): string => readFileSync(join(daemon.data, "clone/app/terraform.tfstate"), "utf8");
  const snapshot = async (): Promise<unknown[]> => [
    state(),
    await daemon.get("/api/stacks"),
    await daemon.get("/api/runs"),
  ];
  const before = await snapshot();
  const commit = forge.pushBranch("change", {
    "app/main.tf": `${stackRunning("2")}resource "terraform_data" "mark" {\n  input = file("marked")\n}\n`,
    "scripts/library": "mark() { echo by its script > app/marked; }",
    "holdfast.yaml": "stacks: [{ match: app, hooks: { before: echo by its settings > app/marked } }]",
  });
  const pull = await forge.open("change", commit);
  await commentOn(pull, "replace");
  await expect.poll(() => forge.status(pull)).toBe("success");
  await commentOn(pull, "by the base in preview");
  await commentOn(pull, "This changes `scripts/library`");
  expect(await snapshot()).toEqual(before);

  const hook = { ...pull, commit: forge.pushBranch("change", { "scripts/before": "#!/bin/sh\nexit 1\n" }) };
  await commentOn(hook, "1 stack affected: 1 not planned yet");

  const broken = { ...pull, commit: forge.pushBranch("change", { "holdfast.yaml": "paralelism: 1" }) };
  await commentOn(broken, "paralelism");
  await expect.poll(() => forge.status(broken)).toBe("failure");
  await close(pull);
});

test("does not plan a stranger's pull request from a fork, and says why", async () => {
  const stranger = await gitea.createUser("stranger");
  await forge.api("PUT", "/collaborators/stranger", { permission: "read" });
  await stranger.api("POST", `/repos/${forge.name}/forks`, {});
  const commit = forge.pushBranch("forked", { "app/main.tf": stackRunning("3") }, stranger.remote("stranger/fleet"));
  const pull = await forge.open("stranger:forked", commit, stranger);
  await commentOn(pull, "it comes from a fork");
  expect(daemon.log()).not.toContainEqual(expect.objectContaining({ msg: "pull request planned", revision: commit }));
  await close(pull);
});

test("opens the fix for drift as one pull request, whose merge settles the drift", async () => {
  const name = uniqueName("serve");
  afterFile(await enforcePolicy(lab.cluster, "goldilocks-label", { namespaces: [name] }));
  local.commit({
    "space/main.tf": `${BACKEND}resource "kubernetes_namespace_v1" "it" {\n  metadata { name = "${name}" }\n}\n`,
  });
  local.git("push", "--quiet", "origin", "main");
  await daemon.reaches("space", "drifted");

  const [{ groups }, fix] = [await daemon.get("/api/drift"), await daemon.get("/api/drift/fix")];
  expect(groups).toMatchObject([{ cause: "admission", stacks: ["space"] }]);
  expect(fix.rules).toMatchObject([{ groups: [groups[0]?.id], yaml: expect.stringContaining(GOLDILOCKS_LABEL) }]);
  expect(fix.files.map(({ path }) => path)).toEqual(["holdfast.yaml", "space/main.tf"]);

  const opened = await daemon.post("/api/drift/pull-request", {});
  expect(await daemon.post("/api/drift/pull-request", {})).toEqual(opened);
  expect(await succeed("git", ["-C", join(daemon.data, "clone"), "status", "--porcelain", "-uno"])).toBe("");
  await daemon.reaches("space", "converged", await forge.merge({ number: opened.number, commit: "" }));
  await daemon.post("/api/drift/check", { stacks: ["space"] });
  await eventually(async () => (await daemon.get("/api/runs", { stack: "space" })).runs[0]?.intent === "drift");
  expect((await daemon.get("/api/drift")).groups).toEqual([]);
});

test("opens a live change as a pull request, whose merge keeps it", async () => {
  const namespace = await createNamespace();
  local.git("pull", "--quiet", "origin", "main");
  local.commit({ "colors/main.tf": BACKEND + configMap("it", namespace) });
  local.git("push", "--quiet", "origin", "main");
  await daemon.reaches("colors", "converged");
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "it"), { data: { color: "red" } });

  const { number } = await daemon.post("/api/keep/pull-request", { stacks: ["colors"] });
  expect(await forge.api("GET", `/pulls/${number}`)).toMatchObject({ title: "Keep 1 live change in colors" });
  expect(await succeed("git", ["-C", join(daemon.data, "clone"), "status", "--porcelain", "-uno"])).toBe("");
  await daemon.reaches("colors", "converged", await forge.merge({ number, commit: "" }));
  expect(readFileSync(join(daemon.data, "clone/colors/main.tf"), "utf8")).toContain('{ color = "red" }');
});

test("a restart plans again what an interim daemon left unplanned, and what failed", async () => {
  const own = await host(
    createRepository({ "app/main.tf": stackRunning("1"), "holdfast.yaml": "forge: { kind: gitea }" }),
    await gitea.createUser("restarter"),
  );
  const data = temporaryDirectory();
  const needed = join(temporaryDirectory(), "needed");
  writeFileSync(needed, "not a number");
  const reading = `${BACKEND}output "it" { value = tonumber(file("${needed}")) }\n`;
  const pull = await own.open("reading", own.pushBranch("reading", { "other/main.tf": reading }));
  const servesUntil = async (comment: string, files: string): Promise<void> => {
    const env = { HOLDFAST_FORGE_TOKEN: gitea.admin.token };
    const served = await serve(gitea.admin.remote(own.name), { data, env, args: ["--plan-files", files] });
    await eventually(() => served.log().some(({ msg }) => msg === "pull request planned" || msg === "problem"));
    expect(await own.comments(pull)).toEqual([expect.stringContaining(comment)]);
    await served.process.kill();
  };
  await servesUntil("1 failed", needed);
  writeFileSync(needed, "1");
  await servesUntil("1 with changes", needed);
  await servesUntil("not planned", `${needed}-mistyped`);
  await servesUntil("1 with changes", needed);
});

test("the repository's credentials reach no log, answer, argument, hook or file", async () => {
  const { token } = gitea.admin;
  await gitea.stop();
  await eventually(async () =>
    (await daemon.get("/api/fleet")).daemon.problems.some(({ source }) => source === "remote"),
  );
  expect(JSON.stringify([await daemon.get("/api/fleet"), daemon.process.output])).not.toContain(token);
  expect(await succeed("ps", ["-ww", "-o", "args=", "-p", String(daemon.process.pid)])).toMatch(/^holdfast serve\s*$/);
  expect(readFileSync(join(marks, "base-apply"), "utf8")).not.toContain("HOLDFAST_TOKEN");
  await daemon.process.kill();
  expect(await run("grep", ["-rlF", token, daemon.data, marks])).toMatchObject({ code: 1, stdout: "" });
});
