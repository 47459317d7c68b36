import assert from "node:assert/strict";
import { takeOverRefreshInterval } from "../../stand-ins/external-secrets.ts";
import type { Scene } from "../stage.ts";

const EXTERNAL_SECRETS = [
  ["broker-sync", "broker-sync-secrets"],
  ["servarr", "servarr-secrets"],
  ["servarr", "wildcard-tls"],
] as const;

export const conflict: Scene = {
  title: "A controller takes over a field",
  async play(stage) {
    stage.say(
      "An upgrade of External Secrets (a stand-in) makes it the owner of every refreshInterval. Plans still\nsucceed, but the next apply of each of these stacks would fail halfway.",
    );
    for (const [namespace, name] of EXTERNAL_SECRETS) await takeOverRefreshInterval(stage.lab.cluster, namespace, name);
    await stage.show(["drift", "--quick"], 2);

    assert.deepEqual(stage.engines.stacks("plan"), ["stacks/broker-sync", "stacks/servarr"]);
    const conflicts = (await stage.findings()).filter(({ cause }) => cause === "conflict");
    assert.deepEqual(
      conflicts.map(({ path, actor }) => `${path} ${actor}`),
      EXTERNAL_SECRETS.map(() => "manifest.spec.refreshInterval external-secrets"),
    );
    stage.conclude(
      "Only the two stacks whose objects moved were planned. All three conflicts are known before any apply.",
    );
  },
};
