import { describe, expect, test } from "vitest";
import type { ChartDifference } from "../../src/drift/diagnose/helm-drift.ts";
import { fatesUnder, isLiveChange } from "../../src/drift/live/release-fates.ts";
import type { Change, ResourceChange } from "../../src/engine/formats/plan.ts";
import { judgeKeptValues, judgeStatus, judgeUnrecorded, judgeWriteOnlyValues } from "../../src/guard/release.ts";
import { contradicts, STAND_IN } from "../../src/provider/helm-arguments.ts";
import { differsSteadily } from "../../src/provider/helm-chart.ts";
import { chooseRevisions, type History } from "../../src/provider/helm-history.ts";
import { helmIgnores, ignoredPaths } from "../../src/provider/helm-ignore.ts";
import type { ChartObject, Release } from "../../src/provider/helm-release.ts";
import { type Step, valueAt, withValue } from "../../src/provider/values.ts";

const NAME = { namespace: "shop", name: "app" };

/** From `"2 deployed by helm"`. Each revision has content of its own, unless `more` says otherwise. */
function revision(text: string, more: Partial<Release> = {}): Release {
  const [number, status = "", , byHand] = text.split(" ");
  const content = { manifest: `# ${number}`, values: { chart: {}, given: {} }, templates: [], hooks: [] };
  const rest = { chart: { metadata: {}, files: new Map() }, storage: { object: NAME, metadata: {} } };
  return { revision: Number(number), status, byHand, ...content, ...rest, ...more } as unknown as Release;
}

function history(applied: Release, ...since: Release[]): History {
  return { name: NAME, applied, since, latest: since[0] ?? applied, lost: undefined };
}

function planned(actions: string, after: object = {}, before: object = {}): ResourceChange {
  const change = { actions: actions.split(","), before: actions === "create" ? null : before, after } as Change;
  return { address: "helm_release.app", mode: "managed", type: "helm_release", name: "app", provider_name: "", change };
}

test.each<[string, string[], number | undefined, number, number[], number?]>([
  ["as applied", ["2 deployed", "1 superseded"], 2, 2, []],
  ["upgraded by hand", ["2 deployed by helm", "1 superseded"], 1, 1, [2]],
  ["and absorbed", ["3 deployed by helm", "2 superseded by helm", "1 superseded"], 3, 1, [3]],
  ["a failure absorbed", ["3 failed", "2 failed", "1 deployed"], 3, 1, [3, 2]],
  ["an apply that the state lacks", ["2 deployed", "1 superseded"], 1, 1, [2]],
  ["imported", ["2 deployed by helm", "1 superseded by helm"], 2, 2, []],
  ["not in the state", ["3 failed", "2 deployed by helm", "1 superseded"], undefined, 2, [3]],
  ["never deployed", ["2 failed", "1 failed"], 2, 2, []],
  ["pruned", ["12 deployed by helm", "11 superseded by helm"], 1, 12, [], 1],
])("the applied revision of a release: %s", (_, revisions, stored, applied, since, lost) => {
  const chosen = chooseRevisions(
    revisions.map((one) => revision(one)),
    stored ? { revision: stored } : undefined,
  );
  expect([chosen?.applied.revision, chosen?.since.map((one) => one.revision), chosen?.lost]).toEqual([
    applied,
    since,
    lost,
  ]);
});

test.each<[string, string[], number, number | undefined, number | undefined]>([
  ["a killed apply", ["2 deployed", "1 superseded"], 1, undefined, undefined],
  ["upgrades by hand, and pruning", ["12 deployed by helm", "11 superseded by helm"], 12, 1, undefined],
  ["pruning alone", ["5 deployed", "4 failed"], 5, undefined, undefined],
  ["a rollback by hand", ["3 deployed by helm", "2 failed", "1 superseded"], 1, undefined, 2],
  ["a failure after an upgrade by hand", ["3 failed", "2 deployed by helm", "1 superseded"], 1, undefined, undefined],
])("revision 1 is remembered through a refresh after %s", (_, texts, applied, lost, takenBack) => {
  const revisions = texts.map((one) => revision(one));
  const chosen = chooseRevisions(revisions, { revision: revisions[0]?.revision ?? 0, remembered: 1 });
  expect([chosen?.applied.revision, chosen?.lost, chosen?.takenBack?.revision]).toEqual([applied, lost, takenBack]);
});

