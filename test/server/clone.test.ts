import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type Repository, repositoryAt } from "../../lab/repository.ts";
import { openRepository } from "../../src/git/repository.ts";
import { git } from "../../src/git/run.ts";
import { Clone } from "../../src/server/daemon/clone.ts";
import { parseRemote } from "../../src/server/daemon/remote.ts";
import { serveOptions } from "../../src/server/options.ts";
import { handBack } from "../../src/server/serve.ts";
import { createRepository, engineEnv, temporaryDirectory } from "../support/index.ts";

function cloneOf(
  url: string,
  top = join(temporaryDirectory(), "my clone"),
  path = ".",
): { clone: Clone; files: Repository } {
  const { env } = process;
  const clone = new Clone({ top, env }, { remote: parseRemote(url, "/", env), path }, new AbortController().signal);
  return { clone, files: repositoryAt(top) };
}

async function follow(clone: Clone): Promise<void> {
  await clone.moveTo((await clone.fetch()).id);
}

function commitDespiteIgnores(origin: Repository, files: Record<string, string>): void {
  origin.write(files);
  origin.git("add", "--force", ...Object.keys(files));
  origin.commit();
}

test("fetching changes no file, and moving keeps the untracked ones", async () => {
  const origin = createRepository({ "a/main.tf": "one", "a/providers.tf": "committed", "b/main.tf": "one" });
  const { clone, files } = cloneOf(origin.dir);
  files.write({ kubeconfig: "put there before the first start" });
  await follow(clone);
  files.write({ "b/terraform.tfstate": "state", "a/providers.tf": "generated", "a/.terraform.lock.hcl": "generated" });

  origin.commit({ "a/main.tf": "two", "a/.terraform.lock.hcl": "committed", b: null });
  const tip = await clone.fetch();
  expect(files.read("a/main.tf")).toBe("one");

  await clone.moveTo(tip.id);
  expect(files.read("a/main.tf")).toBe("two");
  expect(files.read("a/.terraform.lock.hcl")).toBe("committed");
  expect(existsSync(files.path("b/main.tf"))).toBe(false);
  expect(files.read("b/terraform.tfstate")).toBe("state");
  expect(files.read("kubeconfig")).toBe("put there before the first start");
});

test("a new clone starts from the local state of the checkout that it is made of, and then keeps its own", async () => {
  const origin = createRepository({ "a/main.tf": "one", "b/main.tf": "one" });
  origin.write({ "a/terraform.tfstate": "applied by hand", "b/terraform.tfstate": "applied by hand" });
  const { clone, files } = cloneOf(origin.dir);
  files.write({ "b/terraform.tfstate": "put there" });
  await follow(clone);
  origin.write({ "a/terraform.tfstate": "later" });
  await follow(clone);
  expect(["a", "b"].map((stack) => files.read(`${stack}/terraform.tfstate`))).toEqual(["applied by hand", "put there"]);
});

test.each(["file://DIR", "DIR/.git", "file://DIR/.git/"])("the checkout %s gives its local state too", async (form) => {
  const origin = createRepository({ "a/main.tf": "one" });
  origin.write({ "a/terraform.tfstate": "applied by hand" });
  const { clone, files } = cloneOf(form.replace("DIR", origin.dir));
  await follow(clone);
  expect(files.read("a/terraform.tfstate")).toBe("applied by hand");
});

test.each([
  ["https://bot:word@git.example.com/ops/infra", true],
  ["ssh://git@git.example.com:2222/ops/infra.git/", true],
  ["git@git.example.com:ops/other.git", false],
])("a daemon for %s that is started in a checkout takes its state only if that is its remote", async (repo, takes) => {
  const checkout = createRepository({ "a/main.tf": "one" });
  checkout.git("remote", "add", "upstream", "git@git.example.com:ops/infra.git");
  const { remote } = await serveOptions({ repo }, checkout.path("a"), process.env);
  expect(remote.checkout).toBe(takes ? checkout.dir : undefined);
});

