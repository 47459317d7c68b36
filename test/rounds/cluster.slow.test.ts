import { expect, test } from "vitest";
import { widgetCrd } from "../../lab/widget-crd.ts";
import { chart, read, release, stack } from "../helm/releases.ts";
import { ask, sync } from "../reconcile/fleets.ts";
import { api, createNamespace, createRepository, eventually, kubectl, lab } from "../support/index.ts";
import { crd, history, namesInState, newGroup, widget } from "./fixtures.ts";

const configMap = (namespace: string, name: string, value: string) => `resource "kubernetes_config_map_v1" "${name}" {
  metadata {
    name      = "${name}"
    namespace = "${namespace}"
  }
  data = { value = ${value} }
}\n`;

test("a mistyped kind applies nothing, and the right one converges with its chart in one sync", async () => {
  const [namespace, group] = [await createNamespace(), newGroup()];
  const files = (kind: string) =>
    stack("a", release(namespace, "app", {}), widget(group), widget(group, { name: "second", kind }));
  const repo = createRepository({
    "holdfast.yaml": "reuseProviders: true\n",
    "a/chart/crds/widget.yaml": JSON.stringify(widgetCrd(group)),
    ...chart("a/chart"),
    ...files("Wigdet"),
  });
  expect((await sync(repo)).of("a").why).toMatch(/no matches for kind "Wigdet".*did you mean Widget\?/s);
  expect(await read(namespace, "configmap/app", ".metadata.name")).toBe("");

  repo.commit(files("Widget"));
  expect((await sync(repo)).of("a")).toMatchObject({ state: "converged" });
  await api(`/apis/${group}/v1/widgets/second`);
  expect((await history(repo, "a")).map(({ outcome, plan }) => [outcome, plan?.counts])).toEqual([
    ["failed", undefined],
    ["applied", { create: 1 }],
    ["applied", { create: 2 }],
  ]);
});

test("on Terraform, a round leaves a live change to the next one's guards, and a lost CRD comes back", async () => {
  const [namespace, group] = [await createNamespace(), newGroup()];
  const maps = (value: string) => configMap(namespace, "patched", '"git"') + configMap(namespace, "edited", value);
  const repo = createRepository({ "holdfast.yaml": "engine: terraform\n", ...stack("a", maps('"one"')) });
  await sync(repo);
  await kubectl(["patch", "-n", namespace, "configmap/patched", "-p", '{"data":{"value":"live"}}']);
  repo.commit(stack("a", maps('"two"'), crd(group), widget(group)));
  const held = (await sync(repo)).of("a");
  expect(held.hold?.objections).toMatchObject([
    { guard: "revert", finding: { address: "kubernetes_config_map_v1.patched" } },
  ]);
  expect(namesInState(repo, "a")).toEqual(["crd", "edited", "patched"]);
  expect((await repo.holdfast(["objects"])).stdout).toMatch(/patched.*widgets|widgets.*patched/s);
  expect((await sync(repo, "--force")).states).toEqual({ a: "converged" });

  await kubectl(["delete", "crd", `widgets.${group}`]);
  expect((await sync(repo, "--force")).of("a")).toMatchObject({ state: "converged" });
  await api(`/apis/${group}/v1/widgets/widget`);
});

test("a CRD's new field and its first use converge from one commit", async () => {
  const group = newGroup();
  const files = (spec: Record<string, string>) => {
    const properties = Object.fromEntries(Object.keys(spec).map((name) => [name, { type: "string" }]));
    const schema = JSON.stringify({ type: "object", properties: { spec: { type: "object", properties } } });
    const object = widget(group).replace('"metadata"', `"spec":${JSON.stringify(spec)},"metadata"`);
    return stack("a", crd(group).replace('{"type":"object"}', schema), object);
  };
  const repo = createRepository(files({ size: "small" }));
  await sync(repo);
  repo.commit(files({ size: "small", colour: "red" }));
  expect((await sync(repo)).of("a")).toMatchObject({ state: "converged" });
  expect(await api(`/apis/${group}/v1/widgets/widget`)).toMatchObject({ spec: { colour: "red" } });
});

