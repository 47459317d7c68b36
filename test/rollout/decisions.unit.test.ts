import { describe, expect, test } from "vitest";
import { settingsSchema } from "../../src/fleet/settings/schema.ts";
import { stackUnder, strictnessFor, strictnessOf } from "../../src/fleet/settings/strictness.ts";
import { outlookOf } from "../../src/reconcile/rollout/outlook.ts";
import { firstBatch } from "../../src/reconcile/rollout/pace.ts";
import { Rollout } from "../../src/reconcile/rollout/rollout.ts";
import { withEarlierWaves } from "../../src/reconcile/rollout/waves.ts";
import { appliedBy } from "../../src/run/changes.ts";
import { applyStarted, runEnded } from "../../src/run/transitions.ts";

const MINUTE = 60_000;
const MODULE = "modules/app/main.tf";

/** A fleet and its ledger in memory. The records come from the real transitions, at the time of `clock`. */
class World {
  clock = Date.parse("2026-03-01T12:00:00Z");
  revision = "r1";
  files = { [MODULE]: "v1", "modules/app/variables.tf": "v1" };
  records = new Map();
  approvals = [];
  stale = new Set();
  asked = new Set();

  constructor(paths, rollout = {}, { apart = [], manual = [] } = {}) {
    Object.assign(this, { paths, apart, manual, settings: settingsSchema.parse({ rollout }) });
    for (const path of paths) this.files[`${path}/main.tf`] = "v1";
    for (const path of paths) this.run(path);
    this.clock += 60 * MINUTE;
  }

  stack(path) {
    const reads = ([name]) =>
      name.startsWith(`${path}/`) || (name.startsWith("modules/") && !this.apart.includes(path));
    const inputs = Object.entries(this.files)
      .filter(reads)
      .map(([name, hash]) => ({ name, hash }));
    const settings = { apply: this.manual.includes(path) ? "manual" : "auto" };
    const stack = { path, directory: path, inputs, fingerprint: JSON.stringify(inputs), dependencies: [], settings };
    return stackUnder(stack, this.former && strictnessFor(this.former, path), strictnessOf(this.settings));
  }

  /** Every stack keeps the settings as they were. */
  loosen(rollout) {
    this.former = strictnessOf(this.settings);
    this.settings = settingsSchema.parse({ rollout });
  }

  commit(files) {
    Object.assign(this.files, files);
    this.revision += "+";
  }

  /** With a `phase`, it fails there. `during` happens between its start and its end. */
  run(path, phase, during = () => {}) {
    this.clock += 1000;
    const id = this.clock.toString(36);
    const request = { id, stack: this.stack(path), intent: "apply", consumed: {}, revision: { id: this.revision } };
    during();
    this.clock += 1000;
    const at = new Date(this.clock).toISOString();
    let record = this.records.get(path) ?? { path };
    if (phase !== "plan") record = applyStarted(record, {}, request);
    const applied = { ...appliedBy(request, { resources: [], outputs: {} }), at };
    const result = phase ? { outcome: "failed", failure: { phase } } : { outcome: "applied", applied };
    this.records.set(path, runEnded(record, request, { reasons: [], ...result }, { journal: {}, at }));
  }

  /** Gives a stack Kubernetes objects, which are so from now on. */
  is(path, status, reasons = []) {
    const record = this.records.get(path);
    const health = { change: record.applied.run, status, reasons, since: new Date(this.clock).toISOString() };
    this.records.set(path, { ...record, applied: { ...record.applied, kubernetes: true }, health });
  }

  /** A probe finds a new version of a secret that these stacks read. */
  rotate(version, ...paths) {
    const outside = { inputs: [{ name: "secret/db", source: { kind: "vault" }, read: "version 1#", seen: version }] };
    for (const path of paths) {
      const record = this.records.get(path);
      this.records.set(path, { ...record, applied: { ...record.applied, outside } });
    }
  }

  remove(...gone) {
    this.paths = this.paths.filter((path) => !gone.includes(path));
  }

  get rollout() {
    const { settings, revision, records, approvals, stale } = this;
    const fleet = { settings, stacks: this.paths.map((path) => this.stack(path)) };
    const asks = { healthIsCurrent: (path) => !stale.has(path), isAskedFor: ({ path }) => this.asked.has(path) };
    return new Rollout({ fleet, revision, records, approvals, ...asks });
  }

