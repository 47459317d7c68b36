import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { shellCommand } from "../src/base/words.ts";
import { startLab } from "./lab.ts";
import { script, untilAborted } from "./script.ts";

await script(async ({ signal, defer }) => {
  const { lab, stop } = await startLab();
  defer(stop);
  const exports = join(lab.directory, "env.sh");
  const lines = Object.entries(lab.env).map(([name, value]) => `export ${name}=${shellCommand(value)}\n`);
  await writeFile(exports, lines.join(""));
  console.log(`The lab is up. Ctrl-C stops it.

  Kubernetes        ${lab.cluster.server}
  Vault             ${lab.vault.address}
  Run tests on it   export HOLDFAST_LAB=${shellCommand(lab.directory)}
  Work in it        ${shellCommand(".", exports)}    (in a shell of its own: this sets HOME)`);
  await untilAborted(signal);
});
