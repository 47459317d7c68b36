import { availableParallelism, cpus, totalmem } from "node:os";
import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { script } from "../lab/script.ts";
import { labWithCli } from "../lab/with-cli.ts";
import { UserError } from "../src/base/errors.ts";
import type { Bench, Group } from "./bench.ts";
import { growthRows } from "./growth-rows.ts";
import { inventoryRows } from "./inventory-rows.ts";
import { plainRows } from "./plain-rows.ts";
import { readingRows } from "./reading-rows.ts";
import { formatRow, HEADER } from "./report.ts";
import { startServices } from "./services.ts";
import { terragruntRows } from "./terragrunt-rows.ts";

// Those that need no cluster come first, while it is still empty and quiet.
const GROUPS = {
  reading: readingRows,
  growth: growthRows,
  terragrunt: terragruntRows,
  plain: plainRows,
  inventory: inventoryRows,
} satisfies Record<string, Group>;

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a positive number.");
  return Number(text);
}

const options = new Command("npm run bench --")
  .description("Measures Holdfast beside its baselines on a lab of its own, and prints a Markdown table.")
  .addOption(
    new Option("--rows <group...>", "which rows to measure").choices(Object.keys(GROUPS)).default(Object.keys(GROUPS)),
  )
  .option("--fleet <dir>", "a git checkout for the reading rows, in place of the generated fleet; it is only read")
  .option("--scale <factor>", "multiplies the size of every fleet; the targets are for 1", positive, 1)
  .option("--parallelism <n>", "stacks at once, for both sides", positive, availableParallelism())
  .option("--repeat <n>", "runs of each short command, of which the median counts", positive, 3)
  .parse()
  .opts<{ rows: (keyof typeof GROUPS)[]; fleet?: string; scale: number; parallelism: number; repeat: number }>();

await script(async ({ signal, defer }) => {
  if (process.platform !== "linux") throw new UserError("the benchmark reads memory from /proc, so it needs Linux");
  const { lab, cli } = await labWithCli(defer);
  const bench: Bench = {
    directory: lab.directory,
    ...(await startServices(lab, defer)),
    fleet: options.fleet && resolve(process.env.INIT_CWD ?? ".", options.fleet),
    holdfast: [process.execPath, cli],
    parallelism: options.parallelism,
    repeat: options.repeat,
    scaled: (stacks) => Math.ceil(stacks * options.scale),
    step(text) {
      signal.throwIfAborted();
      console.error(`  … ${text}`);
    },
  };

  const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const lines = [`${machine}, Node ${process.versions.node}, parallelism ${options.parallelism}\n`, HEADER];
  // What was measured is worth having even if a later row fails.
  defer(() => console.log(`\n${lines.join("\n")}`));
  for (const name of options.rows) {
    for await (const row of GROUPS[name](bench)) {
      lines.push(formatRow(row));
      console.error(lines.at(-1));
    }
  }
});
