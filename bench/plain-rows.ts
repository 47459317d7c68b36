import { type Bench, sync } from "./bench.ts";
import { clusterFleet } from "./cluster-fleet.ts";
import { measure } from "./meter.ts";
import type { Row } from "./report.ts";

const INIT_AND_APPLY = `printf '%s\\n' stacks/* | xargs -P "$0" -I STACK sh -ec 'cd STACK; tofu init; tofu apply -auto-approve'`;

/** The first sync of plain root modules, against the script that a pipeline would run. */
export async function* plainRows(bench: Bench): AsyncGenerator<Row> {
  const stacks = bench.scaled(100);
  bench.step(`init and apply in ${stacks} plain stacks`);
  const theirs = clusterFleet(bench, { name: "plain-baseline", kind: "plain", stacks });
  const baselineCost = await measure(["sh", "-c", INIT_AND_APPLY, String(bench.parallelism)], {
    cwd: theirs.dir,
    env: bench.env,
  });

  bench.step(`first sync of ${stacks} plain stacks`);
  yield {
    work: `First \`sync\`, ${stacks} plain stacks`,
    cost: await sync(bench, clusterFleet(bench, { name: "plain", kind: "plain", stacks }), stacks),
    baseline: "parallel `init` and `apply`",
    baselineCost,
    target: { kind: "at-most", times: 1 },
  };
}
