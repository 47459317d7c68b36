/**
 * Where a run's processor time goes: `node lab/run.mjs bench/steps.ts [STACKS]`. It calls a run's commands by hand,
 * with no Holdfast and no reuse of providers, and then measures the baseline and a first sync of the same fleet.
 */

import { succeed } from "../lab/program.ts";
import { script } from "../lab/script.ts";
import { labWithCli } from "../lab/with-cli.ts";
import { ENGINE_TUNING } from "../src/engine/environment.ts";
import { workingDirectoryOf } from "../src/engine/terragrunt/working-copy.ts";
import { clusterFleet } from "./cluster-fleet.ts";
import { childrenSeconds } from "./meter.ts";
import { startServices } from "./services.ts";

const STACKS = Number(process.argv[2] ?? 12);

await script(async ({ signal, defer }) => {
  const { lab, cli } = await labWithCli(defer);
  const services = await startServices(lab, defer);
  const table: Record<string, Record<string, number>> = {};

  /** Adds a command's processor time, as a share for each stack, to one cell of the table. */
  async function charge(row: string, column: string, argv: string[], cwd: string, more = {}): Promise<void> {
    signal.throwIfAborted();
    const [program = "", ...args] = argv;
    const env = { ...services.env, TG_TF_PATH: "tofu", TG_NON_INTERACTIVE: "true", ...more };
    const before = childrenSeconds();
    await succeed(program, args, { cwd, env });
    table[row] = { ...table[row], [column]: (table[row]?.[column] ?? 0) + (childrenSeconds() - before) / STACKS };
  }

  for (const [column, kind, more] of [
    ["plain", "plain", {}],
    ["plain, no TLS to providers", "plain", { TF_DISABLE_PLUGIN_TLS: "1" }],
    ["Terragrunt", "terragrunt", {}],
  ] as const) {
    const fleetFor = (use: string): ReturnType<typeof clusterFleet> =>
      clusterFleet(
        { ...lab, ...services, parallelism: 1 },
        { name: `${column.replace(/\W+/g, "-").toLowerCase()}-${use}`, kind, stacks: STACKS },
      );
    const [byHand, stepwise, synced] = [fleetFor("hand"), fleetFor("steps"), fleetFor("sync")];
    const engine = kind === "plain" ? ["tofu"] : ["terragrunt", "run", "--"];
    const tuned = { ...ENGINE_TUNING, ...more };

    for (let index = 0; index < STACKS; index++) {
      const stack = stepwise.path(`stacks/app-${index}`);
      const plan = stepwise.path(".git/saved.tfplan");
      await charge("init", column, [...engine, "init"], stack, tuned);
      await charge("plan", column, [...engine, "plan", "-json", `-out=${plan}`], stack, tuned);
      await charge("show", column, ["tofu", "show", "-json", plan], workingDirectoryOf(stack), tuned);
      await charge("apply", column, [...engine, "apply", "-json", plan], stack, tuned);
      await charge("state pull", column, [...engine, "state", "pull"], stack, { ...tuned, TG_NO_AUTO_INIT: "true" });
      if (kind === "plain") {
        const argv = ["sh", "-ec", "tofu init; tofu apply -auto-approve"];
        await charge("baseline", column, argv, byHand.path(`stacks/app-${index}`), more);
      }
    }
    if (kind === "terragrunt")
      await charge("baseline", column, ["terragrunt", "run", "--all", "--parallelism=1", "apply"], byHand.dir);
    await charge("holdfast sync", column, [process.execPath, cli, "sync"], synced.dir, more);
  }
  const rounded = (cells: Record<string, number>): object =>
    Object.fromEntries(Object.entries(cells).map(([column, seconds]) => [column, Number(seconds.toFixed(2))]));
  console.table(Object.fromEntries(Object.entries(table).map(([row, cells]) => [row, rounded(cells)])));
});
