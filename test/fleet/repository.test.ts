import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compareFleets } from "../../src/fleet/affected.ts";
import { dirtyInputs } from "../../src/fleet/dirty.ts";
import { loadFleet, refingerprint } from "../../src/fleet/load.ts";
import { openFleetRepository } from "../../src/fleet/repository.ts";
import { workTree } from "../../src/git/work-tree.ts";
import { createRepository, type Files, temporaryDirectory } from "../support/index.ts";
import { BACKEND, calling, fingerprints, fleetAt, fleetOf, inputsOf, pathsOf, stackIn, using } from "./fixture.ts";

const FILES: Files = {
  "app/main.tf": using('[file("a b.txt"), try(file("secret"), ""), <<EOT\ntext\nEOT\n]', calling("../mod")),
  "app/a b.txt": "one\ntwo\n",
  "mod/main.tf": 'locals {\n  a = file("${path.root}/link/c.txt")\n}\n',
  "app/link": { symlink: "../shared" },
  "shared/c.txt": "c\n",
  "other/main.tf": BACKEND,
};

async function dirty(directory: string): Promise<Record<string, string[]>> {
  const repo = await openFleetRepository(directory, process.env);
  const tree = await workTree(repo);
  return Object.fromEntries(await dirtyInputs(repo, tree, loadFleet(tree, { env: {} }), {}));
}

async function expectAlike(directory: string): Promise<Record<string, string>> {
  const committed = fingerprints(await fleetAt(directory, "HEAD"));
  expect(fingerprints(await fleetAt(directory))).toEqual(committed);
  expect(await dirty(directory)).toEqual({});
  return committed;
}

describe("fingerprints are alike from a revision and a clean work tree", () => {
  const origin = createRepository(FILES, { name: "my fleet" });
  const expected = fingerprints(fleetOf(FILES));

  it("in a directory with a space, seen from a stack", async () => {
    expect(await expectAlike(origin.path("app"))).toEqual(expected);
  });

  it("in a shallow clone with a detached HEAD", async () => {
    const clone = origin.clone("--depth=1");
    clone.git("checkout", "--quiet", "--detach");
    expect(await expectAlike(clone.dir)).toEqual(expected);
  });

  it("in a linked work tree", async () => {
    const linked = join(temporaryDirectory(), "linked");
    origin.git("worktree", "add", "--quiet", "--detach", linked);
    expect(await expectAlike(linked)).toEqual(expected);
  });

  it("under autocrlf", async () => {
    const clone = origin.clone("--config", "core.autocrlf=true");
    expect(clone.read("app/main.tf")).toContain("\r\n");
    expect(await expectAlike(clone.dir)).toEqual(expected);
  });

  it("in a bare clone, which has only revisions", async () => {
    const { dir } = origin.clone("--bare");
    expect(fingerprints(await fleetAt(dir, "HEAD"))).toEqual(expected);
    await expect(fleetAt(dir)).rejects.toThrow("is a bare repository");
  });

  it("with a var file that a stand-in for git-crypt seals, locked or not", async () => {
    const repo = createRepository({ ".gitattributes": "*.tfvars filter=crypt\n", ...FILES });
    repo.git("config", "filter.crypt.clean", "printf '\\0GITCRYPT\\0'; base64");
    repo.commit({ "app/terraform.tfvars": 'password = "one"\n' });
    const unlocked = await expectAlike(repo.dir);
    expect(await expectAlike(repo.clone().dir)).toEqual(unlocked);
    expect(stackIn(await fleetAt(repo.dir, "HEAD"))).not.toHaveProperty("error");

    repo.write({ "app/terraform.tfvars": 'password = "three"\n' });
    expect(await dirty(repo.dir)).toEqual({ app: ["app/terraform.tfvars"] });
    const edited = fingerprints(await fleetAt(repo.dir));
    repo.commit();
    expect(await expectAlike(repo.dir)).toEqual(edited);
  });

  it("for a fleet in a subfolder whose inputs lie above it", async () => {
    const repo = createRepository({
      "infra/holdfast.yaml": "",
      "infra/app/main.tf": using('file("../../VERSION")', calling("../../mod")),
      "mod/main.tf": "locals {}",
      VERSION: "1",
      "elsewhere/main.tf": BACKEND,
    });
    await expectAlike(repo.path("infra"));
    const fleet = await fleetAt(repo.path("infra/app"));
    expect(pathsOf(fleet)).toEqual(["app"]);
    expect(inputsOf(stackIn(fleet))).toEqual(["../VERSION", "app/main.tf", "../mod/main.tf"]);
    repo.write({ VERSION: "2" });
    expect(await dirty(repo.path("infra"))).toEqual({ app: ["../VERSION"] });
  });

  it("with a module in a submodule, whether or not that is checked out", async () => {
    const library = createRepository({ "mod/main.tf": "", "example/main.tf": BACKEND });
    const repo = createRepository({ "app/main.tf": BACKEND + calling("../lib/mod") });
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.dir, "lib");
    const first = repo.commit();
    expect(Object.keys(await expectAlike(repo.dir))).toEqual(["app"]);

    repo.write({ "lib/mod/main.tf": "locals {}\n" });
    expect(await dirty(repo.dir)).toEqual({ app: ["lib/mod/main.tf"] });
    repo.git("-C", "lib", "commit", "--quiet", "--all", "--message", "Change the module");
    repo.commit();
    const because = async (directory: string): Promise<string[] | undefined> =>
      compareFleets(await fleetAt(directory, first), await fleetAt(directory, "HEAD"))[0]?.because;
    expect(await because(repo.dir)).toEqual(["lib/mod/main.tf"]);

    const without = repo.clone();
    await expectAlike(without.dir);
    expect(await because(without.dir)).toEqual(["lib"]);
    expect(stackIn(await fleetAt(without.dir)).widenings[0]?.reason).toContain("submodule");
  });
});

