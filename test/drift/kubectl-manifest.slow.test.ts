/** `kubectl_manifest` on the real provider: heals, kills, the daemon and a first contact. */
import { expect, test } from "vitest";
import { killTree } from "../../lab/chaos/kill.ts";
import { keelUpdate } from "../../lab/stand-ins/keel.ts";
import { ask, gate, runs, sync } from "../reconcile/fleets.ts";
import { serve } from "../server/served.ts";
import { api, createNamespace, createRepository, engineEnv, kubectl, lab, succeed } from "../support/index.ts";
import { BACKEND, converge, drift, edit, pathOf } from "./fixtures.ts";
import { configMapOf, deploymentOf, kubectlManifest } from "./kubectl-fixtures.ts";

const HEALING = 'stacks:\n  - match: "**"\n    heal: true\n';

test("a heal puts back manual edits and deleted objects, and leaves a controller's field and an ignored one", async () => {
  const namespace = await createNamespace();
  const [configMap, deployment] = ["configmaps", "deployments"].map((plural) => pathOf.bind(null, namespace, plural));
  const repository = createRepository({
    "holdfast.yaml": HEALING,
    "app/main.tf": [
      BACKEND,
      ...["edited", "labelled", "gone"].map((name) => kubectlManifest(name, configMapOf(name, namespace))),
      kubectlManifest("web", deploymentOf("web", namespace)),
      kubectlManifest("tuned", configMapOf("tuned", namespace, { a: "1", b: "1" }), 'ignore_fields = ["data.b"]'),
    ].join(""),
  });
  await converge(repository);
  await edit("kubectl-edit", configMap("edited"), { data: { color: "red" } });
  await edit("kubectl-label", configMap("labelled"), { metadata: { labels: { parked: "yes" } } });
  await edit("kubectl-edit", configMap("tuned"), { data: { a: "2", b: "2" } });
  await api(configMap("gone"), { method: "DELETE" });
  await keelUpdate(lab.cluster, namespace, "web", "1.27");
  await kubectl(["scale", "-n", namespace, "deployment/web", "--replicas=0"]);

  expect((await sync(repository)).of("app").why).toContain("healed 5 findings");
  for (const name of ["edited", "gone"]) expect((await api(configMap(name))).data).toEqual({ color: "blue" });
  expect((await api(configMap("labelled"))).metadata.labels).toBeUndefined();
  expect((await api(configMap("tuned"))).data).toEqual({ a: "1", b: "2" });
  const pod = { spec: { containers: [{ image: "nginx:1.27" }] } };
  expect((await api(deployment("web"))).spec).toMatchObject({ replicas: 1, template: pod });
});

test("after a kill, one sync takes over the dead run's objects, and nobody else's", async () => {
  const namespace = await createNamespace();
  const group = `${namespace}.example.com`;
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  const definition = {
    ...{ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
    metadata: { name: `widgets.${group}` },
    spec: { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions },
  };
  const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "one", namespace } };
  const [ours, theirs] = [gate(), gate()];
  const later = "depends_on = [terraform_data.script]";
  const repository = createRepository({
    "ours/main.tf": [
      BACKEND,
      kubectlManifest("client", configMapOf(namespace, undefined), "force_new = true"),
      kubectlManifest("server", configMapOf("server", namespace), "server_side_apply = true"),
      runs(ours.command, { after: "kubectl_manifest.client, kubectl_manifest.server" }),
      kubectlManifest("definition", definition, later),
      kubectlManifest("widget", widget, "depends_on = [kubectl_manifest.definition]"),
    ].join(""),
    "theirs/main.tf": [
      BACKEND + runs(theirs.command) + kubectlManifest("taken", configMapOf("taken", namespace), later),
      kubectlManifest("by_hand", configMapOf("by-hand", namespace), `${later}\nserver_side_apply = true`),
    ].join(""),
    "holdfast.yaml": `parallelism: 2\nledger: { kubernetes: { namespace: ${namespace} } }\n`,
  });
  const killed = repository.spawn(["sync"]);
  await Promise.all([ours.reached(), theirs.reached()]);
  const body = configMapOf("by-hand", namespace, { color: "red" });
  const asKubectl = { method: "PATCH", body, contentType: "application/apply-patch+yaml" };
  await api(`${pathOf(namespace, "configmaps", "by-hand")}?fieldManager=kubectl`, asKubectl);
  killTree(killed.pid);
  await killed.done;
  // With the engines' output goes the knowledge of which creates had begun.
  repository.write({ ".git/holdfast": null, "ours/terraform.tfstate": null });
  for (const { open } of [ours, theirs]) open();
  const paths = [pathOf("default", "configmaps", namespace), pathOf(namespace, "configmaps", "server")];
  const uids = () => Promise.all(paths.map(async (path) => (await api(path)).metadata.uid));
  const before = await uids();
  await kubectl(["create", "configmap", "taken", "-n", namespace, "--from-literal=color=red"]);

  const result = await sync(repository);
  expect(result.states, result.stderr).toEqual({ ours: "converged", theirs: "held" });
  expect(result.of("theirs").why).toContain("taken exists, but the interrupted run did not write it");
  expect(result.of("theirs").why).toContain("by-hand was applied during the interrupted run, with other content");
  expect(await uids()).toEqual(before);
  expect((await api(pathOf(namespace, "configmaps", "taken"))).data).toEqual({ color: "red" });
});

