import { homedir } from "node:os";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import {
  api,
  createNamespace,
  createRepository,
  holdfast,
  kubectl,
  lab,
  privateControlPlane,
  request,
  run,
  succeed,
} from "../support/index.ts";

test("runs the CLI that the sources build", async () => {
  expect((await holdfast(["--version"])).stdout).toBe(`${manifest.version}\n`);
});

test("gives tests the lab's kubeconfig and a home of its own", async () => {
  expect(homedir()).toBe(`${lab.directory}/home`);
  expect(await kubectl(["config", "view", "-o", "jsonpath={.clusters[*].cluster.server}"])).toBe(lab.cluster.server);
});

test.each(["tofu", "terraform"])("%s takes providers from the mirror, and from nowhere else", async (engine) => {
  const namespace = await createNamespace();
  const { dir: cwd, write } = createRepository({
    "main.tf": `resource "kubernetes_config_map_v1" "a" {\n metadata {\n name = "a"\n namespace = "${namespace}"\n }\n}`,
  });
  await succeed(engine, ["init"], { cwd });
  await succeed(engine, ["apply", "-auto-approve"], { cwd });
  expect((await api(`/api/v1/namespaces/${namespace}/configmaps/a`)).kind).toBe("ConfigMap");

  write({ "other.tf": 'resource "tls_private_key" "a" {}' });
  const { stderr } = await run(engine, ["init", "-no-color"], { cwd });
  expect(stderr.replace(/\s+/g, " ")).toContain("not found in any of the search locations");
});

test("keeps a private cluster's objects across a restart of its API server", async () => {
  const plane = await privateControlPlane();
  await kubectl(["create", "namespace", "kept"], { env: plane.env });
  await plane.stopApiServer();
  await expect(request(plane.cluster, "/version")).rejects.toThrow(/ECONNRE|socket hang up/);
  await plane.startApiServer();
  expect((await request(plane.cluster, "/api/v1/namespaces/kept")).metadata.name).toBe("kept");
});
