import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { subchartTemplates } from "../../src/provider/helm-subcharts.ts";
import { helm } from "../chart/install.ts";
import { sync } from "../reconcile/fleets.ts";
import { createNamespace, createRepository, kubectl } from "../support/index.ts";
import { listenOnLoopback } from "../support/server.ts";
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

test("edits that no upgrade deploys are held: in crds/, under reuse_values, in a file:// dependency, and in a remote chart's CRDs", async () => {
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

  // The chart moves to a server, with a new field in its CRD and a further CRD that is a template.
  const source = createRepository({
    ...chart("app", { settings: SETTINGS, crd: crd(`more.${group}`, "size") }),
    "app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 2.0.0\n",
    "app/crds/things.yaml": crd(group, "size", "weight", "height"),
  });
  await helm(["package", source.path("app"), "--destination", source.dir]);
  const archive = readFileSync(source.path("app-2.0.0.tgz"));
  const url = `${await listenOnLoopback(createServer((_, response) => response.end(archive)))}/app-2.0.0.tgz`;
  repo.commit(stack("a", release(namespace, "app", { greeting: "one" }).replace(/".*\/chart"/, `"${url}"`)));
  expect((await sync(repo)).of("a").hold?.objections).toMatchObject([
    {
      reason: expect.stringContaining(`lacks (things.${group}),`),
      commands: [expect.stringContaining(`helm show crds ${url}`)],
    },
  ]);
  await kubectl(["apply", "--server-side", "--force-conflicts", "-f", source.path("app/crds/things.yaml")]);
  expect((await sync(repo)).states).toEqual({ a: "converged" });
  await kubectl(["delete", "crd", `things.more.${group}`]);
  await kubectl(["delete", "crd", `things.${group}`]);
});
