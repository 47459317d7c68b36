import { readlinkSync, statSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { unlessBug } from "../../src/base/errors.ts";
import { openRepository } from "../../src/git/repository.ts";
import { findDamage } from "../../src/guard/damage.ts";
import { commandsIn } from "../../src/server/hints.ts";
import { serve } from "../server/served.ts";
import { createRepository, eventually, type Files, type TestRepository } from "../support/index.ts";
import { collapse, fleetFiles, NAMES, stackFile } from "./fleet.ts";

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

const dropping = (names: string[]): Files =>
  Object.fromEntries(names.flatMap((name) => [`stacks/${name}`, `docs/${name}.md`].map((path) => [path, null])));

/** A fleet that has collapsed once and been repaired, and whose stacks have all been edited since. */
function repairedFleet(): { repo: TestRepository; good: string } {
  const repo = createRepository({ ...fleetFiles(), "stale.txt": "" });
  repo.commit({ ...dropping(NAMES.slice(1)), "stale.txt": null });
  repo.git("revert", "--no-edit", "HEAD");
  repo.commit({ "stale.txt": null });
  const edits = NAMES.map((name) => [`stacks/${name}/main.tf`, stackFile(`${name}_newer`)]);
  return { repo, good: repo.commit(Object.fromEntries(edits)) };
}

test("with no ledger, undoes a collapse of two commits and not an older one that was repaired", async () => {
  const { repo, good } = repairedFleet();
  repo.commit(dropping(["b", "c"]));
  const bad = repo.commit(dropping(["d", "e"]));
  expect((await repo.holdfast(["restore", "--json"])).json).toMatchObject({ good, bad, files: 8 });
  expect(changesSince(repo, good)).toEqual([""]);
});

test("asks before it undoes deletions that lie apart, and --good then brings each file back as it last was", async () => {
  const { repo, good } = repairedFleet();
  repo.commit(dropping(["b", "c"]));
  const edits = { "stacks/d/main.tf": "# moved to more.tf\n", "stacks/d/more.tf": stackFile("d") };
  repo.commit(edits);
  repo.commit(dropping(["d", "e"]));
  const refused = await repo.holdfast(["restore"]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining(`holdfast restore --good ${good}`)]);
  expect((await repo.holdfast(["restore", "--good", good])).code).toBe(0);
  expect(changesSince(repo, good)).toEqual(["M\tstacks/d/main.tf", "A\tstacks/d/more.tf"]);
  expect((await repo.holdfast(["restore", "--good", good])).stderr).toContain("nothing to restore");
});

test("over random histories, goes back past no repair, whatever revision a ledger has kept", async () => {
  const step = fc.oneof(fc.constant("repair"), fc.constant("edit"), fc.subarray(NAMES, { minLength: 1, maxLength: 4 }));
  const history = fc.array(step, { minLength: 3, maxLength: 7 });
  let found = 0;
  const property = fc.asyncProperty(history, fc.boolean(), async (steps, hasOldLedger) => {
    const repo = createRepository(fleetFiles());
    const first = repo.git("rev-parse", "HEAD");
    let [present, repaired] = [NAMES, first];
    for (const [index, one] of [["a", "b", "c", "d"], "repair", ...steps].entries()) {
      const isRepair = one === "repair" && present.length <= 3;
      if (one === "repair") present = NAMES;
      else if (Array.isArray(one)) present = present.filter((name) => !one.includes(name));
      const files = NAMES.map((name) => [
        `stacks/${name}/main.tf`,
        present.includes(name) ? stackFile(`${name}${index}`) : null,
      ]);
      const commit = repo.commit(Object.fromEntries(files));
      if (isRepair) repaired = commit;
    }
    const opened = await openRepository(repo.dir, process.env);
    const damage = await findDamage(opened, hasOldLedger ? first : undefined).catch(unlessBug);
    if (!damage) return;
    found++;
    expect(repo.git("merge-base", repaired, damage.good)).toBe(repaired);
  });
  await fc.assert(property, { seed: 19, numRuns: 20 });
  expect(found).toBeGreaterThan(3);
});

test("a daemon whose --path has lost its settings names the command that restores them in any clone", async () => {
  const files = { ...fleetFiles("", "infra/"), "infra/holdfast.yaml": 'stacks: [{ match: "**", apply: manual }]' };
  const origin = createRepository(files);
  const good = origin.git("rev-parse", "HEAD");
  const daemon = await serve(origin.dir, { args: ["--path", "infra"] });
  await daemon.reaches("stacks/a", "manual");
  origin.commit({ "infra/holdfast.yaml": null, "infra/docs": null, "infra/stacks": null, "infra/new.txt": "" });
  const hint = await eventually(async () => (await daemon.get("/api/fleet")).daemon.problems[0]?.hint ?? false);
  await daemon.process.kill();
  const clone = origin.clone("--depth=1");
  expect((await clone.holdfast(commandsIn([hint]).join().split(" ").slice(1))).code).toBe(0);
  expect(changesSince(clone, good)).toEqual(["A\tinfra/new.txt"]);
});

test("restores a fleet that is a small part of its repository, from the top of that", async () => {
  const others = Array.from({ length: 40 }, (_, at) => [`app/${at}.txt`, String(at)]);
  const repo = createRepository({ ...Object.fromEntries(others), ...fleetFiles("", "infra/") });
  const good = repo.git("rev-parse", "HEAD");
  repo.commit({ infra: null });
  expect((await repo.holdfast(["restore", "--good", good])).code).toBe(0);
  expect(changesSince(repo, good)).toEqual([""]);
});
