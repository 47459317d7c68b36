import assert from "node:assert/strict";
import { request } from "../../cluster.ts";
import type { Scene } from "../stage.ts";

const CONSUMERS = ["stacks/broker-sync", "stacks/servarr"];

export const sharedModule: Scene = {
  title: "A shared module changes",
  async play(stage) {
    stage.say(
      "A commit gives a time zone to modules/cron-job, which servarr reaches only through a module of its own.",
    );
    const policy = '    concurrency_policy            = "Forbid"\n';
    const zone = '    timezone                      = "Europe/London"\n';
    stage.edit("modules/cron-job/main.tf", policy, policy + zone, "Run jobs by local time");
    await stage.show(["affected", "--base", "HEAD~"]);
    await stage.show(["sync"]);

    assert.deepEqual(stage.engines.stacks(), CONSUMERS);
    const jobs = "/apis/batch/v1/cronjobs?labelSelector=component";
    const { items } = await request<{ items: { spec: { timeZone?: string } }[] }>(stage.lab.cluster, jobs);
    assert.deepEqual(
      items.map((job) => job.spec.timeZone),
      Array(8).fill("Europe/London"),
    );
    stage.conclude("Engines ran in the module's two consumers and nowhere else. All eight CronJobs have the zone.");
  },
};