describe("the work tree", () => {
  it("is dirty by edited, deleted and untracked inputs, and by nothing else", async () => {
    const repo = createRepository({ ...FILES, "mod/more.tf": "locals {}\n" });
    repo.write({ "other/main.tf": `# note\n${BACKEND}`, "app/notes.txt": "", "app/.terraform.lock.hcl": "" });
    expect(await dirty(repo.dir)).toEqual({});
    repo.git("update-index", "--assume-unchanged", "shared/c.txt");
    repo.write({ "shared/c.txt": "d\n", "mod/more.tf": null, "app/secret": "", "new/main.tf": BACKEND });
    expect(await dirty(repo.dir)).toEqual({ app: ["app/secret", "mod/more.tf", "shared/c.txt"], new: ["new/main.tf"] });
  });

  it("counts an ignored file that is read, without making the stack dirty or giving away its hash", async () => {
    const repo = createRepository({ ...FILES, ".gitignore": "secret\n" });
    const before = stackIn(await fleetAt(repo.dir));
    repo.write({ "app/secret": "hunter2" });
    const after = stackIn(await fleetAt(repo.dir));
    expect(after.fingerprint).not.toBe(before.fingerprint);
    expect(JSON.stringify(after)).not.toContain(repo.git("hash-object", "app/secret"));
    expect(await dirty(repo.dir)).toEqual({});
  });

  it("counts an ignored file whose directory and extension a partly known path or a glob gives", async () => {
    const repo = createRepository({
      ".gitignore": "*.pem\nkeys/\n",
      "holdfast.yaml": "stacks: [{ match: app, inputs: ['keys/*.key', 'certs/**'] }]",
      "app/main.tf": using('file("certs/${timestamp()}.pem")'),
    });
    const ignored = ["app/certs/a.pem", "app/certs/cache/b.pem", "app/keys/a.key", "app/keys/a.txt"];
    repo.write(Object.fromEntries(ignored.map((name) => [name, "secret"])));
    expect(inputsOf(stackIn(await fleetAt(repo.dir))).filter((name) => ignored.includes(name))).toEqual([
      "app/certs/a.pem",
      "app/keys/a.key",
    ]);
    expect(await dirty(repo.dir)).toEqual({});
  });

  it("is not moved by what engines write, even where it is not ignored and a glob or a scope takes it in", async () => {
    const repo = createRepository({ "app/main.tf": using('[fileset(".", "**"), file("./${timestamp()}")]') });
    repo.write({ ".git/info/exclude": "" });
    const before = fingerprints(await fleetAt(repo.dir));
    const names =
      "terraform.tfstate terraform.tfstate.backup terraform.tfstate.1700000000.backup .terraform.tfstate.lock.info " +
      "terraform.tfstate.d/blue/terraform.tfstate errored.tfstate crash.log .terraform.lock.hcl .terraform/x/main.tf " +
      ".terragrunt-cache/x/terragrunt.hcl";
    repo.write(Object.fromEntries(names.split(" ").map((name) => [`app/${name}`, BACKEND])));
    expect(await expectAlike(repo.dir)).toEqual(before);
  });

  it("counts the lock file once git tracks it", async () => {
    const repo = createRepository(FILES);
    repo.write({ "app/.terraform.lock.hcl": 'provider "x" {}\n' });
    expect(stackIn(await fleetAt(repo.dir)).lockFile).toBe(false);
    repo.commit();
    const stack = stackIn(await fleetAt(repo.dir));
    expect([stack.lockFile, inputsOf(stack)[0]]).toEqual([true, "app/.terraform.lock.hcl"]);
  });

  it("lists its stacks before the first commit, all of them dirty", async () => {
    const repo = createRepository();
    repo.write({ "app/main.tf": BACKEND });
    expect(await dirty(repo.dir)).toEqual({ app: ["app/main.tf"] });
    await expect(fleetAt(repo.dir, "HEAD")).rejects.toThrow("no commits yet");
  });

  it("gives a stack's fingerprint anew after its files changed", async () => {
    const repo = createRepository(FILES).clone("--config", "core.autocrlf=true");
    const tree = await workTree(await openFleetRepository(repo.dir, process.env));
    const fleet = loadFleet(tree, { env: {} });
    const stack = stackIn(fleet);
    for (const [path, text] of Object.entries({ "shared/c.txt": "d\r\n", "mod/new.tf": "locals {}" })) {
      expect(refingerprint(tree, fleet, stack, {})).toBe(stack.fingerprint);
      repo.write({ [path]: text });
      expect(refingerprint(tree, fleet, stack, {})).not.toBe(stack.fingerprint);
      repo.write({ "shared/c.txt": "c\r\n", "mod/new.tf": null });
    }
  });

  it("names the file that changed in a scope too wide to list", async () => {
    const many = Object.fromEntries(Array.from({ length: 250 }, (_, index) => [`data/${index}`, `${index}`]));
    const repo = createRepository({ ...many, "app/main.tf": using("file(timestamp())") });
    expect(inputsOf(stackIn(await fleetAt(repo.dir)))).toEqual(["app/main.tf", "**"]);
    repo.write({ "data/7": "other" });
    expect(await dirty(repo.dir)).toEqual({ app: ["data/7"] });
  });
});

