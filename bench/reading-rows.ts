import assert from "node:assert/strict";
import { type Bench, holdfast } from "./bench.ts";
import { measure, median } from "./meter.ts";
import { paperFleet } from "./paper-fleet.ts";
import type { Row } from "./report.ts";

type Stacks = { stacks: unknown[] };

/** Reading a large fleet, against the cheapest thing that an engine does with all of its HCL. */
export async function* readingRows(bench: Bench): AsyncGenerator<Row> {
  const stacks = bench.scaled(1500);
  bench.step(`reading ${stacks} stacks`);
  const fleet = paperFleet(bench, "large", stacks);
  const paths = fleet.git("ls-files", "*.tf").split("\n");
  const megabytes = paths.reduce((sum, path) => sum + fleet.read(path).length, 0) / 1e6;
  const against = {
    baseline: "`tofu fmt -check -recursive`",
    baselineCost: await median(bench.repeat, () =>
      measure(["tofu", "fmt", "-check", "-recursive"], { cwd: fleet.dir, env: bench.env }),
    ),
  };

  yield {
    work: `\`list\`, ${stacks} stacks and ${megabytes.toFixed(1)} MB of HCL, no cache`,
    cost: await median(bench.repeat, async () => {
      fleet.write({ ".git/holdfast": null });
      const result = await holdfast<Stacks>(bench, fleet, "list");
      assert.equal(result.json.stacks.length, stacks);
      return result;
    }),
    ...against,
    target: { kind: "faster", times: 4, megabytes: 500 },
  };

  // Each commit is new to Holdfast, so the cache holds its parent but never the answer.
  const path = "stacks/app-0/main.tf";
  yield {
    work: "`affected` for one commit there, cache warm",
    cost: await median(bench.repeat, async () => {
      fleet.commit({ [path]: fleet.read(path).replace('"nginx:1.27', '"nginx:1.27.1') });
      const result = await holdfast<Stacks>(bench, fleet, "affected", "--base", "HEAD~");
      assert.equal(result.json.stacks.length, 1);
      return result;
    }),
    ...against,
    target: { kind: "faster", times: 15 },
  };
}
