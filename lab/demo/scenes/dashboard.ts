import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { shellCommand } from "../../../src/base/words.ts";
import type { FleetStatus, StackState } from "../../../src/reconcile/status.ts";
import { eventually } from "../../eventually.ts";
import { freePort } from "../../ports.ts";
import { hasExited } from "../../program.ts";
import { enforcePolicy, readmitWorkloads } from "../../stand-ins/admission.ts";
import type { Scene, Stage } from "../stage.ts";

/** Waits until the daemon shows so many stacks in a state. */
type Until = (state: StackState, stacks: number) => Promise<void>;

export const dashboard: Scene = {
  title: "The daemon and its dashboard",
  async play(stage) {
    const listen = `127.0.0.1:${await freePort()}`;
    const token = randomBytes(24).toString("hex");
    const link = `http://${listen}/#token=${token}`;
    const args = ["serve", "--repo", stage.fleet.dir, "--data", join(stage.lab.directory, "serve"), "--listen", listen];
    const { child, exit } = stage.start([...args, "--log-level", "warn"], { HOLDFAST_TOKEN: token });

    const until: Until = async (state, count) => {
      const shown = async (): Promise<void> => {
        const response = await fetch(`http://${listen}/api/stacks`, { headers: { authorization: `Bearer ${token}` } });
        const { stacks } = (await response.json()) as FleetStatus;
        assert.ok(stacks.filter((stack) => stack.state === state).length >= count, JSON.stringify(stacks));
      };
      await eventually(async () => hasExited(child) || shown(), { timeout: 600_000, interval: 500 });
      assert.ok(!hasExited(child), "the daemon stopped");
    };

    try {
      await until("pending", 0);
      stage.say(`Open ${link}\nThe fleet is converging from an empty cluster.`);
      await until("converged", 6);
      await causeTrouble(stage, until);
      stage.say(`It is yours until Ctrl-C.

  Dashboard   ${link}
  Commit in   ${stage.fleet.dir}
  Or edit     ${shellCommand("export", `KUBECONFIG=${stage.lab.cluster.kubeconfig}`)}`);
      await exit;
      assert.ok(stage.signal.aborted, "the daemon stopped");
    } finally {
      child.kill();
      await exit;
    }
  },
};

async function causeTrouble(stage: Stage, until: Until): Promise<void> {
  stage.say("Converged. Now an admission policy stamps servarr's pods, and a commit would replace a volume claim.");
  await enforcePolicy(stage.lab.cluster, "inject-ndots", { namespaces: ["servarr"] });
  await readmitWorkloads(stage.lab.cluster, ["servarr"]);
  stage.edit(
    "stacks/broker-sync/main.tf",
    "= var.encrypted_storage_class",
    '= "nvme-encrypted"',
    "Move the data to NVMe",
  );
  await until("drifted", 1);
  await until("held", 1);
  stage.conclude("The daemon found the drift by itself, and holds the plan until someone approves it.");
}
