import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { succeed } from "../lab/program.ts";
import { type Repository, repositoryAt } from "../lab/repository.ts";
import { type Bench, holdfast } from "./bench.ts";
import { measure, median } from "./meter.ts";
import { paperFleet } from "./paper-fleet.ts";
import type { Row } from "./report.ts";

type Stacks = { stacks: { path: string; directory: string }[] };

/** Exit code 3 says that some files are not formatted, as in most real fleets. All have been read by then. */
const FORMAT_CHECK = ["sh", "-c", "tofu fmt -check -recursive || [ $? = 3 ]"];

/** Reading a large fleet, against the cheapest thing that an engine does with all of its HCL. */
export async function* readingRows(bench: Bench): AsyncGenerator<Row> {
  bench.step(`reading ${bench.fleet ?? `${bench.scaled(1500)} stacks`}`);
  const fleet = bench.fleet ? await cloneOf(bench, bench.fleet) : paperFleet(bench, "large", bench.scaled(1500));
  const paths = fleet.git("ls-files", "-z", "*.tf").split("\0").filter(Boolean);
  const megabytes = paths.reduce((sum, path) => sum + statSync(fleet.path(path)).size, 0) / 1e6;
  const against = {
    baseline: "`tofu fmt -check -recursive`",
    baselineCost: await median(bench.repeat, () => measure(FORMAT_CHECK, { cwd: fleet.dir, env: bench.env })),
  };

  const { stacks } = (await holdfast<Stacks>(bench, fleet, "list")).json;
  if (!bench.fleet) assert.equal(stacks.length, bench.scaled(1500));
  yield {
    work: `\`list\`, ${stacks.length} stacks and ${megabytes.toFixed(1)} MB of HCL in ${paths.length} files, no cache`,
    cost: await median(bench.repeat, async () => {
      fleet.write({ ".git/holdfast": null });
      const result = await holdfast<Stacks>(bench, fleet, "list");
      assert.deepEqual(result.json.stacks, stacks);
      return result;
    }),
    ...against,
    target: { kind: "faster", times: 4, megabytes: 500 },
  };

  // Each commit is new to Holdfast, so the cache never holds the answer.
  const [edited] = stacks;
  assert.ok(edited, "the fleet has no stacks");
  let edits = 0;
  yield {
    work: "`affected` for one commit there, cache warm",
    cost: await median(bench.repeat, async () => {
      fleet.commit({ [`${edited.directory}/benchmark.tf`]: `locals {\n  edit = ${++edits}\n}\n` });
      const result = await holdfast<Stacks>(bench, fleet, "affected", "--base", "HEAD~");
      assert.ok(result.json.stacks.some(({ path }) => path === edited.path));
      if (!bench.fleet) assert.equal(result.json.stacks.length, 1);
      return result;
    }),
    ...against,
    target: { kind: "faster", times: 15 },
  };
}

/** The rows make commits and delete the cache, so they leave the checkout itself alone. */
async function cloneOf({ directory, env }: Bench, checkout: string): Promise<Repository> {
  const clone = join(directory, "given");
  await succeed("git", ["clone", "--quiet", "--", checkout, clone], { env });
  return repositoryAt(clone, env);
}
