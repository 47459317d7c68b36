// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's templates
import { expect, test } from "vitest";
import type { RawLiveChange } from "../../src/drift/live/live-changes.ts";
import { formatField } from "../../src/provider/fields.ts";
import type { Step } from "../../src/provider/values.ts";
import { valuesToTry } from "../../src/rules/keep/helm-values.ts";
import { fieldsMoved, rendersAsFound } from "../../src/rules/proof/rendered.ts";
import { beforeAndAfter, type Files, kept, resourceChange } from "./in-memory.ts";

const POD = ["spec", "template", "spec"];
const CONTAINER = [...POD, "containers", 0];
const defaults = {
  replicaCount: 1,
  revisionHistoryLimit: 1,
  image: { repository: "nginx", tag: "" },
  metrics: { image: { tag: "1.25" } },
  podAnnotations: {},
  resources: {},
  extraEnv: [],
};

function changed(steps: Step[], wanted: unknown, found: unknown): RawLiveChange {
  const field = formatField({ steps, wanted }, {});
  return {
    ...{ address: "helm_release.r", type: "helm_release", path: field.slice(1), field, wanted, found },
    ...{ cause: "manual", fate: "left", evidence: "", release: { name: "r", namespace: "n", revision: 1 } },
    object: { apiVersion: "apps/v1", kind: "Deployment", name: "shop" },
    patchTarget: { field: { steps, wanted } } as RawLiveChange["patchTarget"],
  };
}

const image = changed([...CONTAINER, "image"], "nginx:1.25", "nginx:1.27");

test.each<[RawLiveChange, Step[], unknown]>([
  [image, ["image", "tag"], "1.27"],
  [changed([...CONTAINER, "image"], "nginx:1.25", "mirror/nginx:1.25"), ["image", "repository"], "mirror/nginx"],
  [changed(["spec", "replicas"], 1, 0), ["replicaCount"], 0],
  [changed([...CONTAINER, "resources", "limits", "cpu"], undefined, "2"), ["resources", "limits", "cpu"], "2"],
  [changed(["spec", "template", "metadata", "annotations", "a/b"], undefined, "c"), ["podAnnotations", "a/b"], "c"],
  [changed([...CONTAINER, "env", 1], undefined, { name: "A" }), ["extraEnv"], [{ name: "A" }]],
])("the first lead for %#", (change, steps, to) => {
  expect(valuesToTry(change, {}, { defaults })[0]).toMatchObject({ steps, to });
});

const VALUES = { values: ['image:\n  tag: "1.25"\n'] };
const SET = { set: [{ name: "image.tag", value: "1.25" }], ...VALUES };

test.each<[string, string, object, Files?]>([
  ["yamlencode()", 'values = [yamlencode({ image = { tag = "«1.25→1.27»" } })]', VALUES],
  [
    "a heredoc",
    'values = [<<-EOT\n    ---\n    name: ${data.a.b.c}\n    image:\n      tag: "«1.25→1.27»"\n  EOT\n  ]',
    VALUES,
  ],
  ["a quoted string", "values = [\"image: {tag: '«1.25→1.27»'}\"]", VALUES],
  ["a file", 'values = [file("v.yaml")]', VALUES, { "app/v.yaml": 'image:\n  tag: "«1.25→1.27»" # pinned\n' }],
  [
    "the argument of a template",
    'values = [templatefile("v.yaml", { tag = "«1.25→1.27»", on = true })]',
    VALUES,
    { "app/v.yaml": '%{ if on }\na: 1\n%{ endif }\nimage:\n  tag: "${tag}"\n' },
  ],
  [
    "the text of a template",
    'values = [templatefile("v.yaml", { a = 1 })]',
    VALUES,
    { "app/v.yaml": 'a: ${a}\nimage:\n  tag: "«1.25→1.27»"\n' },
  ],
  [
    "a set, which wins",
    'values = [yamlencode({ image = { tag = "1.25" } })]\n  set = [{ name = "image.tag", value = "«1.25→1.27»" }]',
    SET,
  ],
  ["a set block", 'set {\n    name  = "image.tag"\n    value = "«1.25→1.27»"\n  }', { set: SET.set }],
  [
    "a new key",
    'values = [file("v.yaml")]',
    { values: ["a: 1\n"] },
    { "app/v.yaml": 'a: 1\n«→image:\n  tag: "1.27"\n»' },
  ],
  ["new values", 'name = "r"«→\n  values = [yamlencode({\n    image = {\n      tag = "1.27"\n    }\n  })]»', {}],
])("writes a tag into %s", (_, body, release, files) => {
  const [before, after] = beforeAndAfter({ "app/main.tf": `resource "helm_release" "r" {\n  ${body}\n}\n`, ...files });
  const given = { changes: [image], chart: { defaults, objects: [] } };
  expect(kept(before, resourceChange("helm_release.r", release, release), given)).toEqual(after);
});

test("a rendering must have the live value, and no other change that is not random", () => {
  const rendering = (replicas: number, password: string, limit = 1): object[] => [
    { kind: "Deployment", metadata: { name: "shop" }, spec: { replicas, revisionHistoryLimit: limit } },
    { kind: "Secret", metadata: { name: "shop" }, data: { password } },
  ];
  const parked = changed(["spec", "replicas"], 1, 0);
  const before = [rendering(1, "a"), rendering(1, "b")];
  expect([rendering(0, "c"), rendering(1, "c")].map((one) => rendersAsFound(one, parked))).toEqual([true, false]);
  expect(fieldsMoved(before, rendering(0, "c"), [parked])).toEqual([]);
  expect(fieldsMoved(before, rendering(0, "c", 0), [parked])).toEqual(["Deployment/shop.spec.revisionHistoryLimit"]);
});

test("tries first a value that was set by hand, if the field shows it", () => {
  const change = changed([...CONTAINER, "env"], undefined, [{ name: "MODE", value: "safe" }]);
  const release = { name: "r", namespace: "n", revision: 1, madeBy: 2 };
  const given = { app: { mode: "safe" }, login: "not-in-the-field" };
  const leads = valuesToTry({ ...change, release }, {}, { defaults, given });
  expect(leads.map(({ steps }) => steps)).toEqual([["app", "mode"], ["extraEnv"]]);
});

test.each([
  ["for", '"for"'],
  ["${a}", '"$${a}"'],
])("the key %s stays a plain key in new values", (key, written) => {
  const files = { "app/main.tf": 'resource "helm_release" "r" {\n  name = "r"\n}\n' };
  const chart = { defaults: { [key]: "nginx:1.25" }, objects: [] };
  expect(kept(files, resourceChange("helm_release.r", {}, {}), { chart, changes: [image] })).toEqual({
    "app/main.tf": expect.stringContaining(`${written} = "nginx:1.27"`),
  });
});