  gate(path) {
    return this.rollout.gateOf(this.stack(path), this.clock);
  }

  approve(path) {
    this.clock += 1000;
    this.approvals.push({ ...this.gate(path).approval, by: "ana", at: new Date(this.clock).toISOString() });
  }
}

describe("a halt", () => {
  const breaks = (world, ...paths) => {
    for (const path of paths) world.run(path, "apply");
  };
  const halted = (world) => {
    world.commit({ [MODULE]: "v2" });
    breaks(world, "a", "b");
  };

  test.each([
    ["one failure", false, (w) => [w.commit({ [MODULE]: "v2" }), breaks(w, "a")]],
    ["one stack that fails twice", false, (w) => [w.commit({ [MODULE]: "v2" }), breaks(w, "a", "a")]],
    ["two failed applies", true, halted],
    ["two failed hooks", true, (w) => [w.commit({ [MODULE]: "v2" }), w.run("a", "hooks"), w.run("b", "hooks")]],
    ["two failed plans", false, (w) => [w.commit({ [MODULE]: "v2" }), w.run("a", "plan"), w.run("b", "plan")]],
    ["retries that fail in their plans", true, (w) => [halted(w), w.run("a", "plan"), w.run("b", "plan")]],
    ["retries that converge", true, (w) => [halted(w), w.run("a"), w.run("b")]],
    ["a commit to a broken stack alone", true, (w) => [halted(w), w.commit({ "a/main.tf": "v2" }), w.run("a")]],
    ["a commit to the held stack alone", true, (w) => [halted(w), w.commit({ "c/main.tf": "v2" })]],
    ["a broken stack that drops the module", true, (w) => [halted(w), w.apart.push("a"), w.run("a")]],
    ["the removal of the broken stacks", true, (w) => [halted(w), w.remove("a", "b")]],
    [
      "their removal, and a fix",
      false,
      (w) => [halted(w), w.remove("a", "b"), w.commit({ "modules/app/variables.tf": "v2" })],
    ],
    ["a commit that changes the input again", false, (w) => [halted(w), w.commit({ [MODULE]: "v3" })]],
    ["a fix in another file of the module", false, (w) => [halted(w), w.commit({ "modules/app/variables.tf": "v2" })]],
    ["a fix that fails too", true, (w) => [halted(w), w.commit({ [MODULE]: "v3" }), breaks(w, "a", "b")]],
    ["a higher maxFailures", true, (w) => [halted(w), w.loosen({ maxFailures: 9 })]],
    ["an approval", false, (w) => [halted(w), w.approve("d")]],
    ["an approval, and then more failures", false, (w) => [halted(w), w.approve("d"), breaks(w, "d")]],
    [
      "failures that were there before",
      false,
      (w) => [w.commit({ "a/main.tf": "v2", "b/main.tf": "v2" }), breaks(w, "a", "b"), halted(w)],
    ],
    [
      "plans that failed before, and then failed applies",
      true,
      (w) => [w.commit({ [MODULE]: "typo" }), w.run("a", "plan"), w.run("b", "plan"), halted(w)],
    ],
    [
      "the same change again, after it was approved and reverted",
      true,
      (w) => {
        halted(w);
        w.approve("c");
        w.commit({ [MODULE]: "v1" });
        for (const path of w.paths) w.run(path);
        halted(w);
      },
    ],
  ])("after %s: %s", (_what, expected, play) => {
    const world = new World(["a", "b", "c", "d"]);
    play(world);
    expect(world.gate("c")?.state).toBe(expected ? "held" : undefined);
  });

  test("is one for all the files of a commit, names them and the failures, and holds only their readers", () => {
    const world = new World(["a", "b", "c", "d", "e"], {}, { apart: ["e"] });
    world.commit({ [MODULE]: "v2", "modules/app/variables.tf": "v2", "e/main.tf": "v2" });
    breaks(world, "a", "b");
    expect(world.gate("c").reasons).toEqual([
      `the change to ${MODULE}, modules/app/variables.tf has failed in 2 stacks: a, b`,
    ]);
    expect(["a", "d", "e"].map((path) => world.gate(path))).toEqual([undefined, world.gate("c"), undefined]);
  });

  test("covers a remote module whose version each stack raises in its own file", () => {
    const world = new World(["a", "b", "c", "d"], {}, { apart: ["a", "b", "c", "d"] });
    const refs = { a: "v1", b: "v1", c: "v1", d: "v1" };
    const local = world.stack.bind(world);
    world.stack = (path) => ({ ...local(path), remoteModules: { "acme/app/aws": refs[path] } });
    for (const path of world.paths) world.run(path);
    Object.assign(refs, { a: "v2", b: "v2", c: "v2" });
    world.commit(Object.fromEntries(world.paths.map((path) => [`${path}/main.tf`, `${path}2`])));
    breaks(world, "a", "b");
    expect(world.gate("c").reasons).toEqual(["the change to the version of acme/app/aws has failed in 2 stacks: a, b"]);
    expect(world.gate("d")).toBeUndefined();
  });

  test("covers stacks with too many inputs to store each", () => {
    const world = new World(["a", "b", "c"]);
    world.commit(Object.fromEntries(Array.from({ length: 500 }, (_, n) => [`modules/chart/${n}.yaml`, "v1"])));
    for (const path of world.paths) world.run(path);
    world.commit({ "modules/chart/7.yaml": "v2" });
    breaks(world, "a", "b");
    expect(world.gate("c").reasons).toEqual(["the change to modules/chart/ has failed in 2 stacks: a, b"]);
  });
});

