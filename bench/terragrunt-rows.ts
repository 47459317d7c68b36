import assert from "node:assert/strict";
import { type Bench, holdfast, sync } from "./bench.ts";
import { changeFirstStack, clusterFleet } from "./cluster-fleet.ts";
import { type Cost, measure, median } from "./meter.ts";
import type { Row } from "./report.ts";

const APPLY_ALL = "`terragrunt run --all apply`";

/** Two equal Terragrunt fleets go through the same life, one under Holdfast and one under `terragrunt run --all`. */
export async function* terragruntRows(bench: Bench): AsyncGenerator<Row> {
  const stacks = bench.scaled(100);
  const ours = clusterFleet(bench, { name: "units", kind: "terragrunt", stacks });
  const theirs = clusterFleet(bench, { name: "units-baseline", kind: "terragrunt", stacks });
  // Parallel `init`s race for Terragrunt's own provider cache. Without it they link to the lab's mirror, which costs no more.
  const env = { ...bench.env, TG_TF_PATH: "tofu", TG_NON_INTERACTIVE: "true", TG_NO_AUTO_PROVIDER_CACHE_DIR: "true" };
  const runAll = (command: string): Promise<Cost> => {
    bench.step(`terragrunt run --all ${command}`);
    return measure(["terragrunt", "run", "--all", `--parallelism=${bench.parallelism}`, command], {
      cwd: theirs.dir,
      env,
    });
  };

  bench.step(`first sync of ${stacks} units`);
  const first = await sync(bench, ours, stacks);
  yield {
    work: `First \`sync\`, ${stacks} Terragrunt units`,
    cost: first,
    baseline: APPLY_ALL,
    baselineCost: await runAll("apply"),
    target: { kind: "at-most", times: 1.3 },
  };

  yield {
    work: `\`sync\`, ${stacks} stacks, nothing changed`,
    cost: await median(bench.repeat, () => sync(bench, ours, 0)),
    baseline: APPLY_ALL,
    baselineCost: await runAll("apply"),
    target: { kind: "faster", times: 100 },
  };

  const work = `\`sync\`, 1 of ${stacks} changed`;
  const cost = await median(bench.repeat, () => {
    changeFirstStack(ours);
    return sync(bench, ours, 1);
  });
  changeFirstStack(theirs);
  yield { work, cost, baseline: APPLY_ALL, baselineCost: await runAll("apply"), target: { kind: "faster", times: 25 } };

  bench.step("a first drift, not measured, which records the witnesses");
  await holdfast(bench, ours, "drift");
  yield {
    work: `\`drift\`, ${stacks} quiet stacks`,
    cost: await median(bench.repeat, async () => {
      const result = await holdfast<{ stacks: { planned: boolean }[] }>(bench, ours, "drift");
      assert.equal(result.json.stacks.filter(({ planned }) => !planned).length, stacks);
      return result;
    }),
    baseline: "`terragrunt run --all plan`",
    baselineCost: await runAll("plan"),
    target: { kind: "faster", times: 75 },
  };
}
