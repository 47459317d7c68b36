/** Measures how long the daemon takes to turn a hand edit into a finding: `node lab/run.mjs bench/watch.ts`. */
import { randomUUID } from "node:crypto";
import { eventually } from "../lab/eventually.ts";
import { freePort } from "../lab/ports.ts";
import { start, succeed } from "../lab/program.ts";
import { script } from "../lab/script.ts";
import { labWithCli } from "../lab/with-cli.ts";
import { pause } from "../src/base/pause.ts";
import type { FleetStatus } from "../src/reconcile/status.ts";
import { clusterFleet } from "./cluster-fleet.ts";
import { startServices } from "./services.ts";

const STACKS = 3;
/** Ample for the plans that take the witnesses. */
const SETTLE_MS = 12_000;

await script(async ({ signal, defer }) => {
  const { lab, cli } = await labWithCli(defer);
  const services = await startServices(lab, defer);
  const fleet = clusterFleet(
    { ...lab, ...services, parallelism: 2 },
    { name: "watched", kind: "plain", stacks: STACKS },
  );
  const [listen, token] = [`127.0.0.1:${await freePort()}`, randomUUID()];
  const args = [cli, "serve", "--repo", fleet.dir, "--data", `${fleet.dir}-data`, "--listen", listen];
  const daemon = start(process.execPath, args, { env: { ...services.env, HOLDFAST_TOKEN: token } });
  defer(() => daemon.child.kill() && daemon.done);
  const stacks = async (): Promise<FleetStatus["stacks"]> => {
    const response = await fetch(`http://${listen}/api/stacks`, { headers: { authorization: `Bearer ${token}` } });
    return ((await response.json()) as FleetStatus).stacks;
  };
  await eventually(async () => (await stacks()).filter(({ state }) => state === "converged").length === STACKS);
  await pause(SETTLE_MS, signal);

  for (let index = 0; index < STACKS; index++) {
    await succeed("kubectl", ["-n", `watched-${index}`, "set", "image", "deployment/app", "app=nginx:edited"], {
      env: services.env,
    });
    const began = performance.now();
    const { cause, actor } = await eventually(async () => (await stacks())[index]?.findings?.[0] ?? false);
    console.log(`${cause} by ${actor}, after ${((performance.now() - began) / 1000).toFixed(1)} s`);
  }
});
