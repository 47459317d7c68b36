import assert from "node:assert/strict";
import { request } from "../../cluster.ts";
import type { Scene } from "../stage.ts";

export const firstSync: Scene = {
  title: "From an empty cluster to converged",
  async play(stage) {
    stage.say(
      "examples/homelab is a Terragrunt fleet of seven stacks. Some need CRDs that others install, and one\nreads back a Secret that an operator has yet to write.",
    );
    await stage.show(["list"]);
    await stage.show(["sync"]);

    assert.deepEqual(await stage.stacksNot("converged"), []);
    const jobs = await request<{ items: unknown[] }>(
      stage.lab.cluster,
      "/apis/batch/v1/namespaces/broker-sync/cronjobs",
    );
    assert.equal(jobs.items.length, 7);
    const ingress = await request(
      stage.lab.cluster,
      "/apis/networking.k8s.io/v1/namespaces/servarr/ingresses/prowlarr",
    );
    assert.ok(stage.secrets.includes(ingress.metadata.annotations?.["gethomepage.dev/widget.key"] ?? ""));
    stage.conclude("One sync converged every stack, and a key went from Vault through a Secret into servarr.");
  },
};
