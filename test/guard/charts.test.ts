import { expect, test } from "vitest";
import { data, LOCAL, sync } from "../reconcile/fleets.ts";
import { createNamespace, createRepository, kubectl } from "../support/index.ts";
import { configMap, objectsIn, uidsIn } from "./objects.ts";

/** The stack `a`, with a chart of these ConfigMaps. */
function release(namespace: string, version: number, names: string[], { more = "", beside = "" } = {}) {
  const template = (name: string) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata: { key: chart }\n`;
  return {
    "a/chart/Chart.yaml": `apiVersion: v2\nname: app\nversion: ${version}.0.0\n`,
    "a/chart/templates/all.yaml": names.map(template).join("---\n"),
    "a/main.tf": `${LOCAL}${beside}resource "helm_release" "app" {
  name      = "app"
  namespace = "${namespace}"
  chart     = "\${path.module}/chart"
  version   = "${version}.0.0"
  ${more}
}\n`,
  };
}

function kubectlMap(namespace: string, name: string): string {
  const yaml = `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n  namespace: ${namespace}\n`;
  return `resource "kubectl_manifest" "${name}" { yaml_body = ${JSON.stringify(yaml)} }\n`;
}

test("an object that leaves a chart for a block of its own, here or in another stack, keeps its uid", async () => {
  const namespace = await createNamespace();
  const repo = createRepository({ ...release(namespace, 1, ["stays", "here", "there"]), "b/main.tf": LOCAL });
  await sync(repo);
  const before = await uidsIn(namespace, "configmaps");

  repo.commit({
    ...release(namespace, 2, ["stays"], { beside: kubectlMap(namespace, "here") }),
    "b/main.tf": LOCAL + kubectlMap(namespace, "there"),
  });
  const { states, of, stdout } = await sync(repo);
  expect(states).toEqual({ a: "held", b: "held" });
  expect(of("a").why).toMatch(/there, which this revision gives to b.*here as helm_release.app, and creates it/s);

  for (const name of ["here", "there"]) {
    const cure = ["annotate", "-n", namespace, `ConfigMap/${name}`, "helm.sh/resource-policy=keep"];
    expect(stdout).toContain(`kubectl ${cure.join(" ")}`);
    await kubectl(cure);
  }
  for (const stack of ["a", "b"]) expect((await sync(repo, stack)).states[stack]).toBe("converged");
  expect(await uidsIn(namespace, "configmaps")).toEqual(before);
});

test("a chart does not take another stack's object, and that stack does not delete one that enters a chart", async () => {
  const namespace = await createNamespace();
  const kept = LOCAL + data("kept") + configMap(namespace, "owned");
  const repo = createRepository({
    ...release(namespace, 1, ["stays"]),
    "b/main.tf": kept + configMap(namespace, "moves"),
  });
  await sync(repo);
  const before = await objectsIn(namespace, "configmaps");

  repo.commit({
    ...release(namespace, 2, ["stays", "owned", "moves"], { more: "take_ownership = true" }),
    "b/main.tf": kept,
  });
  const { of } = await sync(repo);
  expect(of("a").why).toMatch(/^helm_release.app imports ConfigMap \S+owned, which b manages[^\n]*$/);
  expect(of("b").why).toContain("moves, which this revision gives to a");
  expect(await objectsIn(namespace, "configmaps")).toEqual(before);
});

test("an upgrade does not drop a Secret that its chart makes only on an install, nor a StatefulSet's claims", async () => {
  const namespace = await createNamespace();
  const once = "{{- if .Release.IsInstall }}\napiVersion: v1\nkind: Secret\nmetadata:\n  name: once\n{{- end }}\n";
  const version = (number: number, replicas: number) => ({
    ...release(namespace, number, ["stays"], { more: "wait = false" }),
    "a/chart/templates/db.yaml": `apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  replicas: ${replicas}
  persistentVolumeClaimRetentionPolicy: { whenScaled: Delete }
  selector: { matchLabels: { app: db } }
  template: { metadata: { labels: { app: db } }, spec: { containers: [{ name: db, image: "db:1" }] } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
`,
  });
  const repo = createRepository({ ...version(1, 2), "a/chart/templates/once.yaml": once });
  await sync(repo);
  repo.commit(version(2, 1));
  const { why } = (await sync(repo)).of("a");
  expect(why).toContain(`it drops Secret ${namespace}/once`);
  expect(why).toContain("the volume claims of 1 pod of StatefulSet db");
});
