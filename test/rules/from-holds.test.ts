import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openCheckout } from "../../src/checkout/in-place.ts";
import { loadFleet } from "../../src/fleet/load.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import type { HoldFix } from "../../src/ledger/hold-fixes.ts";
import type { LastAttempt } from "../../src/ledger/records.ts";
import { planFromHolds } from "../../src/rules/from-holds/plan.ts";
import { writeChanges } from "../../src/rules/write.ts";
import { createRepository, engineEnv, type Files, succeed, temporaryDirectory, writeFiles } from "../support/index.ts";

const BACKEND = 'terraform {\n  backend "local" {}\n}\n';
const OURS = "a/holdfast-moves.tf";
const resource = (name: string): string => `\nresource "t" "${name}" {}\n`;
const stack = (...names: string[]): string => BACKEND + names.map(resource).join("");

const moved = (from: string, to: string, stack = "a"): HoldFix => ({ stack, block: "moved", from, to });
const removed = (from: string, stack = "a"): HoldFix => ({ stack, block: "removed", from });
const imported = (to: string, id: string, stack = "a"): HoldFix => ({ stack, block: "import", to, id });

const MOVED = (from: string, to: string): string => `\nmoved {\n  from = ${from}\n  to   = ${to}\n}\n`;
const REMOVED = (from: string): string => `\nremoved {\n  from = ${from}\n  lifecycle {\n    destroy = false\n  }\n}\n`;
const IMPORT = (to: string, id: string): string => `\nimport {\n  to = ${to}\n  id = "${id}"\n}\n`;

const attempt = { at: "", run: "", fingerprint: "", reasons: [], failures: 0 };
const held = (...fixes: HoldFix[]): LastAttempt => ({ ...attempt, state: "held", hold: { objections: [], fixes } });
const failed = (reason: string): LastAttempt => ({ ...attempt, state: "failed", reasons: [reason] });