describe("a release that is not deployed", () => {
  const after = (text: string) => history(revision("1 deployed"), revision(text));
  const only = (text: string, more?: Partial<Release>) => history(revision(text, more));
  test.each<[ResourceChange, History, boolean, unknown]>([
    [planned("update"), after("2 pending-upgrade"), true, { unlock: true, adopt: false }],
    [planned("update"), after("2 pending-rollback"), true, { unlock: true, adopt: false }],
    [planned("update"), after("2 pending-upgrade"), false, "helm rollback app 1"],
    [planned("delete"), after("2 pending-upgrade"), false, "helm rollback app 1"],
    [planned("delete"), after("2 pending-upgrade"), true, undefined],
    [planned("update"), after("2 failed"), false, undefined],
    [planned("update"), only("1 uninstalling"), true, "helm rollback app 1"],
    [planned("update"), only("1 uninstalled"), false, "helm rollback app 1"],
    [planned("delete,create"), only("1 uninstalling"), true, undefined],
    [planned("create"), only("1 uninstalling"), true, "helm uninstall app"],
    [planned("create"), only("1 pending-install"), true, { unlock: true, adopt: true }],
    [planned("create"), only("1 pending-install"), false, "helm uninstall app"],
    [planned("create"), only("1 failed"), true, { unlock: false, adopt: true }],
    [planned("create"), only("1 failed"), false, "holdfast exec a -- import helm_release.app shop/app"],
    [planned("create"), only("1 failed", { hooks: [["pre-install"]] }), true, "helm uninstall app"],
    [
      planned("create"),
      only("1 failed", { hooks: [["test"], ["pre-install", "pre-upgrade"]] }),
      true,
      { unlock: false, adopt: true },
    ],
    [planned("create", { upgrade_install: true }), only("1 failed"), false, undefined],
    [planned("create", { replace: true }), only("1 pending-install"), true, { unlock: true, adopt: false }],
  ])("case %#", (resource, past, ours, expected) => {
    const verdict = judgeStatus({ stack: "a", resource, history: past, ours });
    expect(verdict && "guard" in verdict ? verdict.commands?.[0]?.replace(" --namespace shop", "") : verdict).toEqual(
      expected,
    );
  });
});

test.each<[string, string, Release, boolean]>([
  ["is held", "no-op", revision("2 deployed"), true],
  ["passes if the plan upgrades it", "update", revision("2 deployed"), false],
  ["passes if it is a rollback to the same content", "no-op", revision("3 deployed", { manifest: "# 1" }), false],
  ["is only a finding if a person made it", "no-op", revision("2 deployed by helm"), false],
])("a revision that the state lacks %s", (_, actions, latest, held) => {
  const release = {
    stack: "a",
    resource: planned(actions),
    history: history(revision("1 superseded"), latest),
    ours: false,
  };
  expect(judgeUnrecorded(release) !== undefined).toBe(held);
});

test.each<[object, object, boolean]>([
  [{ set: [{ name: "a" }] }, { set: null, values: [""] }, true],
  [{ set: [{ name: "a" }] }, { reset_values: true }, false],
  [{ set: [{ name: "a" }] }, { values: ["b: 1"] }, false],
  [{}, { timeout: 1 }, false],
])("values that go from %j to %j are held: %s", (before, after, held) => {
  const past = history(revision("1 deployed", { values: { chart: {}, given: { a: 1 } } }));
  const release = { stack: "a", resource: planned("update", after, before), history: past, ours: false };
  expect(judgeKeptValues(release) !== undefined).toBe(held);
});

test("the import of a release that has values is held if git gives none", () => {
  const past = history(revision("1 deployed", { values: { chart: {}, given: { image: { tag: 1 } } } }));
  const resource = planned("update", { timeout: 1 }, {});
  resource.change.importing = { id: "shop/app" };
  expect(judgeKeptValues({ stack: "a", resource, history: past, ours: false })?.reason).toContain("has (image.tag)");
});

