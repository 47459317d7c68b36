import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { BACKEND, configMap, edit, manifestMap, pathOf } from "../drift/fixtures.ts";
import { chart, release } from "../helm/releases.ts";
import { api, createNamespace, createRepository, engineEnv, kubectl, succeed, uniqueName } from "../support/index.ts";
import { engine, sync } from "./fleet.ts";

test("an import that moves a resource keeps its live changes, and one of a hand-made object passes", async () => {
  const namespace = await createNamespace("imports");
  const source = (name: string): string => configMap(name, namespace, '{ color = "blue", size = "1" }');
  const repo = createRepository({ "app/main.tf": BACKEND + source("retyped") + source("moved") });
  await sync(repo);
  await engine(repo, "app", "state", "rm", "kubernetes_config_map.moved");
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "retyped"), { data: { size: null } });
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "moved"), { data: { color: "red" } });
  await kubectl(["-n", namespace, "create", "configmap", "made", "--from-literal=color=red"]);
  const imports = ["retyped", "moved", "made"].map(
    (name) => `${source(name).replace("kubernetes_config_map", "kubernetes_config_map_v1")}
import {
  to = kubernetes_config_map_v1.${name}
  id = "${namespace}/${name}"
}\n`,
  );
  const removed = "removed {\n  from = kubernetes_config_map.retyped\n  lifecycle { destroy = false }\n}\n";
  repo.commit({ "app/main.tf": BACKEND + imports.join("") + removed });

  expect((await sync(repo)).reasons).toEqual([
    expect.stringMatching(/data.color of ConfigMap \S+\/moved is "red" \(set by kubectl-edit/),
    expect.stringMatching(/data.size of ConfigMap \S+\/retyped was removed/),
  ]);
  expect((await api(pathOf(namespace, "configmaps", "moved"))).data).toMatchObject({ color: "red" });
});

test("an import of a manifest, a release or another provider's resource does not undo a live change", async () => {
  const namespace = await createNamespace("imports");
  const policy = uniqueName("policy");
  const yaml = (name: string): string => `resource "kubectl_manifest" "${name}" {
  yaml_body = yamlencode({
    apiVersion = "v1", kind = "ConfigMap", data = { soup = "tomato" }
    metadata   = { name = "${name}", namespace = "${namespace}" }
  })
}\n`;
  const code = `${BACKEND}${manifestMap("manifest", namespace)}${yaml("yaml")}${release(namespace, "app", {})}
resource "vault_policy" "read" {
  name   = "${policy}"
  policy = "# from git"
}\n`;
  const repo = createRepository({ "app/main.tf": code, ...chart("app/chart") });
  await engine(repo, "app", "apply", "-auto-approve");
  rmSync(repo.path("app/terraform.tfstate"));
  await kubectl(["-n", namespace, "create", "configmap", "made", "--from-literal=soup=leek"]);
  for (const name of ["manifest", "yaml"])
    await edit("kubectl-edit", pathOf(namespace, "configmaps", name), { data: { soup: "onion" } });
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "app"), { data: { colour: "green" } });
  repo.commit({ "hot.txt": "# hot fix" });
  await succeed("vault", ["policy", "write", policy, repo.path("hot.txt")], { env: engineEnv() });
  const imports = Object.entries({
    "kubernetes_manifest.manifest": `apiVersion=v1,kind=ConfigMap,namespace=${namespace},name=manifest`,
    "kubectl_manifest.yaml": `v1//ConfigMap//yaml//${namespace}`,
    "kubectl_manifest.made": `v1//ConfigMap//made//${namespace}`,
    "helm_release.app": `${namespace}/app`,
    "vault_policy.read": policy,
  }).map(([to, id]) => `import {\n  to = ${to}\n  id = "${id}"\n}\n`);
  repo.commit({ "app/imports.tf": yaml("made") + imports.join("") });

  const { reasons, plan, approval } = await sync(repo);
  expect(plan?.live?.map(({ address, path, fate }) => `${address} ${path} ${fate}`).sort()).toEqual([
    "helm_release.app data.colour undone",
    "kubectl_manifest.yaml data.soup undone",
    "kubernetes_manifest.manifest manifest.data.soup undone",
    "vault_policy.read policy undone",
  ]);
  expect(reasons).toHaveLength(4);
  await repo.holdfast(["approve", approval as string]);
  expect((await sync(repo)).state).toBe("converged");
});