/** Gives the changed files without their header, and checks that a second run changes nothing. */
async function fix(files: Files, attempts: Record<string, LastAttempt>, managed: Record<string, string[]> = {}) {
  const directory = temporaryDirectory();
  writeFiles(directory, files);
  const plan = () => {
    const tree = directoryTree(directory);
    const evidence = { attempts: new Map(Object.entries(attempts)), managed: new Map(Object.entries(managed)) };
    return planFromHolds(tree, loadFleet(tree, { env: {} }), evidence);
  };
  const { changes, unresolved } = plan();
  await writeChanges(directory, changes);
  expect(plan()).toMatchObject({ changes: [], unresolved });
  const written = changes.map(({ path, after }) => [
    path,
    after.replace(/^# From holdfast.*\n/, "").replace(/(released_\w+)_[0-9a-f]{6}/g, "$1"),
  ]);
  return { written: Object.fromEntries(written), reasons: unresolved.map(({ reason }) => reason), directory };
}

describe("new blocks", () => {
  it("forgets a resource once, and imports each instance, outside the shared module", async () => {
    const keys = ['module.m["x"].t.NAME[0]', 'module.m["y"].t.NAME[0]'];
    const [old, fresh] = ["old", "new"].map((name) => keys.map((key) => key.replace("NAME", name))) as [
      string[],
      string[],
    ];
    const { written } = await fix(
      { "a/main.tf": `${BACKEND}module "m" {\n  source = "../m"\n}\n`, "m/main.tf": resource("new") },
      { a: held(...old.map((from) => removed(from)), ...fresh.map((to, at) => imported(to, `${at}`))) },
      { a: old },
    );
    expect(written).toEqual({
      [OURS]: REMOVED("module.m.t.old") + fresh.map((to, at) => IMPORT(to, `${at}`)).join(""),
    });
  });

  it.each([
    ["its resource is still declared", stack("r")],
    ["its resource once gained keys", stack("r") + MOVED("t.r", 't.r["y"]')],
    ["another instance is meant to be destroyed", stack()],
  ])("lets one instance go through a spare address when %s", async (_, main) => {
    const { written } = await fix(
      { "a/main.tf": main },
      { a: held(removed('t.r["x"]')) },
      { a: ['t.r["x"]', 't.r["y"]'] },
    );
    expect(written).toEqual({ [OURS]: MOVED('t.r["x"]', "t.released_r") + REMOVED("t.released_r") });
  });

  it("writes a block that two holds name once, and not the half that is there", async () => {
    const both = held(removed("t.r"), imported("t.r", "x", "b"));
    const files = { "a/main.tf": stack(), "b/main.tf": stack("r") + IMPORT("t.r", "x") };
    expect((await fix(files, { a: both, b: both })).written).toEqual({ [OURS]: REMOVED("t.r") });
  });

  it("writes beside terragrunt.hcl, and not into the unit's source", async () => {
    const files = { "a/terragrunt.hcl": 'terraform {\n  source = "../m"\n}\n', "m/main.tf": resource("new") };
    const { written } = await fix(files, { a: held(moved("t.old", "t.new")) });
    expect(written).toEqual({ [OURS]: MOVED("t.old", "t.new") });
  });

  it("keeps a byte order mark, CRLF and tabs", async () => {
    const habits = (text: string): string =>
      text.replaceAll("\n", "\r\n").replace(/^ +/gm, (gap) => "\t".repeat(gap.length / 2));
    const before = `\uFEFF${habits(REMOVED("t.new").trimStart() + MOVED("t.p", "t.q").trimEnd())}`;
    const { written } = await fix({ "a/main.tf": stack("new"), [OURS]: before }, { a: held(removed("t.old")) });
    expect(written[OURS]).toBe(`\uFEFF${habits(MOVED("t.p", "t.q").trimStart() + REMOVED("t.old"))}`);
  });

  it("passes fmt, with an id and a key that stay text", async () => {
    const text = 'a"\\${b}%{c}$${d}';
    const spelled = 'a\\"\\\\$${b}%%{c}$$${d}';
    const main = `${BACKEND}\nresource "terraform_data" "r" {\n  for_each = toset(["${spelled}"])\n}\n`;
    const { directory } = await fix(
      { "a/main.tf": main.replaceAll("\n", "\r\n") },
      { a: held(imported(`terraform_data.r["${spelled}"]`, text), removed("terraform_data.r[0]")) },
    );
    expect(readFileSync(join(directory, OURS), "utf8")).not.toMatch(/[^\r]\n/);
    const options = { cwd: join(directory, "a"), env: engineEnv() };
    for (const args of [["fmt", "-check"], ["init"], ["apply", "-auto-approve"]]) await succeed("tofu", args, options);
    const state = JSON.parse(await succeed("tofu", ["state", "pull"], options));
    expect(state.resources[0].instances).toMatchObject([{ index_key: text, attributes: { id: text } }]);
  });
});

describe("old blocks", () => {
  const SPARE = MOVED('t.r["x"]', "t.released_r_abcdef") + REMOVED("t.released_r_abcdef");

  it.each([
    ["an object comes back", ["r"], REMOVED("t.r"), held(imported("t.r", "x")), IMPORT("t.r", "x")],
    ["an instance comes back", ["r"], SPARE, held(imported('t.r["x"]', "x")), IMPORT('t.r["x"]', "x")],
    ["an imported object leaves", [], IMPORT("t.r", "x"), held(removed("t.r")), REMOVED("t.r")],
    ["the id is another", ["r"], IMPORT("t.r", "x"), held(imported("t.r", "y")), IMPORT("t.r", "y")],
    ["a rename is undone", ["p"], MOVED("t.p", "t.q"), held(moved("t.q", "t.p")), MOVED("t.q", "t.p")],
    ["it would destroy", [], "\nremoved {\n  from = t.r\n}\n", held(removed("t.r")), REMOVED("t.r")],
  ])("replaces a person's block when %s", async (_, names, old, hold, fresh) => {
    const { written } = await fix({ "a/main.tf": `${stack(...names) + old}# end\n` }, { a: hold });
    expect(written).toEqual({ "a/main.tf": `${stack(...names)}# end\n`, [OURS]: fresh });
  });

  it("takes out what fails the plan, since there is no hold until then", async () => {
    const blocks = REMOVED("t.r") + IMPORT("t.gone", "x") + IMPORT("t.s[1]", "1") + IMPORT("t.s[0]", "0");
    const { written } = await fix(
      { "a/main.tf": stack("r", "s"), [OURS]: `# ours\n${blocks}` },
      { a: failed("no configuration for t.s[1].") },
      { a: ["t.gone", "t.s[0]", "t.s[1]"] },
    );
    expect(written).toEqual({ [OURS]: `# ours\n${IMPORT("t.s[0]", "0")}` });
  });

  it("leaves a person's block that has not been applied, and one for code that it cannot see", async () => {
    const remote = 'module "m" {\n  source = "example/m/t"\n}\n';
    const files = { "a/main.tf": stack("r") + remote + REMOVED("t.r"), [OURS]: IMPORT("module.m.t.r", "x") };
    expect((await fix(files, { a: failed("timeout") }, { a: ["t.r", "module.m.t.r"] })).written).toEqual({});
  });
});

describe("refusals", () => {
  it.each([
    ["takes over t.r[1]", {}, [moved("t.r[0]", "t.r[1]"), moved("t.r[1]", "t.r[2]")]],
    ["already has an object", {}, [moved("t.r[1]", "t.r[0]")]],
    ["t.r is still declared", {}, [removed("t.r"), imported("t.r", "x", "b")]],
    ["t.other is not declared", {}, [removed("t.old"), imported("t.other", "x", "b")]],
    ["different objects", {}, [imported("t.r", "x"), imported("t.r", "y")]],
    ["not the address", {}, [removed("t.old\n}")]],
    ["no such stack", {}, [removed("t.old"), imported("t.r", "x", "gone")]],
    ["c loads that directory", { "c/main.tf": `${BACKEND}module "a" {\n  source = "../a"\n}\n` }, [removed("t.old")]],
    ["the file is shared", { "a/x.tf": { symlink: "../x.tf" }, "x.tf": IMPORT("t.r", "x") }, [imported("t.r", "y")]],
    ["does not parse", { "a/x.tf": "x {" }, [removed("t.old")]],
  ])("writes no part of a hold: %s", async (reason, more, fixes) => {
    const files = { "holdfast.yaml": "include: [a]\n", "a/main.tf": stack("r"), "b/main.tf": stack("r"), ...more };
    const { written, reasons } = await fix(
      files,
      { a: held(...fixes), b: held(...fixes.slice(-1)) },
      { a: ["t.r[0]", "t.r[1]"] },
    );
    expect(reasons.join()).toContain(reason);
    expect(written).toEqual({});
  });
});

it("reads the attempts of the present files, and those that only its own edit has moved", async () => {
  const fleet = createRepository({ "a/main.tf": stack("r"), "b/main.tf": stack("r") });
  const checkout = await openCheckout(fleet.dir, engineEnv());
  for (const { path, fingerprint } of checkout.fleet.stacks) {
    const lastAttempt = { ...failed("already exists"), fingerprint, fixes: [imported("t.r", path, path)] };
    await checkout.ledger.updateStack(path, (record) => ({ ...record, lastAttempt }));
  }
  await checkout.ledger.close();
  fleet.commit({ "b/main.tf": stack("r", "s") });

  const dryRun = await fleet.holdfast(["fix", "--from-holds", "--dry-run"]);
  expect(dryRun.code).toBe(2);
  expect(existsSync(fleet.path(OURS))).toBe(false);
  await succeed("git", ["apply", "--check"], { cwd: fleet.dir, input: dryRun.stdout });

  for (const files of [[OURS], []]) {
    const { code, json } = await fleet.holdfast(["fix", "--from-holds", "--json"]);
    expect({ code, json }).toMatchObject({ code: 0, json: { files, outdated: ["b"], unresolved: [], violations: [] } });
  }
  fleet.commit({ "a/main.tf": stack("r", "s") });
  expect((await fleet.holdfast(["fix", "--from-holds", "--json"])).json).toMatchObject({ outdated: ["a", "b"] });
});

it.each(["--from-holds", "--from-drift"])("fix %s says that a hold needs a sync to be recorded", async (flag) => {
  const { code, stdout } = await createRepository({ "a/main.tf": stack("r") }).holdfast(["fix", flag]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("run holdfast sync first")]);
});

describe("deployments of one directory", () => {
  const files = {
    "holdfast.yaml": 'stacks: [{match: a, workspace: "{name}", deployments: {x: , y: }}]',
    "a/main.tf": stack("new"),
  };
  const migration = (path: string, id: string) => held(removed("t.old", path), imported("t.new", id, path));

  it("get the blocks once that all of them ask for", async () => {
    const { written, reasons } = await fix(files, { "a@x": migration("a@x", "one"), "a@y": migration("a@y", "one") });
    expect([written, reasons]).toEqual([{ [OURS]: REMOVED("t.old") + IMPORT("t.new", "one") }, []]);
  });

  it("get a move that one asks for, and never another's import", async () => {
    const move = await fix(files, { "a@x": held(moved("t.old", "t.new", "a@x")) });
    expect(move.written).toEqual({ [OURS]: MOVED("t.old", "t.new") });
    for (const others of [{}, { "a@y": migration("a@y", "two") }]) {
      const { written, reasons } = await fix(files, { "a@x": migration("a@x", "one"), ...others });
      expect([written, reasons[0]]).toEqual([{}, expect.stringContaining("a@y has the same code")]);
    }
  });
});
