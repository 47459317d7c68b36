import fc from "fast-check";
import { expect, test } from "vitest";
import { sha256 } from "../../src/base/digest.ts";
import { collapseSettings } from "../../src/fleet/settings/collapse.ts";
import {
  BENEFIT_OF_DOUBT,
  type Collapse,
  detectCollapse,
  type Evidence,
  type ListedFile,
  takeCensus,
} from "../../src/guard/collapse.ts";

const file = (path: string, content = path): ListedFile => ({ path, hash: sha256(content) });
const times = <T>(amount: number, make: (n: number) => T): T[] => Array.from({ length: amount }, (_, n) => make(n));
/** Stacks whose files are all alike, as Terragrunt units often are. */
const stacks = (amount: number): ListedFile[] => times(amount, (n) => file(`stacks/s${n}/terragrunt.hcl`, "same"));
const docs = (amount: number, directory = "docs"): ListedFile[] =>
  times(amount, (n) => file(`${directory}/${directory}${n}.md`));

function judge(before: ListedFile[], after: ListedFile[], limits: object = {}): Collapse | undefined {
  const paths = before.filter(({ path }) => path.startsWith("stacks/")).map(({ path }) => path.replace(/\/[^/]+$/, ""));
  return detectCollapse(takeCensus(before, paths, collapseSettings.parse(limits)), after);
}

test("catches a revision that keeps two files, and says what it drops", () => {
  expect(judge([...stacks(12), ...docs(30)], [...stacks(1), ...docs(1)])).toMatchObject({
    reason: "drops 40 of 42 files and 11 of 12 stacks (stacks/s1, stacks/s10, stacks/s11 and 8 more)",
    files: { before: 42, after: 2, lost: 40 },
  });
});

test.each<[string, ListedFile[], ListedFile[], boolean]>([
  ["emptying most files", docs(20), docs(20).map(({ path }) => ({ ...file(path, ""), empty: true })), true],
  ["files that were always empty", docs(20), docs(20).map((one) => ({ ...one, empty: true })), false],
  ["one of two stacks", stacks(2), stacks(1), false],
  ["three of ten stacks", stacks(10), stacks(7), false],
  ["four of ten stacks", stacks(10), stacks(6), true],
  [
    "four of ten stacks, among many files that stay or arrive",
    [...stacks(10), ...docs(99)],
    [...stacks(6), ...docs(200)],
    true,
  ],
  ["twenty of 2,000 stacks", stacks(2000), stacks(1980), false],
  ["21 of 2,000 stacks", stacks(2000), stacks(1979), true],
  ["half of the files", docs(40), docs(20), false],
  ["over half of the files", docs(40), docs(19), true],
  ["nine of ten files", docs(10), docs(1), false],
  ["every file, for as many unrelated ones", docs(40), docs(40, "other"), true],
  [
    "all the modules that nothing used",
    [...stacks(9), ...times(8, (n) => file(`modules/m${n}/main.tf`))],
    stacks(9),
    false,
  ],
  ["nothing, from nothing", [], [], false],
])("dropping %s", (_what, before, after, collapse) => {
  expect(judge(before, after) !== undefined).toBe(collapse);
});

test("does not take modules that moved for the stacks that were dropped", () => {
  const modules = (directory: string): ListedFile[] => times(9, (n) => file(`${directory}/m${n}/main.tf`));
  expect(judge([...stacks(6), ...modules("modules")], [...stacks(1), ...modules("lib")])?.stacks.lost).toHaveLength(5);
});

test("goes by the limits in the census", () => {
  expect(judge(stacks(10), stacks(2), { maxStackShare: 0.9 })).toBeUndefined();
  expect(judge(stacks(10), stacks(9), { maxStacks: 0 })).toBeDefined();
});

test("gives one id to revisions that drop the same, and another to one that drops more", () => {
  const { id } = judge(stacks(10), stacks(2)) ?? {};
  expect(judge(stacks(10), [...stacks(2), ...docs(1)])?.id).toBe(id);
  expect(judge(stacks(10), stacks(1))?.id).not.toBe(id);
});

test("keeps the census of a huge tree small, and still sees it swapped", () => {
  const census = takeCensus(docs(20_000), [], collapseSettings.parse({}));
  expect(JSON.stringify(census).length).toBeLessThan(64 * 1024);
  expect(detectCollapse(census, docs(20_000, "other"))?.files.lost).toBe(20_000);
});

test("never counts a move, however much is moved, renamed or edited on the way", () => {
  const fates = fc.array(fc.constantFrom("stay", "move", "move and edit", "rename"), { maxLength: 60, size: "max" });
  const property = fc.property(fates, (list) => {
    const before = list.flatMap((_, n) => [
      file(`stacks/s${n}/main.tf`, `${n}`),
      file(`stacks/s${n}/${n}.yaml`, `${n}y`),
    ]);
    const after = list.flatMap((fate, n) => {
      const directory = {
        stay: `stacks/s${n}`,
        move: `prod/s${n}`,
        "move and edit": `prod/new${n}`,
        rename: `stacks/r${n}`,
      }[fate];
      const [edit, name] = [fate === "move and edit" ? "!" : "", fate === "rename" ? "new-" : ""];
      return [
        file(`${directory}/${name}main.tf`, `${n}${edit}`),
        file(`${directory}/${name}${n}.yaml`, `${n}y${edit}`),
      ];
    });
    expect(judge(before, after, { minFiles: 1, maxFileShare: 0, maxStacks: 0 })).toBeUndefined();
  });
  fc.assert(property, { seed: 8, numRuns: 100 });
});

test("judges by a census that was stored without the sizes of its stacks", () => {
  const before = [...stacks(6), ...times(6, (n) => file(`stacks/s${n}/main.tf`))];
  const paths = times(6, (n) => `stacks/s${n}`);
  const { sizes: _sizes, ...stored } = takeCensus(before, paths, collapseSettings.parse({}));
  const knowing = (stacks: string[]): Evidence => ({
    ...BENEFIT_OF_DOUBT,
    isStillStack: (path) => stacks.includes(path),
  });
  expect(detectCollapse(stored, before, knowing(paths))).toBeUndefined();
  expect(detectCollapse(stored, before.slice(6), knowing([]))?.stacks.lost).toEqual(paths);
});
