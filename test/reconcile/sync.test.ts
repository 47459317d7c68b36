import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { createRepository } from "../support/index.ts";
import { ask, data, gate, inputsIn, LOCAL, runs, sync } from "./fleets.ts";

const BROKEN = `${LOCAL}resource "terraform_data" "main" {\n  input = var.nope\n}\n`;

test("applies a fleet in order, then only the consumers of what changed", async () => {
  const uses = `${LOCAL}module "shared" { source = "../modules/shared" }\n`;
  const repo = createRepository(
    {
      "holdfast.yaml":
        "stacks:\n  - { match: a, dependsOn: [z] }\n  - { match: '*', hooks: { after: 'echo $HOLDFAST_STACK >> .git/order' } }",
      "modules/shared/main.tf": data("one"),
      "a/main.tf": uses,
      "z/main.tf": uses,
      "with space/main.tf": LOCAL + data("alone"),
    },
    { name: "a fleet" },
  );
  expect(await ask(repo, ["status"])).toMatchObject({ code: 2, states: { a: "pending", z: "pending" } });

  const first = await sync(repo);
  expect(first).toMatchObject({
    code: 0,
    json: { revision: repo.git("rev-parse", "HEAD") },
    ran: ["with space", "z", "a"],
  });
  expect(repo.read(".git/order").replace("with space\n", "")).toBe("z\na\n");
  expect(repo.git("status", "--short")).toBe("");
  expect(await ask(repo, ["sync"], { PATH: "/usr/bin:/bin" })).toMatchObject({ code: 0, ran: [] });

  repo.commit({ "a/main.tf": `# a comment\n${uses}`, "a/README.md": "words" });
  expect((await sync(repo)).ran).toEqual([]);
  repo.commit({ "modules/shared/main.tf": data("two") });
  const second = await sync(repo);
  expect(second.ran).toEqual(["z", "a"]);
  expect(second.of("a").reasons).toEqual(["changed: modules/shared/main.tf"]);
  expect(inputsIn(repo, "a")).toEqual({ main: "two" });

  expect((await sync(repo, "--force", "z/")).json.stacks).toMatchObject([
    { path: "z", ran: true, reasons: ["forced"] },
  ]);
  const history = await repo.holdfast<{ runs: { outcome: string }[] }>(["history", "z", "--json"]);
  expect(history.json.runs.map(({ outcome }) => outcome)).toEqual(["unchanged", "applied", "applied"]);
  expect((await repo.holdfast(["logs", "a"])).stdout).toContain('input: "one" -> "two"');
});

test("a failure names its file and line, and blocks only its pending dependents", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: [settled], dependsOn: base }]",
    "base/main.tf": LOCAL,
    "settled/main.tf": LOCAL,
  });
  await sync(repo);
  repo.commit({
    "holdfast.yaml": "stacks: [{ match: [settled, waiting], dependsOn: base }]",
    "base/main.tf": BROKEN,
    "waiting/main.tf": LOCAL,
    "apart/main.tf": LOCAL,
    "unparsed/main.tf": `${LOCAL}resource {{`,
  });

  const result = await sync(repo);
  const states = { base: "failed", settled: "converged", waiting: "blocked", apart: "converged", unparsed: "failed" };
  expect(result).toMatchObject({ code: 1, states, ran: ["apart", "base"] });
  expect(result.of("base").why).toContain("base/main.tf:5: Reference to undeclared input variable");
  expect(result.of("unparsed").why).toContain("unparsed/main.tf:4");
  expect(await ask(repo, ["status"])).toMatchObject({ code: 1, states });
});

test("going back to the applied inputs after a half-done apply runs the stack again", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") });
  await sync(repo);
  repo.commit({ "a/main.tf": LOCAL + data("two") + runs("false", { after: "terraform_data.main" }) });
  expect((await sync(repo)).states).toEqual({ a: "failed" });
  repo.git("revert", "--no-edit", "HEAD");
  expect(await sync(repo)).toMatchObject({ code: 0, ran: ["a"] });
  expect(inputsIn(repo, "a")).toEqual({ main: "one" });
});

test("a manual stack blocks nobody, and is applied by naming it", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: vault, apply: manual }, { match: app, dependsOn: vault }]",
    "vault/main.tf": LOCAL + data("vault"),
    "app/main.tf": LOCAL,
  });
  expect(await sync(repo, "--force")).toMatchObject({
    code: 2,
    states: { vault: "manual", app: "converged" },
    ran: ["app"],
  });
  expect(await sync(repo, "vault")).toMatchObject({ code: 0, ran: ["vault"] });
});

test("uncommitted changes can be planned, and are applied only with --allow-dirty", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + data("committed") });
  repo.write({ "a/main.tf": LOCAL + data("edited") });
  const plan = await ask(repo, ["plan"]);
  expect(plan).toMatchObject({ code: 2, states: { a: "pending" } });
  expect(plan.of("a").plan?.changes[0]?.attributes).toContainEqual({ path: "input", after: '"edited"' });

  expect(await sync(repo)).toMatchObject({ code: 1, json: { error: expect.stringContaining("a/main.tf") } });
  expect(existsSync(repo.path("a/terraform.tfstate"))).toBe(false);
  expect((await sync(repo, "--allow-dirty")).code).toBe(0);
  repo.git("checkout", ".");
  expect((await ask(repo, ["status"])).states).toEqual({ a: "pending" });
});

