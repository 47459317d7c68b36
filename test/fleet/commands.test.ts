import { describe, expect, it } from "vitest";
import { api, createNamespace, createRepository, holdfast, temporaryDirectory, uniqueName } from "../support/index.ts";
import { BACKEND, calling, using } from "./fixture.ts";

const FILES = {
  "holdfast.yaml": "stacks: [{match: app, dependsOn: base}]\n",
  "app/main.tf": BACKEND + calling("../mod"),
  "base/main.tf": BACKEND,
  "old/main.tf": using('"old"'),
  "mod/main.tf": "",
};

describe("list", () => {
  it("gives the stacks in dependency order, from the work tree or a revision", async () => {
    const repo = createRepository(FILES);
    repo.write({ "old/main.tf": `${BACKEND}oops` });
    const committed = await repo.holdfast(["list", "--json", "--ref", "main"]);
    const fingerprint = expect.stringMatching(/^[0-9a-f]{64}$/);
    expect(committed.code).toBe(0);
    expect(committed.json).toEqual({
      stacks: [
        { path: "base", directory: "base", kind: "terraform", dependsOn: [], fingerprint },
        { path: "app", directory: "app", kind: "terraform", dependsOn: ["base"], fingerprint },
        { path: "old", directory: "old", kind: "terraform", dependsOn: [], fingerprint },
      ],
    });
    const edited = await repo.holdfast(["list"]);
    expect(edited.code).toBe(1);
    expect(edited.stdout).toMatch(/^app .* after base\nold +root module +error$/m);
    expect(edited.stderr).toMatch(/old\/main\.tf:4:.*\n +stops old/);
  });

  it("says what counts as a stack when there is none", async () => {
    const { code, stdout } = await createRepository({ "main.tf": "" }).holdfast(["list"]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/No stacks.*terragrunt\.hcl.*backend.*include/)]);
  });

  it("says so outside a repository", async () => {
    const { code, stderr } = await holdfast(["list"], { cwd: temporaryDirectory() });
    expect([code, stderr]).toEqual([1, expect.stringContaining("is not in a git repository")]);
  });
});

describe("doctor", () => {
  it("says when the ledger's namespace does not exist, and writes nothing to one that does", async () => {
    const repo = createRepository({ "app/main.tf": BACKEND });
    const [missing, present] = [uniqueName(), await createNamespace()];
    repo.write({ "holdfast.yaml": `ledger: { kubernetes: { namespace: ${missing} } }` });
    const { code, stdout } = await repo.holdfast(["doctor"]);
    expect([code, stdout]).toEqual([1, expect.stringContaining(`kubectl create namespace ${missing}`)]);
    repo.write({ "holdfast.yaml": `ledger: { kubernetes: { namespace: ${present} } }` });
    expect((await repo.holdfast(["doctor"])).code).toBe(0);
    expect(JSON.stringify(await api(`/api/v1/namespaces/${present}/configmaps`))).not.toContain("holdfast-doctor");
  });
});

describe("forget", () => {
  it("says that a stack which is still in git will run again", async () => {
    const { code, stdout } = await createRepository(FILES).holdfast(["forget", "base"]);
    expect([code, stdout]).toEqual([0, expect.stringContaining("still in git, so the next sync runs it")]);
  });
});