test("a daemon that is started in its own clone goes on running local state there", async () => {
  const origin = createRepository({ "a/main.tf": 'terraform {\n  backend "local" {}\n}\n' });
  const { clone, files } = cloneOf(origin.dir);
  await follow(clone);
  const options = await serveOptions({}, files.dir, process.env);
  await follow(new Clone({ top: files.dir, env: process.env }, options, new AbortController().signal));
  expect((await origin.holdfast(["-C", files.dir, "sync"])).stdout).toContain("1 converged");
});

test("Terragrunt finds in a new clone the state that it had in the checkout's cache, and back there once it is returned", async () => {
  const module = 'resource "terraform_data" "it" {}\n';
  const origin = createRepository({
    "bare/terragrunt.hcl": "",
    "bare/main.tf": module,
    "sourced/terragrunt.hcl": 'terraform {\n  source = "../módules (all)//one"\n}\n',
    "módules (all)/one/main.tf": module,
  });
  const inEachUnit = (top: string, ...args: string[]): string[] =>
    ["bare", "sourced"].map((unit) =>
      execFileSync("terragrunt", args, { cwd: join(top, unit), env: engineEnv(), encoding: "utf8", stdio: "pipe" }),
    );
  inEachUnit(origin.dir, "apply", "-auto-approve");
  const { clone, files } = cloneOf(origin.dir);
  await follow(clone);
  expect(inEachUnit(files.dir, "state", "list")).toEqual(["terraform_data.it\n", "terraform_data.it\n"]);

  inEachUnit(files.dir, "state", "mv", "terraform_data.it", "terraform_data.new");
  expect((await origin.holdfast(["serve", "--hand-back"])).stdout).toContain("took back 2 changed states");
  expect(inEachUnit(origin.dir, "state", "list")).toEqual(["terraform_data.new\n", "terraform_data.new\n"]);
  expect(existsSync(files.dir)).toBe(false);
});

test("handing state back overwrites none that has gone on in the checkout", async () => {
  const state = (serial: number): string => JSON.stringify({ lineage: "one", serial });
  const each = (serial: number, ...stacks: string[]): Record<string, string> =>
    Object.fromEntries(stacks.map((stack) => [`${stack}/terraform.tfstate`, state(serial)]));
  const origin = createRepository({ "fleet/a/main.tf": "", "fleet/b/main.tf": "", "other/main.tf": "" });
  origin.write(each(1, "fleet/a", "fleet/b", "other"));
  const { clone, files } = cloneOf(origin.dir, undefined, "fleet");
  await follow(clone);
  files.write(each(2, "fleet/a", "fleet/b"));
  origin.write(each(3, "fleet/b", "other"));
  const fleet = await openRepository(origin.path("fleet"), process.env);
  const { signal } = new AbortController();
  await expect(handBack(fleet, signal)).rejects.toThrow("fleet/b/terraform.tfstate has changed since");
  expect(origin.read("fleet/a/terraform.tfstate")).toBe(state(1));

  origin.write({ "fleet/b/terraform.tfstate": null });
  await handBack(fleet, signal);
  const states = ["fleet/a", "fleet/b", "other"].map((stack) => origin.read(`${stack}/terraform.tfstate`));
  expect(states).toEqual([2, 2, 3].map(state));
  await expect(handBack(fleet, signal)).rejects.toThrow("no daemon has taken");
});

test("a second clone does not start from state that the first has taken over, until that is given back", async () => {
  const origin = createRepository({ "a/main.tf": "one" });
  const first = cloneOf(origin.dir);
  await follow(first.clone);
  first.files.write({ "a/terraform.tfstate": "applied by the daemon" });
  const second = cloneOf(origin.dir);
  await expect(follow(second.clone)).rejects.toThrow(`went to an earlier daemon's clone, ${first.files.dir}`);

  await handBack(await openRepository(origin.dir, process.env), new AbortController().signal);
  await follow(second.clone);
  expect(second.files.read("a/terraform.tfstate")).toBe("applied by the daemon");
});

