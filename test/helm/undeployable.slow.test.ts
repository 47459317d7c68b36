import { expect, test } from "vitest";
import { subchartTemplates } from "../../src/provider/helm-subcharts.ts";
import { helm } from "../chart/install.ts";
import { sync } from "../reconcile/fleets.ts";
import { createNamespace, createRepository, kubectl } from "../support/index.ts";
import { chart, read, release, SETTINGS, stack } from "./releases.ts";

function crd(group: string, ...fields: string[]): string {
  const properties = Object.fromEntries(fields.map((name) => [name, { type: "string" }]));
  const version = {
    name: "v1",
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: "object", properties } },
  };
  return JSON.stringify({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `things.${group}` },
    spec: { group, scope: "Namespaced", names: { kind: "Thing", plural: "things" }, versions: [version] },
  });
}

test("edits that no upgrade deploys are held: in crds/, under reuse_values, and in a file:// dependency", async () => {
  const namespace = await createNamespace();
  const group = `${namespace}.example.com`;
  const code = (values: object) =>
    stack("a", release(namespace, "app", values, "reuse_values = true\n  dependency_update = true"));
  const described = (version: string) => ({
    "a/chart/Chart.yaml": `apiVersion: v2\nname: app\nversion: ${version}
dependencies: [{ name: lib, version: 1.0.0, repository: "file://../../lib" }]\n`,
  });
  const part = SETTINGS.replace("{{ .Release.Name }}", "lib");
  const repo = createRepository({
    ...{ ...chart("a/chart"), ...described("1.0.0"), ...chart("lib", { part }), ...code({ greeting: "one" }) },
    ".gitignore": "charts/\nChart.lock\n.terraform*\n*.tfstate*\n",
    "lib/Chart.yaml": "apiVersion: v2\nname: lib\nversion: 1.0.0\n",
    "a/chart/crds/things.yaml": crd(group, "size", "shape"),
  });
  expect((await sync(repo)).states).toEqual({ a: "converged" });
  expect(await subchartTemplates({ path: repo.path("a/chart"), form: "directory", inRepository: false })).toEqual([
    part,
  ]);

  repo.commit({
    "a/chart/crds/things.yaml": crd(group, "size"),
    "a/chart/values.yaml": "greeting: other\ncolour: green\ntag: '1.25'\n",
    "lib/templates/part.yaml": `${part}  added: text\n`,
  });
  expect((await sync(repo)).of("a").hold?.objections).toMatchObject([
    { commands: ["kubectl apply --server-side --force-conflicts -f a/chart/crds/things.yaml"] },
    { reason: expect.stringContaining("new defaults (colour)") },
    { commands: ["helm dependency update a/chart"] },
  ]);

  await kubectl(["apply", "--server-side", "--force-conflicts", "-f", repo.path("a/chart/crds/things.yaml")]);
  await helm(["dependency", "update", "--skip-refresh", repo.path("a/chart")]);
  repo.commit({ "a/chart/values.yaml": "greeting: other\ncolour: red\ntag: '1.25'\n" });
  expect((await sync(repo)).of("a").why).toMatch(/not the one deployed \(ConfigMap lib\).*raise the chart's version/);

  repo.commit(described("1.0.1"));
  expect((await sync(repo)).states).toEqual({ a: "converged" });
  expect(await read(namespace, "configmap/lib", ".data.added")).toBe("text");

  const things = "a/chart/crds/things.yaml";
  repo.commit({ [things]: crd(group, "size", "weight") });
  await kubectl(["apply", "--server-side", "--force-conflicts", "-f", repo.path(things)]);
  expect((await sync(repo)).states).toEqual({ a: "converged" });
  repo.commit({ [things]: crd(group, "size") });
  expect((await sync(repo)).of("a").why).toContain("Helm never upgrades those");
  await kubectl(["delete", "crd", `things.${group}`]);
});
