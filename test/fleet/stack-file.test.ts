import { readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { dropMovedSources, sourceMoved } from "../../src/fleet/terragrunt/stacks/remote.ts";
import { stackOf } from "../run/in-memory.ts";
import {
  createRepository,
  engineEnv,
  type Files,
  succeed,
  type TestRepository,
  temporaryDirectory,
  writeFiles,
} from "../support/index.ts";
import { fingerprints, fleetAt, fleetOf, inputsOf, moves, pathsOf, stackIn } from "./fixture.ts";

const block = (type: string, name: string, source: string, values: string, more = ""): string =>
  `${type} "${name}" {\n  source = "${source}"\n  path = "${name}"\n  values = ${values}\n  ${more}\n}\n`;
const APP = block("unit", "app", "../catalog/unit", '{ name = local.name, sizes = [1, 2], tags = { team = "a" } }');
const AUTOINCLUDE = `autoinclude {
  dependency "beside" {
    config_path = unit.beside.path
  }
  inputs = { size = 1, url = "\${local.name}.\${dependency.beside.outputs.host}", at = get_terragrunt_dir() }
}`;
const LIVE = [
  'locals {\n  name = "app"\n}\n',
  APP,
  block("unit", "beside", "../catalog/unit", '{ name = "beside" }', "no_dot_terragrunt_stack = true"),
  block("stack", "nested", "../catalog/stack", '{ name = "inner" }'),
].join("");
const FILES: Files = {
  "catalog/unit/terragrunt.hcl": "inputs = { name = values.name }\n",
  "catalog/unit/main.tf": 'variable "name" {}\n',
  "catalog/stack/terragrunt.stack.hcl": block(
    "unit",
    "db",
    "${get_repo_root()}/catalog/unit",
    "{ name = values.name }",
  ),
  "live/terragrunt.stack.hcl": LIVE,
};

async function generate(repo: TestRepository): Promise<void> {
  rmSync(repo.path("live/.terragrunt-stack"), { recursive: true, force: true });
  await succeed("terragrunt", ["stack", "generate", "--experiment", "stack-dependencies"], {
    cwd: repo.path("live"),
    env: engineEnv(),
  });
}

test("takes the committed copies of a terragrunt.stack.hcl under the same ids, and says when they are out of date", async () => {
  const repo = createRepository(FILES);
  const warnings = async (): Promise<string[] | undefined> => (await fleetAt(repo.dir)).warnings;
  const uncommitted = await fleetAt(repo.dir);
  expect(uncommitted.warnings).toEqual([]);

  await generate(repo);
  expect(fingerprints(await fleetAt(repo.dir))).toEqual(fingerprints(uncommitted));

  repo.commit({ ".gitignore": ".terragrunt-stack-manifest\n" });
  const [app, db, beside] = [
    "live/.terragrunt-stack/app",
    "live/.terragrunt-stack/nested/.terragrunt-stack/db",
    "live/beside",
  ];
  const committed = await fleetAt(repo.dir, "HEAD");
  expect([pathsOf(committed), committed.warnings]).toEqual([[app, db, beside], []]);
  expect(pathsOf(uncommitted)).toEqual(pathsOf(committed));
  expect(committed.stacks.map(({ generation }) => generation)).toEqual([undefined, undefined, undefined]);

  const edits: [Files, string][] = [
    [{ "live/terragrunt.stack.hcl": LIVE.replace('name = "app"', 'name = "new"') }, app],
    [{ "live/terragrunt.stack.hcl": LIVE.replace("[1, 2]", "[1]") }, app],
    [{ "live/terragrunt.stack.hcl": LIVE.replace(APP, "") }, app],
    [
      { "live/terragrunt.stack.hcl": LIVE + block("unit", "more", "example.com/unit", "{}") },
      "live/.terragrunt-stack/more",
    ],
    [{ "catalog/unit/main.tf": 'variable "name" {\n  default = "x"\n}\n' }, `${db}, ${app}, ${beside}`],
  ];
  for (const [edit, stale] of edits) {
    repo.write({ ...FILES, ...edit });
    expect(await warnings()).toEqual([expect.stringContaining(`since these were generated: ${stale}. `)]);
  }
  await generate(repo);
  expect(await warnings()).toEqual([]);
});

test("does not take the committed copy of an included block for a leftover", () => {
  const unit = (directory: string): Files => ({ [`${directory}/terragrunt.hcl`]: "", [`${directory}/main.tf`]: "" });
  const { warnings } = fleetOf({
    ...unit("catalog/unit"),
    ...unit("live/.terragrunt-stack/app"),
    "live/units.hcl": APP,
    "live/terragrunt.stack.hcl": 'include "units" {\n  path = "units.hcl"\n}\n',
  });
  expect(warnings).toEqual([]);
});

test("says once that a committed copy has stayed as it was under a new ref", async () => {
  const live = (ref: string): Files => ({
    "live/terragrunt.stack.hcl": block("unit", "app", `git::https://git.example/c.git//app?ref=${ref}`, "{}"),
  });
  const repo = createRepository({
    ...live("v1.0.0"),
    "holdfast.yaml": 'stacks: [{ match: "live/.terragrunt-stack/app", apply: manual }]',
    "live/.terragrunt-stack/app/terragrunt.hcl": "",
    "live/.terragrunt-stack/app/main.tf": "",
  });
  const warns = async (...args: string[]): Promise<boolean> =>
    (await repo.holdfast(args)).stderr.includes("and the same files: live/.terragrunt-stack/app. ");
  expect(await warns("sync")).toBe(false);
  repo.commit(live("v1.1.0"));
  expect([await warns("affected", "--base", "HEAD^"), await warns("sync"), await warns("sync")]).toEqual([
    true,
    true,
    false,
  ]);
  repo.commit({ ...live("v1.2.0"), "live/.terragrunt-stack/app/main.tf": "# new" });
  expect(await warns("sync")).toBe(false);
});

test("says when a committed copy lacks an edit of its autoinclude block", async () => {
  const live = (more: string): Files => ({
    "live/terragrunt.stack.hcl": LIVE + block("unit", "more", "../catalog/unit", '{ name = "more" }', more),
  });
  const repo = createRepository({ ...FILES, ...live(AUTOINCLUDE) });
  await generate(repo);
  repo.commit();
  expect((await fleetAt(repo.dir)).warnings).toEqual([]);
  for (const edited of ["", AUTOINCLUDE.replace("size = 1", "size = 2"), AUTOINCLUDE.replace(".host", ".name")]) {
    repo.write(live(edited));
    expect((await fleetAt(repo.dir)).warnings).toEqual([expect.stringContaining(": live/.terragrunt-stack/more. ")]);
  }
});

test("drops the kept files of a source that a Job has found to have moved, and no others", async () => {
  const home = temporaryDirectory();
  writeFiles(home, { "sources/a/terragrunt.hcl": "", "sources/b/terragrunt.hcl": "" });
  const copies = ["a", "b"].map((key) => ({ directory: `live/${key}`, block: `unit.${key}`, key, remote: { key } }));
  const stack = { ...stackOf("live/a"), generation: [{ stackFile: "live/terragrunt.stack.hcl", places: [], copies }] };
  await dropMovedSources(`${home}/cache`, stack, [sourceMoved("live/a")]);
  expect(readdirSync(`${home}/sources`)).toEqual(["b"]);
});

test("merges a terragrunt.autoinclude.hcl over its unit", () => {
  const added = (file: string): string =>
    `dependency "db" {\n  config_path = "../db"\n}\ninputs = { file = "${file}", url = dependency.db.outputs.url }\n`;
  const files = {
    "db/terragrunt.hcl": "",
    "db/main.tf": "locals {}",
    "app/terragrunt.hcl": 'inputs = { file = "own.txt" }\n',
    "app/terragrunt.autoinclude.hcl": added("added.txt"),
    "app/main.tf": 'variable "file" {}\nlocals {\n  text = file(var.file)\n}\n',
    "app/own.txt": "",
    "app/added.txt": "",
  };
  const app = stackIn(fleetOf(files));
  expect(app.dependencies).toEqual([{ path: "db", consumes: ["url"], mocks: "never" }]);
  expect(inputsOf(app)).toEqual([
    "app/added.txt",
    "app/main.tf",
    "app/terragrunt.autoinclude.hcl",
    "app/terragrunt.hcl",
  ]);
  expect(moves(files, { "app/terragrunt.autoinclude.hcl": added("own.txt") })).toBe(true);
});