test("a new clone has the pauses of its checkout, which gets back what the clone has applied and paused", async () => {
  const stack = (input: number): string =>
    `terraform {\n  backend "local" {}\n}\nresource "terraform_data" "it" { input = ${input} }\n`;
  const origin = createRepository({
    "fleet/a/main.tf": stack(1),
    "fleet/b/main.tf": stack(1),
    "fleet/holdfast.yaml": "",
  });
  const holdfast = async (top: string, ...args: string[]): Promise<unknown> =>
    (await origin.holdfast(["-C", join(top, "fleet"), ...args, "--json"])).json;
  await holdfast(origin.dir, "sync");
  await holdfast(origin.dir, "pause", "b");
  const { clone, files } = cloneOf(origin.dir, undefined, "fleet");
  await follow(clone);
  expect(await holdfast(files.dir, "status")).toMatchObject({ stacks: [{ path: "a" }, { path: "b", paused: true }] });
  expect(await holdfast(origin.dir, "status")).toMatchObject({ stacks: [{ state: "pending" }, { state: "pending" }] });

  const pausedInClone = async (...command: string[]): Promise<unknown> => {
    await holdfast(origin.dir, ...command);
    return ((await holdfast(files.dir, "status")) as { stacks: { paused?: boolean }[] }).stacks[0]?.paused === true;
  };
  expect([await pausedInClone("pause", "a"), await pausedInClone("resume", "a")]).toEqual([true, false]);

  // Stands in for a commit that only the remote has.
  files.write({ "fleet/a/main.tf": stack(2) });
  files.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--all", "--message", "Two");
  await holdfast(files.dir, "sync");
  await holdfast(files.dir, "pause", "a");
  await holdfast(origin.dir, "serve", "--hand-back");
  expect(await holdfast(origin.dir, "status")).toMatchObject({
    stacks: [
      { path: "a", state: "pending", paused: true },
      { path: "b", state: "pending", paused: true },
    ],
  });
  expect((await origin.holdfast(["-C", "fleet", "sync"])).stderr).toContain("which was already synced");
});

test("local state outlasts a commit that adds, changes or deletes a file at its path", async () => {
  const origin = createRepository({ "a/main.tf": "one" });
  const { clone, files } = cloneOf(origin.dir);
  await follow(clone);
  files.write({ "a/terraform.tfstate": "ours" });
  for (const change of ["added", "changed", "deleted"]) {
    if (change === "deleted") origin.commit({ "a/terraform.tfstate": null });
    else commitDespiteIgnores(origin, { "a/terraform.tfstate": change });
    await follow(clone);
    expect(files.read("a/terraform.tfstate")).toBe("ours");
  }
});

test("refuses a revision that would bury local state under a symlink", async () => {
  const origin = createRepository({ "a/main.tf": "one" });
  const { clone, files } = cloneOf(origin.dir);
  await follow(clone);
  files.write({ "a/terraform.tfstate": "ours" });
  origin.commit({ a: { symlink: "b" }, "b/main.tf": "one" });
  await expect(follow(clone)).rejects.toThrow("holds the state a/terraform.tfstate");
  expect(files.read("a/terraform.tfstate")).toBe("ours");
});

test("state that is written after a refused revision is not put back to what it was before", async () => {
  const origin = createRepository({ "a/main.tf": "one", "b/main.tf": "one" });
  commitDespiteIgnores(origin, { "a/terraform.tfstate": "first" });
  const { clone, files } = cloneOf(origin.dir);
  await follow(clone);
  files.write({ "b/terraform.tfstate": "ours" });
  origin.commit({ b: { symlink: "a" } });
  await expect(follow(clone)).rejects.toThrow("holds the state b/terraform.tfstate");

  files.write({ "a/terraform.tfstate": null, "b/terraform.tfstate": null });
  files.write({ "a/terraform.tfstate": "second" });
  await follow(clone);
  expect(files.read("a/terraform.tfstate")).toBe("second");
});