test("a refusal of a file that a hook has written says to ignore it, and that lets the stack converge", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: a, hooks: { before: 'echo secret > a/fetched.txt' } }]",
    "a/main.tf": `${LOCAL}resource "terraform_data" "main" { input = file("fetched.txt") }\n`,
  });
  await sync(repo);
  expect(await repo.holdfast(["sync"])).toMatchObject({ code: 1, stderr: expect.stringContaining(".gitignore") });
  repo.commit({ "a/.gitignore": "fetched.txt\n" });
  expect(await sync(repo)).toMatchObject({ code: 0, states: { a: "converged" } });
});

test("inputs that change during an apply leave the stack pending", async () => {
  const { command, reached, open } = gate();
  const repo = createRepository({ "a/main.tf": LOCAL + runs(command) });
  const running = sync(repo);
  await reached();
  expect((await ask(repo, ["status"])).states).toEqual({ a: "running" });
  repo.write({ "a/more.tf": data("late") });
  open();
  expect(await running).toMatchObject({ code: 2, states: { a: "pending" } });
});

test("an edit made while a stack waits its turn is not applied", async () => {
  const { command, reached, open } = gate();
  const repo = createRepository({ "a/main.tf": LOCAL + runs(command), "b/main.tf": LOCAL + data("committed") });
  const running = sync(repo, "--parallelism", "1");
  await reached();
  repo.write({ "b/main.tf": LOCAL + data("edited") });
  open();
  expect((await running).states).toEqual({ a: "converged", b: "pending" });
  expect(
    readdirSync(repo.path("b")).filter(
      (name) => name.endsWith(".tfstate") && repo.read(`b/${name}`).includes("edited"),
    ),
  ).toEqual([]);
});

test("engines and hooks get the stack's environment, and hooks run around a failure", async () => {
  const repo = createRepository({
    "holdfast.yaml": `stacks:
  - match: "*"
    env: { TF_VAR_plain: plain }
    envFrom: { TF_VAR_fetched: ./fetch }
    hooks: { before: [./note before], after: [./note after], always: [./note always] }
  - match: refused
    hooks: { before: ["echo no entry; exit 3"], always: [./note always] }`,
    fetch: "#!/bin/sh\necho for-$HOLDFAST_STACK",
    note: '#!/bin/sh\necho $1 $HOLDFAST_OUTCOME $HOLDFAST_TOKEN >> ".git/$HOLDFAST_STACK"',
    "good/main.tf": `${LOCAL}variable "plain" {}\nvariable "fetched" {}\n${data("${var.plain} ${var.fetched}")}`,
    "bad/main.tf": BROKEN,
    "refused/main.tf": LOCAL,
  });
  const result = await ask(repo, ["sync"], { HOLDFAST_TOKEN: "the-api-token" });
  expect(inputsIn(repo, "good")).toEqual({ main: "plain for-good" });
  expect(repo.read(".git/good")).toBe("before\nafter\nalways success\n");
  expect(repo.read(".git/bad")).toBe("before\nalways failure\n");
  expect(result.of("refused")).toMatchObject({
    state: "failed",
    ran: false,
    why: expect.stringMatching(/exited with 3\nno entry/),
  });
});

test("exec runs the engine in the stack's environment, and a command that changes state makes the stack pending", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") });
  await sync(repo);
  expect(await repo.holdfast(["exec", "a", "--", "state", "list"])).toMatchObject({
    code: 0,
    stdout: "terraform_data.main\n",
  });
  expect((await ask(repo, ["status"])).code).toBe(0);
  expect((await repo.holdfast(["exec", "a", "--", "state", "rm", "terraform_data.nope"])).code).toBe(1);
  await repo.holdfast(["exec", "a", "--", "state", "rm", "terraform_data.main"]);
  await repo.holdfast(["exec", "a", "--", "workspace", "new", "elsewhere"]);
  expect(await sync(repo)).toMatchObject({ code: 0, ran: ["a"] });
  expect(inputsIn(repo, "a")).toEqual({ main: "one" });
});

test("a command that changes state leaves the stack pending also when a hook fails after it", async () => {
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: a, hooks: { always: '[ $HOLDFAST_INTENT != exec ]' } }]",
    "a/main.tf": LOCAL + data("one"),
  });
  await sync(repo);
  expect((await repo.holdfast(["exec", "a", "--", "state", "rm", "terraform_data.main"])).code).toBe(1);
  expect((await ask(repo, ["status"])).states).toEqual({ a: "pending" });
});

test("a slip in a stack's name, an empty fleet and a missing engine each say what to do", async () => {
  const repo = createRepository({ "stacks/servarr/main.tf": LOCAL });
  expect(await repo.holdfast(["sync", "stacks/servar"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("did you mean stacks/servarr?"),
  });
  expect((await createRepository({ "README.md": "" }).holdfast(["sync"])).stderr).toContain("A stack is a directory");
  const doctor = await repo.holdfast(["doctor"], { env: { PATH: "/usr/bin:/bin" } });
  expect(doctor).toMatchObject({ code: 1, stdout: expect.stringContaining("neither tofu nor terraform is on PATH") });
  expect((await repo.holdfast(["doctor"])).code).toBe(0);
});

test("explain names the input that changed, and why a fingerprint is wide", async () => {
  const reads = `${LOCAL}resource "terraform_data" "main" {\n  input = [file("note.txt"), fileexists("files/\${timestamp()}")]\n}\n`;
  const repo = createRepository({ "a/main.tf": LOCAL + data("one"), "a/note.txt": "one" });
  await sync(repo);
  repo.commit({ "a/main.tf": reads });
  const { code, json } = await repo.holdfast(["explain", "a", "--json"]);
  expect(code).toBe(0);
  expect(json).toMatchObject({
    state: "pending",
    changed: expect.arrayContaining(["a/main.tf", "a/note.txt"]),
    widenings: [{ at: "a/main.tf:5" }],
  });
});
