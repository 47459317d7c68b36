import { describe, expect, test } from "vitest";
import { sha256 } from "../../src/base/digest.ts";
import { isMarked } from "../../src/drift/finding.ts";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { differencesOf, formatAttribute } from "../../src/provider/differences.ts";
import { identityOf } from "../../src/provider/identity.ts";
import { applyRemoves } from "../../src/provider/kubectl-apply.ts";
import { asFound, asManifestChange } from "../../src/provider/kubectl-change.ts";
import { hasDrifted, refreshSaw } from "../../src/provider/kubectl-fingerprint.ts";
import { declaredManifest, isIgnored } from "../../src/provider/kubectl-manifest.ts";

const TYPE = "kubectl_manifest";
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const changeOf = (values: object) =>
  ({ type: TYPE, mode: "managed", change: { actions: ["no-op"], before: values, after: values } }) as ResourceChange;

function objectOf(spec: object, owners: Record<string, object> = {}, rest: object = {}): KubeObject {
  const managedFields = Object.entries(owners).map(([manager, owned]) => ({
    ...{ manager, operation: manager === "kubectl" ? ("Apply" as const) : ("Update" as const) },
    fieldsV1: { "f:spec": owned },
  }));
  return { apiVersion: "apps/v1", metadata: { name: "web", uid: "u", managedFields, ...rest }, spec };
}

describe("the fields that differ", () => {
  const [a, b] = [{ name: "a" }, { name: "b" }];
  test.each<[string, string, object, string[], Record<string, object>?]>([
    ["a default", "{ ports: [{ port: 80 }] }", { ports: [{ port: 80, protocol: "TCP" }], type: "x" }, []],
    ["a zero that the server leaves out", "{ paused: false, env: [], x: null }", {}, []],
    ["an empty map that the server fills", "{ strategy: {} }", { strategy: { type: "Recreate" } }, []],
    ["YAML 1.1", "{ mode: 0644, ok: yes, day: 2024-01-01 }", { mode: 420, ok: true, day: "2024-01-01" }, []],
    ["an amount", "{ limits: { cpu: 0.5 } }", { limits: { cpu: "500m" } }, []],
    ["a version that looks like one", '{ version: "1.1" }', { version: "1.10" }, ["spec.version"]],
    ["a zero that was raised", "{ replicas: 0 }", { replicas: 2 }, ["spec.replicas"]],
    ["a removed field", "{ a: { b: 1 } }", {}, ["spec.a.b"]],
    ["a list of scalars", "{ args: [a] }", { args: ["a", "b"] }, ["spec.args"]],
    ["a removed element", "{ env: [{ name: a }, { name: b }] }", { env: [b] }, ["spec.env"]],
    ["a shifted element", "{ env: [{ name: b, v: 1 }] }", { env: [a, { ...b, v: 2 }] }, ["spec.env.0.v", "spec.env"]],
    ["a controller's addition", "{ a: 1 }", { a: 1, b: 2 }, [], { operator: { "f:b": {} } }],
    ["a person's", "{ a: 1 }", { a: 1, b: { c: 2, d: 3 } }, ["spec.b.c"], { "kubectl-edit": { "f:b": { "f:c": {} } } }],
  ])("%s", (_name, spec, live, paths, owners) => {
    const values = { yaml_body: `metadata: { name: web }\nspec: ${spec}\nstatus: { a: 1 }\n---\nspec: second` };
    const found = asFound(declaredManifest(values), objectOf(live, owners), (name) => name.startsWith("kubectl"));
    const differences = differencesOf(asManifestChange(changeOf(values), found));
    expect(differences.map(({ steps }) => formatAttribute(TYPE, steps))).toEqual(paths);
  });
});

