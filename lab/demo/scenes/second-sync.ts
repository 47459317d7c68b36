import assert from "node:assert/strict";
import type { Scene } from "../stage.ts";

export const secondSync: Scene = {
  title: "Nothing to do, so nothing runs",
  async play(stage) {
    stage.say("Someone commits a comment to a module that most stacks use.");
    const path = "modules/namespace/main.tf";
    stage.fleet.commit({ [path]: `# Every namespace belongs to a tier.\n${stage.fleet.read(path)}` }, "Explain tiers");
    await stage.show(["sync"]);

    assert.equal(stage.engines.calls().length, 0);
    stage.conclude("Neither terragrunt nor tofu was started.");
  },
};
