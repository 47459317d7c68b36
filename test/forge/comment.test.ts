import { existsSync } from "node:fs";
import { beforeAll, expect, it } from "vitest";
import type { Review } from "../../src/reconcile/review.ts";
import { BACKEND } from "../server/served.ts";
import { createRepository, type Files, type HoldfastResult, type TestRepository } from "../support/index.ts";
import { githubStandIn } from "./github-stand-in.ts";
import type { Pull, StandIn } from "./stand-in.ts";

const SETTINGS = `stacks:
  - { match: "*", hooks: { before: touch base-hook-ran } }
rules:
  - { id: quiet, match: { type: terraform_data }, ignoreChanges: [triggers_replace] }
`;
const withEntry = (entry: string): string => SETTINGS.replace("rules:", `  - ${entry}\nrules:`);
const data = (name: string, input: string): string =>
  `resource "terraform_data" "${name}" {\n  input = "${input}"\n}\n`;

let origin: TestRepository;
let host: StandIn;

beforeAll(async () => {
  host = await githubStandIn({ app: true });
  const stacks = ["app", "idle", "old", "other"].map((name) => [`${name}/main.tf`, BACKEND + data(name, "1")]);
  origin = createRepository({ "holdfast.yaml": SETTINGS, ...Object.fromEntries(stacks) });
});

function propose(author: "writer" | "reader", files: Files): Pull {
  const pull = host.store.addPull({ title: "", author, branch: `change-${host.store.pulls.length}` });
  origin.git("switch", "--quiet", "--create", pull.branch, "main");
  pull.commit = origin.commit(files);
  origin.git("switch", "--quiet", "main");
  return pull;
}

/** As Woodpecker would run it, in a clone of depth 1 that has only the pull request's branch. */
async function job(
  pull: Pull,
  commit = pull.commit,
): Promise<{ clone: TestRepository; result: HoldfastResult<Review> }> {
  const clone = origin.clone("--depth=1", "--branch", pull.branch);
  const env = {
    CI: "woodpecker",
    CI_FORGE_TYPE: "github",
    CI_FORGE_URL: host.address.url,
    CI_REPO: host.address.repository,
    CI_COMMIT_PULL_REQUEST: String(pull.number),
    CI_COMMIT_SHA: commit,
    HOLDFAST_FORGE_TOKEN: host.address.token,
  };
  return { clone, result: await clone.holdfast<Review>(["plan", "--comment", "--json"], { env }) };
}

const comments = async (pull: Pull): Promise<string[]> => (await host.comments(pull.number)).map(({ body }) => body);

it("plans only what the pull request affects, under the base branch's settings, and posts the result", async () => {
  const pull = propose("writer", {
    "holdfast.yaml": `${withEntry("{ match: app, hooks: { before: touch own-hook-ran } }")}forge: { url: "http://127.0.0.1:1" }\n`,
    "app/main.tf": BACKEND + data("app", "2") + data("added", "1"),
    old: null,
  });
  origin.commit({ "other/main.tf": BACKEND + data("other", "changed on main meanwhile") });
  const { clone, result } = await job(pull);

  expect(result.json.stacks.map(({ path, state }) => `${path} ${state}`)).toEqual(["app pending", "old removed"]);
  expect(result.json.violations.map(({ address }) => address)).toEqual(["terraform_data.added"]);
  expect(result.code).toBe(2);
  expect(["base-hook-ran", "own-hook-ran"].map((file) => existsSync(clone.path(file)))).toEqual([true, false]);
  expect(await comments(pull)).toEqual([
    expect.stringMatching(/changes `holdfast.yaml`.*`old`.*`quiet`.*create terraform_data.added/s),
  ]);
  expect(await host.statuses(pull.commit)).toMatchObject([
    { state: "failure", description: "2 stacks affected: 1 removed, 1 with changes; 1 rule violation" },
  ]);
});

it("lists a stack whose settings change, without planning it", async () => {
  const pull = propose("writer", {
    "holdfast.yaml": withEntry("{ match: idle, env: { A: b } }"),
  });
  expect((await job(pull)).result.json.stacks).toMatchObject([{ path: "idle", state: "pending", ran: false }]);
  expect(await comments(pull)).toEqual([expect.stringMatching(/Not planned yet.*`idle`/s)]);
});

it("runs nothing of a fork, even one that allows itself", async () => {
  const pull = propose("reader", {
    "holdfast.yaml": `${SETTINGS}forge: { planForks: true, trustedAuthors: ["*"] }\n`,
    "app/more.tf": data("more", "1"),
  });
  const { clone, result } = await job(pull);
  expect(result.code).toBe(2);
  expect(existsSync(clone.path("base-hook-ran"))).toBe(false);
  expect(await comments(pull)).toEqual([expect.stringContaining("it comes from a fork")]);
});

it("fails a pull request that breaks the settings, and says where", async () => {
  const pull = propose("writer", { "holdfast.yaml": `${SETTINGS}paralelism: 2\n` });
  expect((await job(pull)).result.code).toBe(1);
  expect(await comments(pull)).toEqual([expect.stringContaining("holdfast.yaml:5: unknown setting paralelism")]);
  expect(await host.statuses(pull.commit)).toMatchObject([{ state: "failure" }]);
});

it("fails a pull request that collapses the fleet, and plans nothing", async () => {
  const pull = propose("writer", {
    app: null,
    idle: null,
    old: null,
    other: null,
    "holdfast.yaml": null,
    "README.md": "",
  });
  expect((await job(pull)).result).toMatchObject({ code: 2, json: { stacks: [], hold: {} } });
  expect(await comments(pull)).toEqual([expect.stringContaining("The fleet collapses")]);
});

it("sets the status of an overtaken commit, but leaves the comment to the newer job", async () => {
  const pull = propose("writer", { "README.md": "words" });
  expect((await job(pull, "overtaken")).result.code).toBe(0);
  expect(await host.statuses("overtaken")).toMatchObject([{ state: "success", description: "No stack is affected" }]);
  expect(await comments(pull)).toEqual([]);
});