test.each<[object, object]>([
  [{}, { manager: "HashiCorp", force: false }],
  [{ field_manager: "gitops" }, { manager: "HashiCorp" }],
  [{ server_side_apply: true }, { manager: "kubectl" }],
  [
    { server_side_apply: true, field_manager: "gitops", force_conflicts: true },
    { manager: "gitops", force: true },
  ],
  [{ id: "/api/v1/namespaces/default/things/web" }, { object: { namespace: "default" } }],
])("%j is %j", (values, identity) => {
  expect(identityOf(TYPE, { api_version: "v1", kind: "Thing", name: "web", ...values })).toMatchObject(identity);
});

test("a Namespace is in none, whatever its YAML says", () => {
  const values = { api_version: "v1", kind: "Namespace", name: "web", namespace: "web", id: "/api/v1/namespaces/web" };
  expect(identityOf(TYPE, values)?.object).not.toHaveProperty("namespace");
});

test("`ignore_fields` covers a field and what is below it", () => {
  const paths = ["spec.env", "spec.env.0.value", "spec.envFrom", "spec"];
  expect(paths.map((path) => isIgnored({ ignore_fields: ["spec.env"] }, path))).toEqual([true, true, false, false]);
});

test("a Secret's data is hidden even where `sensitive_fields` lists something else", () => {
  const change = asManifestChange(changeOf({ kind: "Secret", sensitive_fields: ["a.b", "a", "c.d"] }));
  const fields = ["data.pin", "a.z", "c", "c.e", "type"];
  const hidden = fields.filter((field) => isMarked(change, "after", ["manifest", ...field.split(".")]));
  expect(hidden).toEqual(["data.pin", "a.z", "c"]);
});

describe("whether an apply removes an added element", () => {
  const spec = { env: [{ name: "a" }] };
  const element = { "f:env": { 'k:{"name":"a"}': {} } };
  const applied = { annotations: { [LAST_APPLIED]: JSON.stringify({ spec }) } };
  test.each<[string, boolean, KubeObject, boolean]>([
    ["of a merged list", false, objectOf(spec, { k9s: element }), false],
    ["of an atomic list", false, objectOf(spec, { k9s: { "f:env": {} } }), true],
    ["of a custom resource", false, { ...objectOf(spec, { k9s: element }), apiVersion: "example.com/v1" }, true],
    ["that `kubectl apply` sent", false, objectOf(spec, { k9s: element }, applied), true],
    ["on the server, another's", true, objectOf(spec, { k9s: element }), false],
    ["on the server, in the provider's name", true, objectOf(spec, { kubectl: element }), true],
  ])("%s", (_name, server_side_apply, live, removed) => {
    expect(applyRemoves({ server_side_apply }, live, ["spec", "env", 0])).toBe(removed);
  });
});

test.each([
  ["alekc", `spec.args.#=${sha256("1")}\nspec.args.0=${sha256("a")}`],
  ["gavinbunney", sha256("spec.args.#=1\nspec.args.0=a")],
])("%s's hash shows which object a refresh saw", (_name, live_manifest_incluster) => {
  const yaml_body = "spec: { args: [a], replicas: 1 }";
  const values = { yaml_body, live_manifest_incluster, live_uid: "u", ignore_fields: ["spec.replicas"] };
  expect(refreshSaw(values, objectOf({ args: ["a"], replicas: 3, other: 1 }))).toBe(true);
  expect(refreshSaw(values, objectOf({ args: ["a", "b"] }))).toBe(false);
  expect(refreshSaw(values, objectOf({ args: ["a"] }, {}, { uid: "new" }))).toBe(false);
});

test.each<[object, boolean]>([
  [{ yaml_incluster: "a", live_manifest_incluster: "a" }, false],
  [{ yaml_incluster: "a", live_manifest_incluster: "b" }, true],
  [{ drift: "" }, false],
  [{ drift: "spec:\n  replicas: <drift>\n" }, true],
])("each version of the provider tells whether its refresh found drift: %j", (values, drifted) => {
  expect(hasDrifted(values)).toBe(drifted);
});