/** The test stands in for the operator, which writes the Secret `credentials` once the ConfigMap `request` exists. */
const readsSecret = (namespace: string) => `${configMap(namespace, "request", '"please"')}
data "kubernetes_secret_v1" "written" {
  metadata {
    name      = "credentials"
    namespace = "${namespace}"
  }
  depends_on = [kubernetes_config_map_v1.request]
}
${configMap(namespace, "copy", 'data.kubernetes_secret_v1.written.data["key"]')}`;

test("a Secret that an operator writes late is waited for, and stays masked", async () => {
  const namespace = await createNamespace();
  const repo = createRepository(stack("a", readsSecret(namespace)));
  const running = repo.spawn(["sync", "--verbose"]);
  await eventually(() => expect(running.output.stderr).toMatch(/waiting up to .* for Secret .*credentials/));
  await kubectl(["create", "secret", "generic", "-n", namespace, "credentials", "--from-literal=key=s3cr3t-value"]);
  const { code, stdout, stderr } = await running.done;
  expect(code, stdout).toBe(0);
  expect(stderr).toContain("1 created in round 2");
  expect(await read(namespace, "configmap/copy", ".data.value")).toBe("s3cr3t-value");
  expect(stdout + stderr + JSON.stringify(await history(repo, "a"))).not.toContain("s3cr3t-value");
});

test("a plan that reads a Secret too early first applies the custom resource that asks for it", async () => {
  const [namespace, group] = [await createNamespace(), newGroup()];
  const reader = readsSecret(namespace).replace(/ {2}depends_on.*\n/, "");
  const repo = createRepository(stack("a", crd(group), widget(group, { name: "credentials" }), reader));
  const running = repo.spawn(["sync"]);
  await eventually(() => expect(running.output.stderr).toMatch(/waiting up to .* for Secret /), { timeout: 200_000 });
  expect(namesInState(repo, "a").filter((name) => name !== "written")).toEqual(["crd", "credentials"]);
  await kubectl(["create", "secret", "generic", "-n", namespace, "credentials", "--from-literal=key=s3cr3t-value"]);
  expect((await running.done).stderr).toContain("2 created in round 3");
});

test("a Secret that never comes fails the run, and the next one does not wait", async () => {
  const namespace = await createNamespace();
  const repo = createRepository({
    "holdfast.yaml": "timeouts: { operator: 1s }\n",
    ...stack("a", readsSecret(namespace)),
  });
  expect((await sync(repo)).of("a").why).toMatch(/Attempt to index null value.*found no Secret .*credentials/s);
  repo.commit({ "holdfast.yaml": "timeouts: { operator: 1h }\n" });
  const again = await ask(repo, ["sync"]);
  expect(again.of("a").why).toContain("found no Secret");
  expect(again.stderr).not.toContain("waiting up to");
});

test("a provider that would fall back on the environment gets a round, and only while its argument is unknown", async () => {
  const namespace = await createNamespace();
  const files = (version: number, note: string) =>
    stack(
      "a",
      `resource "terraform_data" "cluster" {
  input            = "${lab.cluster.server}"
  triggers_replace = ${version}
}
resource "terraform_data" "note" { input = "${note}" }
provider "kubernetes" { host = terraform_data.cluster.output }
`,
      configMap(namespace, "app", '"one"'),
    );
  const repo = createRepository(files(1, "a"));
  await sync(repo);
  repo.commit(files(1, "b"));
  await sync(repo);
  repo.commit(files(2, "b"));
  expect((await sync(repo)).states).toEqual({ a: "converged" });
  expect((await history(repo, "a")).map(({ plan }) => plan?.waits)).toEqual([
    undefined,
    undefined,
    ["all that uses kubernetes must wait until its provider can be configured"],
    undefined,
  ]);
});