describe("the pace", () => {
  test.each([
    [3, 4, 3],
    [12, 4, 4],
    [50, 4, 2],
    [12, 12, 4],
    [50, 16, 6],
    [2000, 32, 2],
    [50, 1, 1],
  ])("of %i stacks, %i at a time, begins with %i", (stacks, parallelism, first) => {
    expect(firstBatch(stacks, { parallelism, maxFailures: 2 })).toBe(first);
  });

  test("widens with each success, and leaves other stacks alone", () => {
    const paths = Array.from({ length: 50 }, (_, n) => `s${n}`);
    const world = new World(paths, {}, { apart: ["s49"] });
    world.commit({ [MODULE]: "v2", "s49/main.tf": "v2" });
    const why = (path, ...applying) => world.rollout.whyNoRoom(world.stack(path), applying, 4);
    expect([why("s1", "s0"), why("s49", "s0", "s1")]).toEqual([undefined, undefined]);
    expect(why("s2", "s0", "s1")).toBe(`waits for the first stacks that take the change to ${MODULE}`);
    world.run("s0");
    expect([why("s3", "s1", "s2"), why("s4", "s1", "s2", "s3")]).toEqual([undefined, expect.any(String)]);
  });
});

describe("a wave", () => {
  const waves = [{ match: "dev" }, { match: "staging*", soak: "10m" }, { match: "prod*", parallelism: 1 }];
  const PATHS = ["dev", "staging", "prod", "prod2", "other"];
  const taken = (world, ...paths) => {
    world.commit({ [MODULE]: "v2" });
    for (const path of paths) world.run(path);
  };
  const healthy = (world) => {
    taken(world, "dev", "staging");
    world.is("staging", "healthy");
  };
  const rolledBack = (world) => {
    healthy(world);
    const record = world.records.get("staging");
    const unproven = { run: record.applied.run, specs: {}, replaced: ["Deployment shop/web"] };
    world.records.set("staging", { ...record, health: { ...record.health, unproven } });
    after(world, 60);
  };
  const badSecret = (world) => {
    world.rotate("version 2#", "staging", "prod");
    world.run("staging", "apply");
    world.run("prod", "apply");
  };
  const after = (world, minutes) => {
    world.clock += minutes * MINUTE;
  };

  test.each([
    ["no wave has it", "wave 1 (dev): dev has yet to converge", (w) => taken(w)],
    ["the first has it", "wave 2 (staging*): staging has yet to converge", (w) => taken(w, "dev")],
    ["staging has failed", "staging has yet to converge", (w) => [taken(w, "dev"), w.run("staging", "apply")]],
    [
      "staging is unhealthy",
      "staging is unhealthy: web: 0 of 2 ready",
      (w) => [taken(w, "dev", "staging"), w.is("staging", "unhealthy", ["web: 0 of 2 ready"]), after(w, 60)],
    ],
    ["its health is not known", "is of unknown health", (w) => [healthy(w), w.is("staging", "unknown"), after(w, 60)]],
    [
      "only the revision before was healthy",
      "is of unknown health",
      (w) => {
        w.is("staging", "healthy");
        const { health } = w.records.get("staging");
        healthy(w);
        w.records.set("staging", { ...w.records.get("staging"), health });
        after(w, 60);
      },
    ],
    ["staging soaks", "its soak ends at 2026-03-01T13:10:14Z", (w) => [healthy(w), after(w, 9)]],
    ["staging has soaked", undefined, (w) => [healthy(w), after(w, 10)]],
    [
      "it was unwell during its soak",
      "soak ends",
      (w) => [healthy(w), after(w, 9), w.is("staging", "healthy"), after(w, 9)],
    ],
    ["nobody has looked since", "being checked", (w) => [healthy(w), after(w, 10), w.stale.add("staging")]],
    ["staging has no objects, and soaks", "soak ends", (w) => taken(w, "dev", "staging")],
    ["staging has no objects, and has soaked", undefined, (w) => [taken(w, "dev", "staging"), after(w, 10)]],
    [
      "a wave further ahead has turned bad",
      "dev is unhealthy",
      (w) => [healthy(w), after(w, 10), w.is("dev", "unhealthy")],
    ],
    ["a newer revision has come", "yet to converge", (w) => [healthy(w), after(w, 10), w.commit({ [MODULE]: "v3" })]],
    [
      "staging took the change while production was applying the one before",
      "soak ends",
      (w) => w.run("prod", undefined, () => healthy(w)),
    ],
    [
      "each has a change of its own",
      "soak ends",
      (w) => [w.commit({ "staging/main.tf": "v2" }), w.run("staging"), w.commit({ "prod/main.tf": "v2" })],
    ],
    ["the change is its alone", undefined, (w) => [w.is("staging", "unhealthy"), w.commit({ "prod/main.tf": "v2" })]],
    ["staging is applied only by a person", undefined, (w) => [w.manual.push("staging"), taken(w, "dev")]],
    [
      "a person has asked for such a staging",
      "staging has yet",
      (w) => [w.manual.push("staging"), taken(w, "dev"), w.asked.add("staging")],
    ],
    [
      "such a staging has failed",
      "staging has yet",
      (w) => [w.manual.push("staging"), taken(w, "dev"), w.run("staging", "apply")],
    ],
    ["staging was rolled back by hand", "only after a change outside git to Deployment shop/web", rolledBack],
    [
      "staging was rolled back, and git says so too",
      undefined,
      (w) => {
        rolledBack(w);
        const record = w.records.get("staging");
        const applied = { ...record.applied, run: "later", health: { change: record.applied.run } };
        w.records.set("staging", { ...record, applied });
      },
    ],
    [
      "staging has failed, and is deleted",
      "has failed in staging, now gone from git",
      (w) => [taken(w, "dev"), w.run("staging", "apply"), w.remove("staging")],
    ],
    [
      "staging has failed and is deleted, and a fix has come",
      undefined,
      (w) => [
        taken(w, "dev"),
        w.run("staging", "apply"),
        w.remove("staging"),
        w.commit({ [MODULE]: "v3" }),
        w.run("dev"),
      ],
    ],
    ["it has failed on a secret, and tries again", undefined, badSecret],
    [
      "it has failed on a secret, and a newer one has come",
      "staging has yet",
      (w) => [badSecret(w), w.rotate("version 3#", "staging", "prod")],
    ],
    ["it is approved", undefined, (w) => [taken(w), w.approve("prod2")]],
    ["another wave is approved", "yet to converge", (w) => [taken(w), w.approve("other")]],
    [
      "it was approved for the revision before",
      "yet to",
      (w) => [taken(w), w.approve("prod"), w.commit({ [MODULE]: "v3" })],
    ],
    ["it has been reached, and tries again", undefined, (w) => [taken(w), w.run("prod", "apply")]],
  ])("of production, when %s: %s", (_when, reason, play) => {
    const world = new World(PATHS, { waves });
    play(world);
    expect(world.gate("prod")?.reasons[0]).toEqual(reason && expect.stringContaining(reason));
  });

  test("that is named has the outside inputs of the waves before it probed too", () => {
    const fleet = (rollout) => ({
      settings: settingsSchema.parse({ rollout }),
      stacks: PATHS.map((path) => ({ path })),
    });
    expect(withEarlierWaves(fleet({ waves }), ["prod"])).toEqual(["prod", "dev", "staging"]);
    expect(withEarlierWaves(fleet({}), ["prod"])).toEqual(["prod"]);
  });

  test("waits for a stack that has not heard of its rotated secret, and an earlier approval does not cover that", () => {
    const world = new World(PATHS, { waves });
    const reads = (path, more, changedAt) => {
      const record = world.records.get(path);
      const inputs = [{ name: "secret/app", source: { kind: "vault" }, server: "vault", read: "version 1#a", ...more }];
      world.records.set(path, { ...record, applied: { ...record.applied, outside: { inputs, changedAt } } });
    };
    const rotate = (seen) => reads("prod", { seen }, new Date(world.clock).toISOString());
    reads("staging", { unchecked: "its token has expired" });
    rotate("version 2#b");
    expect(world.gate("prod").reasons[0]).toContain("staging has yet to take the new version of secret/app");
    world.approve("prod");
    expect(world.gate("prod")).toBeUndefined();
    after(world, 60);
    rotate("version 3#c");
    expect(world.gate("prod").state).toBe("blocked");
  });

  test("tells the loop when its soak ends, and whose health to watch", () => {
    const world = new World(PATHS, { waves });
    healthy(world);
    expect(world.gate("prod")).toMatchObject({ state: "blocked", passing: true, until: world.clock + 10 * MINUTE });
    expect([world.rollout.watchedBy(["prod"]), world.rollout.watchedBy(["staging"])]).toEqual([["staging"], []]);
  });

  test("keeps to its parallelism, and goes before the stacks that match none", () => {
    const world = new World(PATHS, { waves });
    healthy(world);
    after(world, 10);
    expect(world.rollout.whyNoRoom(world.stack("prod2"), ["prod"], 4)).toBe("waits for its turn in wave 3 (prod*)");
    expect(world.gate("other").reasons).toEqual(["waits for wave 3 (prod*): prod, prod2 have yet to converge"]);
  });

  test("is in a plan's outlook only if it has something to run", () => {
    const changes = ["staging", "prod", "other"].map((path) => ({ path, because: [MODULE, `${path}/main.tf`] }));
    expect(outlookOf(settingsSchema.parse({ rollout: { waves } }).rollout.waves, changes)).toEqual({
      reach: [{ input: MODULE, stacks: 3 }],
      waves: [
        { name: "wave 2 (staging*)", stacks: ["staging"], soak: "10m" },
        { name: "wave 3 (prod*)", stacks: ["prod"], parallelism: 1 },
        { name: "wave 4 (all other stacks)", stacks: ["other"] },
      ],
    });
    expect(outlookOf([], changes.slice(0, 1))).toBeUndefined();
  });
});

