import { expect, it } from "vitest";
import { createRepository, type Files, type TestRepository } from "../support/index.ts";
import { BACKEND, calling, fleetAt, using } from "./fixture.ts";

/** A fleet with the submodule `lib` checked out. */
function withLibrary(files: Files): TestRepository {
  const library = createRepository({ "main.tf": 'resource "terraform_data" "kept" {}\n', "a.yaml": "a: 1\n" });
  const repo = createRepository(files);
  repo.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.dir, "lib");
  repo.commit();
  return repo;
}

it("fails a stack whose module's submodule is not checked out, and destroys nothing", async () => {
  const repo = withLibrary({ "app/main.tf": using('"own"', calling("../lib")), "other/main.tf": BACKEND });
  expect((await repo.holdfast(["sync", "app"])).code).toBe(0);
  repo.git("submodule", "deinit", "--quiet", "--force", "lib");

  const { code, json } = await repo.holdfast(["sync", "--json"]);
  expect(code).toBe(1);
  expect(json).toMatchObject({
    stacks: [
      { path: "app", state: "failed", ran: false, reasons: [expect.stringMatching(/lib\. Run `git submodule update/)] },
      { path: "other", state: "converged" },
    ],
  });
  expect((await repo.holdfast(["list"])).code).toBe(0);

  repo.git("-c", "protocol.file.allow=always", "submodule", "update", "--quiet", "--init");
  expect((await repo.holdfast(["status"])).code).toBe(0);
});

it("needs a submodule wherever the engine would read from it, and nowhere else", async () => {
  const needing = {
    "exists/main.tf": using('fileexists("../lib/a.yaml")'),
    "file/main.tf": using('try(file("../lib/a.yaml"), "")'),
    "set-above/main.tf": using('fileset("..", "*/a.yaml")'),
    "set-deep/main.tf": using('fileset("..", "**/*.yaml")'),
    "set-inside/main.tf": using('fileset("../lib", "*.yaml")'),
    "unit/terragrunt.hcl": 'terraform {\n  source = "../lib"\n}\n',
  };
  const repo = withLibrary({
    ...needing,
    "set-beside/main.tf": using('fileset("..", "*.yaml")'),
    "set-elsewhere/main.tf": using('fileset("..", "set-*/*.yaml")'),
    "widened/main.tf": using("file(timestamp())"),
  });
  const lacking = async (directory: string): Promise<string[]> =>
    (await fleetAt(directory)).stacks.flatMap(({ path, absentSubmodules }) => (absentSubmodules ? [path] : []));
  expect(await lacking(repo.dir)).toEqual([]);
  expect(await lacking(repo.clone().dir)).toEqual(Object.keys(needing).map((file) => file.split("/")[0]));
});

it("sees the whole fleet in a sparse checkout, and runs only the stacks that have all their files", async () => {
  const repo = createRepository({
    "here/main.tf": BACKEND,
    "needy/main.tf": using('file("../data/a.txt")'),
    "data/a.txt": "a",
    "away/main.tf": BACKEND + calling("../lib"),
    "lib/main.tf": using('"lib"'),
  });
  const whole = (await repo.holdfast(["list", "--json"])).json;
  repo.git("sparse-checkout", "set", "here", "needy", "lib");
  expect((await repo.holdfast(["list", "--json"])).json).toEqual(whole);
  expect((await repo.holdfast(["sync", "--json"])).json).toMatchObject({
    stacks: [
      { path: "away", state: "failed", ran: false, reasons: [expect.stringContaining("leaves out away/main.tf")] },
      { path: "here", state: "converged" },
      { path: "needy", state: "failed", ran: false, reasons: [expect.stringContaining("leaves out data/a.txt")] },
    ],
  });
});
