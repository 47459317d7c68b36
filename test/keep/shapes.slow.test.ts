// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's templates
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { vaultRequest } from "../../lab/vault.ts";
import { BACKEND, configMap, converge, deployment, drift, edit, pathOf } from "../drift/fixtures.ts";
import { configMapOf, deploymentOf, kubectlManifest } from "../drift/kubectl-fixtures.ts";
import { chart, release, SETTINGS } from "../helm/releases.ts";
import { api, createNamespace, createRepository, kubectl, lab, temporaryDirectory } from "../support/index.ts";
import { editsIn, keep } from "./fixtures.ts";

test("keeps what people do with kubectl, in typed resources, in YAML and in another provider", async () => {
  const namespace = await createNamespace();
  const each = configMap("each", namespace, "{ color = each.value }").replace('= "each"', "= each.key");
  const fleet = createRepository({
    "app/main.tf": [
      `${BACKEND}locals {\n  tag = "1.25"\n}\n`,
      deployment("typed", '"typed"', `"${namespace}"`),
      kubectlManifest("yaml", deploymentOf("yaml", namespace, { image: "nginx:${local.tag}" })),
      each.replace("{\n", '{\n  for_each = { a = "blue", b = "blue", c = "blue" }\n'),
      `resource "vault_policy" "it" {\n  name   = "${namespace}"\n  policy = file("policy.hcl")\n}\n`,
    ].join("\n"),
    "app/policy.hcl": "# first\n",
  });
  await converge(fleet);
  const sidecar = { name: "debug", image: "busybox:1", command: ["sleep", "1d"], ports: [{ containerPort: 81 }] };
  for (const name of ["typed", "yaml"]) {
    const set = (...args: string[]) =>
      kubectl(["--namespace", namespace, "set", args[0] ?? "", `deployment/${name}`, ...args.slice(1)]);
    await set("image", "app=nginx:1.27");
    await set("env", "MODE=test", "DEBUG=on");
    await set("resources", "--requests=memory=64Mi");
    const spec = { nodeSelector: { disk: "ssd" }, containers: [sidecar] };
    await edit("kubectl-edit", pathOf(namespace, "deployments", name), { spec: { paused: true, template: { spec } } });
  }
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "a"), { data: { color: "red" } });
  await api(pathOf(namespace, "configmaps", "b"), { method: "DELETE" });
  await vaultRequest(lab.vault, `sys/policies/acl/${namespace}`, { policy: "# second\n" });

  const { unresolved } = await keep(fleet, "app");
  expect(unresolved).toMatchObject([
    { address: "kubernetes_deployment_v1.typed", path: "spec.paused", reason: expect.stringContaining("no argument") },
  ]);
  await kubectl(["--namespace", namespace, "rollout", "resume", "deployment/typed"]);
  expect(editsIn(fleet)).toEqual(
    expect.arrayContaining(['+tag = "1.27"', '+for_each = { a = "red", c = "blue" }', "+# second", "+paused: true"]),
  );
  fleet.commit({}, "Keep them");
  const { json } = await fleet.holdfast(["sync", "--json"]);
  expect(json).toMatchObject({
    stacks: [{ state: "converged", plan: { changes: [{ address: "kubectl_manifest.yaml" }] } }],
  });
  expect((await drift(fleet)).code).toBe(0);
});

test("a dry run keeps text of several lines, split documents, a subchart's default and a deleted policy, in a copy", async () => {
  const namespace = await createNamespace();
  const documents = (name: string, source: string, each: string) => `
data "kubectl_path_documents" "${name}" {
  pattern = "\${path.module}/${name}/*.yaml"
  vars    = { color = "blue" }
}
resource "kubectl_manifest" "${name}" {
  for_each  = ${source}
  yaml_body = ${each}
}
`;
  const yaml = (name: string, color: string) => stringify(configMapOf(name, namespace, { color }));
  const log = join(temporaryDirectory(), "edits");
  const fleet = createRepository({
    "app/main.tf": [
      'terraform {\n  backend "local" { path = "../../outside.tfstate" }\n}\n',
      kubectlManifest("text", configMapOf("text", namespace, { conf: "listen 8080 default;\nworkers one only;\n" })),
      documents("docs", "data.kubectl_path_documents.docs.manifests", "each.value"),
      documents("keyed", "toset(data.kubectl_path_documents.keyed.documents)", "each.key"),
      release(namespace, "app", {}),
      `resource "vault_policy" "it" {\n  name   = "${namespace}"\n  policy = "# first"\n}\n`,
    ].join("\n"),
    "app/docs/all.yaml": `---\n${yaml("one", "blue")}---\n${yaml("two", "blue")}---\n${yaml("three", "${color}")}`,
    "app/keyed/all.yaml": yaml("keyed", "blue"),
    ...chart("app/chart", {}),
    "app/chart/charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
    "app/chart/charts/sub/values.yaml": "greeting: hi\ncolour: teal\n",
    "app/chart/charts/sub/templates/settings.yaml": SETTINGS,
  });
  fleet.commit({
    "holdfast.yaml": `stacks: [{ match: app, hooks: { before: "git -C ${fleet.dir} diff --name-only >> ${log}" } }]\n`,
  });
  await converge(fleet);
  const edits = {
    ...{ text: { conf: "listen 8080 default;\nworkers two or more;\n" }, app: { greeting: "hey" } },
    ...{ two: { color: "red" }, three: { color: "pink" }, keyed: { color: "red" } },
  };
  for (const [name, data] of Object.entries(edits))
    await edit("kubectl-edit", pathOf(namespace, "configmaps", name), { data });
  const headers = { "x-vault-token": lab.vault.token };
  await fetch(`${lab.vault.address}/v1/sys/policies/acl/${namespace}`, { method: "DELETE", headers });

  const { kept, unresolved, patch = "" } = await keep(fleet, "--dry-run", "app");
  expect(unresolved).toMatchObject([{ file: "app/main.tf", reason: expect.stringContaining("over `manifests`") }]);
  expect([kept.length, readFileSync(log, "utf8"), fleet.git("status", "--porcelain")]).toEqual([5, "", ""]);
  writeFileSync(log, patch);
  fleet.git("apply", log);
  expect(editsIn(fleet)).toEqual(
    expect.arrayContaining([
      "+workers two or more;",
      "+color: red",
      '+vars    = { color = "pink" }',
      '-policy = "# first"',
    ]),
  );
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "keyed"), { data: { color: "blue" } });
  fleet.commit({}, "Keep them");
  await converge(fleet);
  expect((await drift(fleet)).code).toBe(0);
  expect((await api(pathOf(namespace, "configmaps", "app"))).data).toEqual({ greeting: "hey", colour: "teal" });
});