describe("the cache", () => {
  it("never gives another result than a fresh read", async () => {
    const variants: Record<string, Files[string][]> = {
      "app/main.tf": [
        using("file(var.name)", 'variable "name" {\n  default = "a.txt"\n}'),
        using('[for f in fileset("..", "*/*.txt") : file("../${f}")]', calling("../mod")),
        using('file("link/${timestamp()}")'),
      ],
      "app/terraform.tfvars": [null, 'name = "../mod/b.txt"', "name ="],
      "app/a.txt": [null, "1", "2"],
      "app/link": [null, { symlink: "../mod" }, { symlink: "." }],
      "app/terragrunt.hcl": [null, 'terraform {\n  source = "../mod"\n}\n'],
      "mod/main.tf": [null, BACKEND, 'locals {\n  a = fileexists("a.txt")\n}'],
      "mod/b.txt": [null, "1", "2"],
      "holdfast.yaml": [
        null,
        "stacks: [{match: app, inputs: 'mod/*'}]",
        "stacks: [{match: app, env: {TF_VAR_name: x}}]",
      ],
    };
    const edit = fc.constantFrom(
      ...Object.entries(variants).flatMap(([path, all]) => all.map((one) => ({ [path]: one }))),
    );
    const steps = fc.sample(fc.tuple(edit, fc.constantFrom(undefined, "a.txt"), fc.nat(9)), { seed: 11, numRuns: 80 });
    const repo = createRepository({ "app/main.tf": BACKEND });
    const repository = await openFleetRepository(repo.dir, process.env);
    for (const [files, name, chance] of steps) {
      repo.write(files);
      if (chance === 0) repo.commit();
      const tree = await workTree(repository);
      const { cacheDirectory: _, ...uncached } = tree;
      const env = { TF_VAR_name: name };
      expect(loadFleet(tree, { env }).stacks).toEqual(loadFleet(uncached, { env }).stacks);
    }
  });

  it("notices a file that an argument names, once that is committed", async () => {
    const main = `${BACKEND}variable "policy" {\n  default = "policies/a.json"\n}\n`;
    const call = calling("git::file:///nowhere.git", "policy = var.policy");
    const repo = createRepository({ "app/main.tf": main + call, "app/other.tf": call.replace('"m"', '"n"') });
    const inputs = async (): Promise<string[]> => inputsOf(stackIn(await fleetAt(repo.dir)));
    expect(await inputs()).toEqual(["app/main.tf", "app/other.tf"]);
    repo.commit({ "app/policies/a.json": "{}" });
    expect(await inputs()).toEqual(["app/main.tf", "app/other.tf", "app/policies/a.json"]);
  });

  it("is not written for one change to a large fleet, and still gives what has changed", async () => {
    const stacks = Array.from({ length: 250 }, (_, index) => [`s${index}/main.tf`, using(String(index))]);
    const repo = createRepository(Object.fromEntries(stacks));
    const before = stackIn(await fleetAt(repo.dir), "s0");
    const [name = ""] = readdirSync(repo.path(".git/holdfast/cache"));
    const saved = repo.read(`.git/holdfast/cache/${name}`);
    repo.commit({ "s0/main.tf": using("-1") });
    expect(stackIn(await fleetAt(repo.dir), "s0").fingerprint).not.toBe(before.fingerprint);
    expect(repo.read(`.git/holdfast/cache/${name}`) === saved).toBe(true);
  });

  it("is rebuilt, with a warning, when it is damaged", async () => {
    const repo = createRepository(FILES);
    const first = await repo.holdfast(["list", "--json"]);
    const [name = ""] = readdirSync(repo.path(".git/holdfast/cache"));
    const file = repo.path(".git/holdfast/cache", name);
    writeFileSync(file, readFileSync(file, "utf8").replace('"fingerprint":"', '"fingerprint":"0'));
    const second = await repo.holdfast(["list", "--json"]);
    expect([second.code, second.json]).toEqual([0, first.json]);
    expect(second.stderr).toContain("was damaged");
    expect((await repo.holdfast(["list"])).stderr).toBe("");
  });

  it("costs only a warning when it cannot be written", async () => {
    const repo = createRepository(FILES);
    repo.write({ ".git/holdfast/cache": "in the way" });
    const fleet = await fleetAt(repo.dir);
    expect(pathsOf(fleet)).toEqual(["app", "other"]);
    expect(fleet.warnings).toContainEqual(expect.stringContaining("the cache could not be saved"));
  });
});
