import { readlinkSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { createRepository, type TestRepository } from "../support/index.ts";
import { collapse, fleetFiles, NAMES } from "./fleet.ts";

const changesSince = (repo: TestRepository, revision: string): string[] =>
  repo.git("diff", "--name-status", "--no-renames", revision, "HEAD").split("\n");

test("commits the last good tree plus what was added or changed since, on top, and pushes nothing", async () => {
  const odd = { 'docs/é "x"\t.md': "odd", "docs/run.sh": "#!/bin/sh\n", "docs/link": { symlink: "a.md" } };
  const origin = createRepository({ ...fleetFiles(), ...odd, "old.txt": "" });
  const good = origin.commit({ "old.txt": null });
  const bad = collapse(origin);
  const later = origin.commit({ "docs/b.md": "Rewritten\n" });
  const repo = origin.clone();
  const { code, json } = await repo.holdfast(["restore", "--json"]);
  expect([code, json]).toEqual([0, { good, bad, commit: repo.git("rev-parse", "HEAD"), files: 14, differing: [] }]);
  expect(changesSince(repo, good)).toEqual(["M\tdocs/b.md", "A\tnew.txt", "M\tstacks/a/main.tf"]);
  expect([repo.git("rev-parse", "HEAD^"), origin.git("rev-parse", "HEAD")]).toEqual([later, later]);
  expect(repo.git("status", "--porcelain")).toBe("");
  expect([readlinkSync(repo.path("docs/link")), statSync(repo.path("docs/run.sh")).mode & 0o100]).toEqual([
    "a.md",
    0o100,
  ]);

  const again = await repo.holdfast(["restore"]);
  expect([again.code, again.stderr]).toEqual([1, expect.stringContaining("nothing to restore")]);
});

test("gives a push command that works from a detached HEAD", async () => {
  const repo = createRepository(fleetFiles());
  const bad = collapse(repo);
  expect((await repo.holdfast(["restore", bad])).stdout).toMatch(/publish: git push\n/);
  repo.git("checkout", "--quiet", "--detach", bad);
  expect((await repo.holdfast(["restore", bad])).stdout).toContain("publish: git push origin HEAD:BRANCH");
});

test("leaves uncommitted work as it is, and out of the commit", async () => {
  const repo = createRepository(fleetFiles());
  const good = repo.git("rev-parse", "HEAD");
  // As when a commit is made from an empty index: the files are still on disk.
  repo.git("rm", "-r", "--quiet", "--cached", ".");
  repo.git("commit", "--quiet", "--message", "Oops");
  repo.write({ "docs/a.md": "Edited\n", "staged.txt": "staged\n" });
  repo.git("add", "staged.txt");
  const { json } = await repo.holdfast(["restore", "HEAD", "--json"]);
  expect(json).toMatchObject({ files: 13, differing: ["docs/a.md"] });
  expect(repo.git("rev-parse", "HEAD^{tree}")).toBe(repo.git("rev-parse", `${good}^{tree}`));
  expect([repo.git("status", "--porcelain"), repo.read("docs/a.md")]).toEqual([
    "M docs/a.md\nA  staged.txt",
    "Edited\n",
  ]);
});

test("keeps a file that has taken the place of a lost directory", async () => {
  const repo = createRepository(fleetFiles());
  const bad = collapse(repo);
  repo.commit({ docs: "See the wiki\n" });
  expect((await repo.holdfast(["restore", bad, "--json"])).json).toMatchObject({ files: 6 });
  expect(repo.git("show", "HEAD:docs")).toBe("See the wiki");
});

test("goes back to the accepted revision where no single commit is to blame", async () => {
  const repo = createRepository({ ...fleetFiles(), "holdfast.yaml": 'stacks: [{ match: "**", apply: manual }]' });
  const accepted = repo.git("rev-parse", "HEAD^{tree}");
  await repo.holdfast(["sync"]);
  for (const name of NAMES.slice(1)) repo.commit({ [`stacks/${name}`]: null });
  expect((await repo.holdfast(["restore"])).code).toBe(0);
  expect(repo.git("rev-parse", "HEAD^{tree}")).toBe(accepted);
});

test("says what is wrong with a revision that it cannot restore from, and commits nothing", async () => {
  const repo = createRepository(fleetFiles());
  const good = repo.commit({ "more.txt": "" });
  const bad = collapse(repo);
  const refusal = async (where: TestRepository, ...args: string[]): Promise<string> =>
    (await where.holdfast<{ error: string }>(["restore", ...args, "--json"])).json.error;
  expect(await refusal(repo, good)).toContain("deleted nothing that is still missing");
  expect(await refusal(repo, "nowhere")).toBe("unknown revision nowhere");
  expect(await refusal(repo.clone("--depth=1"))).toContain("is not in this shallow clone");
  repo.git("checkout", "--quiet", "-b", "other", good);
  expect(await refusal(repo, "main")).toBe("main is not part of this branch");
  expect(repo.git("rev-parse", "main", "other")).toBe(`${bad}\n${good}`);
});