test("a heal that was held waits for no wave, until git changes its stack too", () => {
  const world = new World(["staging", "production"], { waves: [{ match: "staging", soak: "10m" }] });
  world.run("production", "plan");
  const drift = { findings: [], healing: { keys: [] } };
  world.records.set("production", { ...world.records.get("production"), drift });
  world.commit({ "staging/main.tf": "v2" });
  world.run("staging");
  expect(world.gate("production")).toBeUndefined();
  world.commit({ "production/main.tf": "v2" });
  expect(world.gate("production")).toBeDefined();
});

describe("waves that are loosened along with a change", () => {
  const loosened = (rollout) => {
    const world = new World(["a", "b", "c"], { waves: [{ match: "a" }, { match: ["b", "c"], parallelism: 1 }] });
    world.commit({ [MODULE]: "v2" });
    world.loosen(rollout);
    return world;
  };

  test("still order it, pace it and have their health watched", () => {
    const world = loosened({});
    expect(world.gate("b").reasons).toEqual([
      "waits for wave 1 (a): a has yet to converge",
      expect.stringMatching(/the old ones count for it \(rollout\)/),
    ]);
    world.run("a");
    world.is("a", "healthy");
    expect(world.gate("b")).toBeUndefined();
    expect(world.rollout.watchedBy(["b"])).toEqual(["a"]);
    expect(world.rollout.whyNoRoom(world.stack("b"), ["c"], 8)).toBe("waits for its turn in wave 2 (b, c)");
  });

  test("yield to an approval", () => {
    const world = loosened({});
    world.approve("b");
    expect(world.gate("c")).toBeUndefined();
  });

  test("do not hold a new stack that the same commit puts first", () => {
    const world = loosened({ waves: [{ match: ["a", "new"] }] });
    world.paths.push("new");
    expect(world.gate("new")).toBeUndefined();
    world.run("a");
    expect(world.gate("b").reasons).toEqual(["waits for wave 1 (a, new): new has yet to converge"]);
  });
});