test("the first sync of a stack that was applied by hand holds a live change, and not the unapplied code", async () => {
  const namespace = await createNamespace();
  const files = (mode: string) => ({
    "app/main.tf": `${BACKEND}provider "kubectl" {
  load_config_file       = false
  host                   = "${lab.cluster.server}"
  token                  = "${lab.cluster.token}"
  cluster_ca_certificate = ${JSON.stringify(lab.cluster.ca)}
}
${kubectlManifest("web", deploymentOf("web", namespace, { mode }))}`,
  });
  const repository = createRepository(files("live"));
  const options = { cwd: repository.path("app"), env: engineEnv() };
  await succeed("tofu", ["init"], options);
  await succeed("tofu", ["apply", "-auto-approve"], options);
  await keelUpdate(lab.cluster, namespace, "web", "1.27");
  repository.commit(files("test"));

  const image = { path: "spec.template.spec.containers.0.image", cause: "controller", actor: "keel" };
  expect((await drift(repository)).stack("app").findings).toMatchObject([image]);
  expect((await sync(repository)).of("app").hold?.objections).toMatchObject([{ guard: "revert", finding: image }]);
});

test("the daemon's watch sees an edit to an object from kubectl_path_documents", async () => {
  const namespace = await createNamespace();
  const origin = createRepository({
    "app/yaml/one.yaml": JSON.stringify(configMapOf("one", namespace)),
    "app/main.tf": `${BACKEND}data "kubectl_path_documents" "all" { pattern = "\${path.module}/yaml/*.yaml" }
resource "kubectl_manifest" "all" {
  for_each  = data.kubectl_path_documents.all.manifests
  yaml_body = each.value
}\n`,
  });
  const daemon = await serve(origin.dir);
  await daemon.reaches("app", "converged");
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "one"), { data: { color: "red" } });
  await daemon.reaches("app", "drifted");
  await daemon.process.kill();
});

test("an update that failed is sent again, though the provider plans clean after it, and shows no secret", async () => {
  const namespace = await createNamespace();
  const files = (password: string) => {
    const manifest = JSON.stringify(deploymentOf("web", namespace, { mode: password })).replace("MODE", "DB_PASSWORD");
    return { "app/main.tf": BACKEND + kubectlManifest("web", JSON.parse(manifest)) };
  };
  const repository = createRepository(files("first-value"));
  await converge(repository);
  // The server refuses the update for as long as the Deployment has a shorter `progressDeadlineSeconds`.
  const path = pathOf(namespace, "deployments", "web");
  const slow = files("second-value")["app/main.tf"].replace("replicas:", "minReadySeconds: 700\n  replicas:");
  repository.commit({ "app/main.tf": slow });
  const failed = await ask(repository, ["sync"], { KUBECTL_PROVIDER_APPLY_RETRY_COUNT: "0" });
  expect(failed.of("app").why).toContain("is invalid");
  expect(JSON.stringify(failed) + (await repository.holdfast(["logs", "app"])).stdout).not.toMatch(
    /(first|second)-value/,
  );

  await edit("kubectl-edit", path, { spec: { progressDeadlineSeconds: 800 } });
  await converge(repository);
  expect((await api(path)).spec).toMatchObject({ minReadySeconds: 700 });
});