describe("affected", () => {
  it("gives what was added, changed and removed, whatever the work tree holds", async () => {
    const repo = createRepository(FILES);
    repo.commit({
      "mod/main.tf": "locals {}\n",
      "base/main.tf": `# note\n${BACKEND}`,
      old: null,
      "new/main.tf": BACKEND,
    });
    repo.write({ "base/main.tf": "broken {" });
    const { code, json } = await repo.holdfast(["affected", "--base", "HEAD~1", "--json"]);
    expect(code).toBe(0);
    expect(json).toEqual({
      stacks: [
        { path: "app", directory: "app", change: "changed", because: ["mod/main.tf"] },
        { path: "new", directory: "new", change: "added", because: ["new/main.tf"] },
        { path: "old", directory: "old", change: "removed", because: ["old/main.tf"] },
      ],
      collapse: null,
    });
  });

  it("prints the error of a stack that was broken before, since it may hide a change", async () => {
    const repo = createRepository({ ...FILES, "app/main.tf": `${BACKEND}broken {` });
    repo.commit({ "mod/main.tf": "locals {}\n" });
    const { stderr } = await repo.holdfast(["affected", "--base", "HEAD~1"]);
    expect(stderr).toMatch(/app\/main\.tf:4:.*\n +stops app/);
  });

  it("reports a collapse", async () => {
    const stacks = Array.from({ length: 30 }, (_, index) => [`stacks/s${index}/main.tf`, using(`${index}`)]);
    const repo = createRepository({ ...Object.fromEntries(stacks), "README.md": "" });
    repo.commit({ stacks: null });
    const { json } = await repo.holdfast(["affected", "--base", "HEAD~1", "--json"]);
    expect(json).toMatchObject({ collapse: { stacks: { before: 30 } } });
  });

  it("judges the commit that mends the settings", async () => {
    const repo = createRepository({ ...FILES, "holdfast.yaml": "paralelism: 1\n" });
    repo.commit({ "holdfast.yaml": "stacks: [{match: app, env: {A: b}}]\n" });
    const { json } = await repo.holdfast(["affected", "--base", "HEAD~1", "--json"]);
    expect(json).toMatchObject({ stacks: [{ path: "app", because: ["holdfast.yaml"] }] });
  });

  it("names a shallow clone as the reason that the base is missing", async () => {
    const repo = createRepository(FILES);
    repo.commit();
    const { code, stderr } = await repo.clone("--depth=1").holdfast(["affected", "--base", "HEAD~1"]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/HEAD~1 is not in this shallow clone.*--deepen/s)]);
  });
});

describe("init", () => {
  it("proposes settings that fit the repository, and never overwrites them", async () => {
    const repo = createRepository({
      "stacks/app/main.tf": BACKEND,
      "stacks/app/.terraform.lock.hcl": 'provider "registry.terraform.io/hashicorp/null" {}\n',
      "stacks/_template/main.tf": BACKEND,
      "boot: strap/main.tf": 'provider "null" {}\n',
      "boot: strap/terraform.tfstate": "{}",
      "maybe/main.tf": 'provider "null" {}\n',
      "modules/unused/main.tf": 'provider "null" {}\n',
    });
    const proposal = await repo.holdfast(["init", "--dry-run"]);
    expect(repo.git("status", "--short")).toBe("");
    const { json } = await repo.holdfast(["init", "--json"]);
    expect(json).toMatchObject({ written: true, stacks: ["boot: strap", "stacks/app"] });
    expect(repo.read("holdfast.yaml")).toBe(proposal.stdout);
    expect(proposal.stdout).toMatch(/^engine: terraform$.*^# {2}- maybe$/ms);

    repo.write({ "holdfast.yaml": "parallelism: 9\n" });
    const again = await repo.holdfast(["-C", "stacks", "init"]);
    expect([again.code, repo.read("holdfast.yaml")]).toEqual([1, "parallelism: 9\n"]);
  });
});

it("check says so if git tracks no file for it to read", async () => {
  const repo = createRepository({ "holdfast.yaml": "rules: [{preset: goldilocks}]" });
  repo.write({ "app/main.tf": BACKEND });
  expect((await repo.holdfast(["check"])).stderr).toContain("git tracks no .tf or .tofu file here");
});

it("list keeps the control characters of a directory's name off the terminal", async () => {
  const { stdout, stderr } = await createRepository({ "a\u001b[2Jb/main.tf": `${BACKEND}oops` }).holdfast(["list"]);
  expect([stdout, stderr]).toEqual([expect.stringMatching(/^ab /), expect.stringContaining("stops ab")]);
  expect(stdout + stderr).not.toContain("\u001b");
});
