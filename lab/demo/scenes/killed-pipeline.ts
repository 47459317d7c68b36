import assert from "node:assert/strict";
import { type KubeObject, request } from "../../cluster.ts";
import { eventually } from "../../eventually.ts";
import { hasExited } from "../../program.ts";
import type { Scene } from "../stage.ts";

const NAMESPACES = { "stacks/descheduler": "descheduler", "stacks/metallb": "metallb-system" };

export const killedPipeline: Scene = {
  title: "The pipeline is killed",
  async play(stage) {
    stage.say("Two commits label two namespaces. The sync that should apply them gets SIGKILL during its first apply.");
    for (const [stack, namespace] of Object.entries(NAMESPACES)) {
      stage.edit(`${stack}/main.tf`, "labels = { ", 'labels = { audited = "true", ', `Audit ${namespace}`);
    }
    const { child, exit } = stage.start(["sync", "--parallelism", "1"]);
    await eventually(() => hasExited(child) || stage.engines.stacks("apply").length > 0, { interval: 20 });
    child.kill("SIGKILL");
    assert.equal(await exit, null);
    const inFlight = stage.engines.stacks("apply");
    const neverStarted = Object.keys(NAMESPACES).filter((stack) => !inFlight.includes(stack));

    stage.say("Killed. The next commit touches only the README, so a pipeline that goes by the diff would do nothing.");
    stage.fleet.commit({ "README.md": `${stage.fleet.read("README.md")}\n` }, "Touch the README");
    await stage.show(["status"], 2);
    await stage.show(["sync"]);

    assert.deepEqual(stage.engines.stacks("apply"), neverStarted);
    assert.deepEqual(await stage.stacksNot("converged"), []);
    const { items } = await request<{ items: KubeObject[] }>(
      stage.lab.cluster,
      "/api/v1/namespaces?labelSelector=audited",
    );
    assert.deepEqual(
      items.map((item) => item.metadata.name),
      Object.values(NAMESPACES),
    );
    stage.conclude("The apply in flight finished by itself, and a plain sync applied only the one that never started.");
  },
};
