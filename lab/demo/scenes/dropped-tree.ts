import assert from "node:assert/strict";
import type { Scene } from "../stage.ts";

export const droppedTree: Scene = {
  title: "A commit drops the tree",
  async play(stage) {
    const { fleet } = stage;
    const files = (): string[] => fleet.git("ls-tree", "-r", "--name-only", "HEAD").split("\n");
    const before = files();
    stage.say(
      `A commit made from an empty index adds one file, and drops all ${before.length} others, holdfast.yaml too.`,
    );
    fleet.git("rm", "-r", "--quiet", ".");
    fleet.write({ "docs/backups.md": "broker-sync keeps 30 days of snapshots.\n" });
    fleet.git("add", "docs/backups.md");
    fleet.git("commit", "--message", "Describe the backups");
    const broken = fleet.git("rev-parse", "HEAD");

    await stage.show(["sync"], 2);
    assert.equal(stage.engines.calls().length, 0);
    await stage.show(["restore"]);
    assert.equal(fleet.git("rev-parse", "HEAD~"), broken);
    assert.deepEqual(files().sort(), [...before, "docs/backups.md"].sort());
    await stage.show(["sync"]);

    assert.equal(stage.engines.calls().length, 0);
    stage.conclude("No engine ran. One commit on top brought back every file, and kept the new one.");
  },
};