test("finishes a move that was killed, with no remote in reach", async () => {
  const origin = createRepository({ "a/main.tf": "one" });
  const first = cloneOf(origin.dir);
  await follow(first.clone);
  const shelved = ".git/holdfast/shelf/a/terraform.tfstate";
  first.files.write({ "a/main.tf": null, ".git/index.lock": "", [shelved]: "ours", "a/terraform.tfstate": "git's" });

  const { clone, files } = cloneOf(join(origin.dir, "gone"), first.files.dir);
  const inForce = await clone.reopen();
  expect(inForce?.id).toBe(origin.git("rev-parse", "HEAD"));
  await clone.moveTo(inForce?.id ?? "");
  expect([files.read("a/main.tf"), files.read("a/terraform.tfstate"), clone.branch]).toEqual(["one", "ours", "main"]);
});

test("waits for an empty repository's first branch, whatever its HEAD names", async () => {
  const bare = repositoryAt(temporaryDirectory());
  bare.git("init", "--quiet", "--bare", "--initial-branch=master");
  const { clone } = cloneOf(bare.dir);
  await expect(clone.fetch()).rejects.toThrow("has no default branch");
  createRepository({ "a/main.tf": "one" }).git("push", "--quiet", bare.dir, "main");
  expect((await clone.fetch()).subject).toBe("Start the fleet");
});

test.each([
  ["https://bot:p%40ss@git.example.com/ops/infra.git", "https://git.example.com/ops/infra.git", "p@ss"],
  ["git@git.example.com:ops/infra.git", "git@git.example.com:ops/infra.git", undefined],
  ["ssh://git@git.example.com:2222/infra", "ssh://git@git.example.com:2222/infra", undefined],
  ["../infra", "/infra", undefined],
])("reads the remote %s", (given, url, password) => {
  const remote = parseRemote(given, "/home", {});
  expect([remote.url, remote.env.HOLDFAST_GIT_PASSWORD]).toEqual([url, password]);
});

test("git is given the URL's password for the remote's origin, and for no other", async () => {
  const place = { top: temporaryDirectory(), env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" } };
  const { env } = parseRemote("https://bot:p%40ss@git.example.com/ops/infra.git", "/", place.env);
  const ask = (host: string): Promise<string> =>
    git(place, ["credential", "fill"], { env, input: `url=https://${host}/ops/infra.git\n` });
  expect(await ask("git.example.com")).toContain("username=bot\npassword=p@ss\n");
  await expect(ask("other.example.com")).rejects.toThrow("could not read Username");
});

test("asks the user's credential helper about a URL with no password, and has it store nothing", async () => {
  const home = repositoryAt(temporaryDirectory());
  const kept = "https://other:theirs@git.example.com\nhttps://bot:kept@git.example.com\n";
  home.write({ ".gitconfig": "[credential]\nhelper = store\n", ".git-credentials": kept });
  const place = { top: home.dir, env: { PATH: process.env.PATH, HOME: home.dir, GIT_CONFIG_NOSYSTEM: "1" } };
  const signIn = async (user: string): Promise<string> => {
    const { url, env } = parseRemote(`https://${user}@git.example.com/ops/infra.git`, "/", place.env);
    const answer = await git(place, ["credential", "fill"], { env, input: `url=${url}\n` });
    await git(place, ["credential", "approve"], { env, input: answer });
    return answer;
  };
  expect(await signIn("bot")).toContain("username=bot\npassword=kept\n");
  expect(await signIn("a-token")).toContain("username=a-token\npassword=\n");
  expect(home.read(".git-credentials")).toBe(kept);
});

test("takes a path, a file URL and a loopback server to be on this machine", () => {
  const near = ["/srv/infra", "file:///srv/infra", "http://127.0.0.1:3000/ops/infra", "git://localhost/infra"];
  const far = ["git@git.example.com:infra", "https://127.example.com/infra"];
  expect([...near, ...far].filter((url) => parseRemote(url, "/", {}).onThisMachine)).toEqual(near);
});

test.each(["se/cret", "12/cret", "12#cret", "se%cret"])("refuses the bare password %s without repeating it", (word) => {
  expect(() => parseRemote(`https://bot:${word}@git.example.com/infra`, "/", {})).toThrow(
    /^the repository's URL is not valid$/,
  );
});