describe("what an upgrade does to a live change", () => {
  const pod = { containers: [{ name: "app", image: "a:1", args: ["run"] }], tolerations: [{ key: "chart" }] };
  const object = (apiVersion: string, kind: string): ChartObject => ({
    apiVersion,
    kind,
    metadata: { name: "app" },
    spec: { template: { spec: pod } },
  });
  const [workload, custom, job] = [
    object("apps/v1", "Deployment"),
    object("example.com/v1", "Widget"),
    object("batch/v1", "Job"),
  ];
  const inPod = (...steps: Step[]): Step[] => ["spec", "template", "spec", ...steps];
  const [image, args] = [inPod("containers", 0, "image"), inPod("containers", 0, "args")];
  const edited = (one: ChartObject, steps: Step[], value: unknown) => [withValue(one, steps, value) as ChartObject];

  test.each<[string, ChartObject, [Step[], unknown] | "gone", ChartObject[] | undefined, string, object?]>([
    ["a declared field", workload, [image, "a:2"], [workload], "undone"],
    ["one that the commit changes", workload, [image, "a:2"], edited(workload, image, "a:3"), "overwritten"],
    ["one of an object that the commit drops", workload, [image, "a:2"], [], "overwritten"],
    ["one of a chart that cannot be rendered", workload, [image, "a:2"], undefined, "undone"],
    [
      "one whose new value is not known yet",
      workload,
      [image, "a:2"],
      edited(workload, image, btoa(STAND_IN)),
      "undone",
    ],
    ["an added field", workload, [["spec", "replicas"], 3], [workload], "left"],
    ["an added field, by force", workload, [["spec", "replicas"], 3], [workload], "undone", { force_update: true }],
    ["an element of a merged list", workload, [inPod("containers", 1), { name: "mine" }], [workload], "left"],
    ["an element of an atomic list", workload, [inPod("tolerations", 1), { key: "mine" }], [workload], "undone"],
    [
      "an argument beside the commit's",
      workload,
      [args, ["run", "-v"]],
      edited(workload, args, ["-q", "run"]),
      "undone",
    ],
    ["the commit's own argument", workload, [args, ["walk"]], edited(workload, args, ["stop"]), "overwritten"],
    ["a custom resource", custom, [image, "a:2"], [custom], "left"],
    ["one whose list the commit changes", custom, [image, "a:2"], edited(custom, args, ["walk"]), "undone"],
    ["a deleted object", workload, "gone", [workload], "undone"],
    ["a deleted Job", job, "gone", edited(job, ["metadata", "labels"], { chart: "2" }), "undone reruns"],
    ["a deleted Job with other work", job, "gone", edited(job, image, "a:2"), "overwritten"],
  ])("%s", (_, rendered, change, next, expected, after) => {
    const live = change === "gone" ? rendered : withValue(rendered, ...change);
    const part = change === "gone" ? change : { steps: change[0], wanted: valueAt(rendered, change[0]) };
    const difference = {
      rendered,
      part,
      subject: { live, object: { ...rendered, ...NAME } },
    } as unknown as ChartDifference;
    const past = history(revision("1 deployed", { manifest: JSON.stringify(rendered) }));
    const { fate, reruns } = fatesUnder(planned("update", after), past, next)(difference);
    expect(reruns ? `${fate} reruns` : fate).toBe(expected);
  });

  test.each<[string, string | undefined, string, boolean]>([
    ["1 deployed", "2 failed", "unknown", false],
    ["1 deployed", "2 failed by helm", "manual", true],
    ["1 deployed", undefined, "deleted", true],
    ["1 failed", undefined, "deleted", false],
  ])("after %s and %s, a difference that is %s is live: %s", (applied, later, cause, expected) => {
    const difference = { madeBy: later && revision(later), finding: { cause } } as ChartDifference;
    expect(isLiveChange(difference, history(revision(applied)))).toBe(expected);
  });
});

