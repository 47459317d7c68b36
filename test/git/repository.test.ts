import { describe, expect, it } from "vitest";
import { directoryTree } from "../../src/git/directory-tree.ts";
import { findCommit, isAncestor, openRepository, resolveCommit } from "../../src/git/repository.ts";
import { revisionTree } from "../../src/git/revision-tree.ts";
import { git } from "../../src/git/run.ts";
import { follow, readText, type Tree } from "../../src/git/tree.ts";
import { workTree } from "../../src/git/work-tree.ts";
import { createRepository } from "../support/index.ts";

const ODD = 'odd/"a"\\ b\n日本.txt';
const MANY = Array.from({ length: 40 }, (_, index) => `many/${index}.txt`);
const files = {
  ...Object.fromEntries(MANY.map((path) => [path, path])),
  [ODD]: "\uFEFFodd",
  "many/large.txt": "x".repeat(2 ** 19),
  empty: "",
  "a/b/link": { symlink: "../../many" },
  loop: { symlink: "loop" },
};
const committed = createRepository(files);
const untracked = createRepository();
untracked.write(files);

describe.each<[string, () => Promise<Tree>]>([
  [
    "a revision",
    async () => revisionTree(await openRepository(committed.dir, process.env), committed.git("rev-parse", "HEAD")),
  ],
  ["a clean work tree", async () => workTree(await openRepository(committed.dir, process.env))],
  ["a work tree with no commit", async () => workTree(await openRepository(untracked.dir, process.env))],
  ["a plain directory", async () => directoryTree(committed.dir)],
])("the tree of %s", (_name, open) => {
  it("lists, reads and identifies files as git does", async () => {
    const tree = await open();
    expect(tree.files()).toEqual(Object.keys(files).sort());
    expect(tree.children(".")).toEqual(["a", "empty", "loop", "many", "odd"]);
    for (const path of MANY.toReversed()) expect(tree.read(path).toString()).toBe(path);
    expect([readText(tree, ODD), readText(tree, "empty"), readText(tree, "many")]).toEqual(["odd", "", undefined]);
    expect(tree.read("many/large.txt")).toHaveLength(2 ** 19);
    for (const path of [ODD, "loop", "many/large.txt"])
      expect(tree.id(path)).toBe(committed.git("rev-parse", `HEAD:${path}`));
  });

  it("follows symlinks, and names a loop", async () => {
    const tree = await open();
    expect(follow(tree, "a/b/link/1.txt")).toMatchObject({
      path: `${tree.root}/many/1.txt`,
      entry: { type: "file" },
      links: [`${tree.root}/a/b/link`],
    });
    expect(follow(tree, "empty/below").entry).toBeUndefined();
    expect(() => follow(tree, "loop/x")).toThrow("loop is a symlink loop");
  });
});

describe("a repository", () => {
  const origin = createRepository({ a: "1" });
  const first = origin.git("rev-parse", "HEAD");
  const second = origin.commit({ a: "2" }, "Second\n\nA body.");

  it("describes a commit, with the parents that a shallow clone lacks", async () => {
    const shallow = await openRepository(origin.clone("--depth=1").dir, process.env);
    expect(await findCommit(shallow, "HEAD")).toMatchObject({ id: second, subject: "Second", parents: [first] });
    expect(await isAncestor(shallow, first, second)).toBeUndefined();
  });

  it("tells ancestry, and takes no revision for an option", async () => {
    const repo = await openRepository(origin.dir, process.env);
    expect([await isAncestor(repo, first, second), await isAncestor(repo, second, first)]).toEqual([true, false]);
    await expect(resolveCommit(repo, "--all")).rejects.toThrow("unknown revision --all");
  });

  it("says what to do without git", async () => {
    await expect(git({ top: origin.dir, env: { PATH: origin.dir } }, ["status"])).rejects.toThrow("cannot run git");
  });
});