test.each<[string, string, boolean]>([
  ["*.bak", "templates/a.bak", true],
  ["*.bak", "templates/a.bak.yaml", false],
  ["# *.bak", "a.bak", false],
  ["docs/", "files/docs/a", true],
  ["docs/", "docs", false],
  ["/a.txt", "files/a.txt", false],
  ["templates/te?t[0-9].yaml", "templates/test1.yaml", true],
  ["ci/*", "ci/deep/a", true],
  ["a+b", "aab", false],
  [".idea/", ".idea/workspace.xml", true],
  [".*.swp", "files/.a.swp", true],
])("the rule %s ignores %s: %s, for Helm and for a checksum alike", (rule, path, ignored) => {
  const parts = path.split("/");
  const walked = parts.some((_, at) => helmIgnores(rule)(parts.slice(0, at + 1).join("/"), at < parts.length - 1));
  expect([walked, ignoredPaths(rule).some((pattern) => new RegExp(pattern).test(path))]).toEqual([ignored, ignored]);
});

test.each<[unknown, unknown, unknown, boolean]>([
  [{ salt: "a", key: 1 }, { salt: "b", key: 1 }, { salt: "c", key: 1 }, false],
  [{ salt: "a", key: 1 }, { salt: "b", key: 2 }, { salt: "c", key: 2 }, true],
  [[{ salt: "a" }], [{ salt: "b" }], [{ salt: "c" }], false],
  [{}, { salt: "b" }, { salt: "c" }, true],
  [[], [{ salt: "b" }], [{ salt: "c" }], true],
  [{ key: 1 }, undefined, undefined, true],
])("%j against the renderings %j and %j is an edit: %s", (stored, first, second, expected) => {
  expect(differsSteadily(stored, first, second)).toBe(expected);
});

const set = (name: string, value: string) => ({ set: [{ name, value }] });

// biome-ignore format: one case a line
test.each<[string, object, object, boolean]>([
  ["the same values", { values: ["a: { b: 1 }", "a: { c: yes }"] }, { a: { b: 1, c: true } }, false],
  ["another value", { values: ["a: 1"] }, { a: 2 }, true],
  ["a further value", { values: ["a: 1"] }, { a: 1, b: 2 }, true],
  ["a further value that is reused", { values: ["a: 1"], reuse_values: true }, { a: 1, b: 2 }, false],
  ["a write-only value", { values: ["a: 1"], set_wo_revision: 1 }, { a: 2 }, false],
  ["values that were kept, since none are given", {}, { a: 1 }, false],
  ["a set over the values", { values: ["a: 1"], ...set("a", "2") }, { a: 2 }, false],
  ["another set", set("a.b", "1"), { a: { b: 2 } }, true],
  ["a set that Helm respells", set("a", "True"), { a: true }, false],
  ["a set with an escape", set("a.b\\.c", "x\\,y"), { a: { "b.c": "x,y" } }, false],
  ["a set of an element", set("a[0].b", "1"), { a: [{ b: 1 }] }, false],
  ["a set of two values", set("a", "1,b=2"), { a: 1, b: 2 }, false],
  ["two documents", { values: ["a: 1\n---\na: 2\nb: 3"] }, { a: 1 }, false],
])("a revision is told from the state's by %s", (_, args, given, expected) => {
  expect(contradicts(args, { values: { chart: {}, given } })).toBe(expected);
});

test.each<[object, boolean]>([
  [{}, true],
  [{ set_wo_revision: 2 }, false],
  [{ reuse_values: true }, false],
  [{ values: ["a: 2\npassword: plain"] }, false],
])("an upgrade with %j drops a write-only value: %s", (more, drops) => {
  const before = { values: ["a: 1"], set_wo_revision: 1 };
  const resource = planned("update", { ...before, values: ["a: 2"], ...more }, before);
  const past = history(revision("1 deployed", { values: { chart: {}, given: { a: 1, password: "p" } } }));
  const objection = judgeWriteOnlyValues({ stack: "app", resource, history: past, ours: false });
  expect(objection?.reason.includes("write-only values (password)") ?? false).toBe(drops);
});
