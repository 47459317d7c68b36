import { expect, test } from "vitest";
import { vaultRequest } from "../../lab/vault.ts";
import { widgetCrd } from "../../lab/widget-crd.ts";
import { ask, data, LOCAL, sync } from "../reconcile/fleets.ts";
import { api, createNamespace, createRepository, eventually, kubectl, lab, uniqueName } from "../support/index.ts";

const KEPT = LOCAL + data("kept");
const PODS = `spec:
  selector: { matchLabels: { app: web } }
  template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: web, image: nginx }] } }`;

/** The claim needs the cluster's own API versions, and its name a value that looks like a template. */
const CHART = {
  "chart/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\nkubeVersion: '>=1.30.0-0'\n",
  "chart/values.yaml": "claim: true\n",
  "chart/templates/all.yaml": `apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Name }} }
data: { note: {{ .Values.note | quote }} }
{{- if and .Values.claim (.Capabilities.APIVersions.Has "apps/v1/Deployment") }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-{{ .Values.salt | toString | sha1sum | trunc 2 }}
  annotations: { helm.sh/resource-policy: {{ .Values.policy | default "none" }} }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
{{- end }}
`,
};

function release(name: string, namespace: string, values: Record<string, unknown> = {}): string {
  const set = Object.entries(values).map(([key, value]) => `{ name = "${key}", value = "${value}" }`);
  return `resource "helm_release" "${name}" {
  name      = "${name}"
  namespace = "${namespace}"
  chart     = "\${path.module}/../chart"
  wait      = false
  values    = ["salt: '$\${x} %%{y}'"]
  set       = [${set.join(", ")}]
}\n`;
}

function typed(type: string, name: string, namespace: string, body = ""): string {
  return `resource "kubernetes_${type}_v1" "${name}" {\n  metadata {\n    name = "${name}"\n    namespace = "${namespace}"\n  }\n  ${body}\n}\n`;
}

function manifest(apiVersion: string, kind: string, name: string, namespace: string, rest = ""): string {
  const yaml = `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: { name: ${name}, namespace: ${namespace} }\n${rest}`;
  return `resource "kubernetes_manifest" "${name}" { manifest = yamldecode(${JSON.stringify(yaml)}) }\n`;
}

/** The names of what exists and is not being deleted. */
async function left(namespace: string, kinds: string): Promise<string[]> {
  const { items } = JSON.parse(await kubectl(["get", kinds, "-n", namespace, "-o", "json"]));
  return items
    .flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name))
    .filter((name: string) => name !== "kube-root-ca.crt");
}

test("a renamed Vault mount and a removed Secret are held, and stateless objects go unasked", async () => {
  const [namespace, path] = [await createNamespace(), uniqueName()];
  const provider = `provider "vault" { address = "${lab.vault.address}" }\n`;
  const mount = (name: string) =>
    `${LOCAL}${provider}resource "vault_mount" "${name}" {\n  path = "${path}"\n  type = "kv"\n}\n`;
  const repo = createRepository({
    "data/main.tf": mount("old") + typed("secret", "key", namespace),
    "web/main.tf": [
      KEPT,
      typed("config_map", "settings", namespace),
      typed("service", "web", namespace, "spec {\n port { port = 80 }\n }"),
      typed("ingress", "web", namespace, 'spec {\n rule { host = "web.example" }\n }'),
      manifest("apps/v1", "Deployment", "web", namespace, PODS),
    ].join(""),
  });
  expect((await sync(repo)).code).toBe(0);
  await vaultRequest(lab.vault, `${path}/db`, { password: "only here" });

  repo.commit({ "data/main.tf": mount("new"), "web/main.tf": KEPT });
  const result = await sync(repo);
  expect(result.states).toEqual({ data: "held", web: "converged" });
  expect(result.of("data").why).toContain("vault_mount.old (protected): its type is not known to keep no data");
  expect(await vaultRequest(lab.vault, `${path}/db`)).toMatchObject({ data: { password: "only here" } });
  expect(await left(namespace, "secrets,configmaps,services,ingresses,deployments")).toEqual(["key"]);
});

test("a Helm release is judged by the objects that would go", async () => {
  const namespace = await createNamespace();
  const db = (values?: Record<string, unknown>) => KEPT + release("db", namespace, values);
  const others = release("stateless", namespace, { claim: false }) + release("keeps", namespace, { policy: "keep" });
  const repo = createRepository({ ...CHART, "app/main.tf": db() + others });
  expect((await sync(repo)).code).toBe(0);
  const claims = await left(namespace, "pvc");
  expect(claims).toHaveLength(2);

  const withArgument = (argument: string, values: Record<string, unknown>) =>
    db(values).replace("wait ", `${argument}\n  wait `);
  const password = 'set_sensitive = [{ name = "password", value = terraform_data.new.output }]';
  repo.commit({ "app/main.tf": withArgument(password, { note: "upgraded" }) + data("hunter2", "new") });
  expect((await sync(repo)).of("app")).toMatchObject({ state: "converged" });
  expect(await left(namespace, "configmaps")).toEqual(["db"]);
  expect(await api(`/api/v1/namespaces/${namespace}/configmaps/db`)).toMatchObject({ data: { note: "upgraded" } });

  const claim = `PersistentVolumeClaim ${namespace}/${claims[0]} (a volume claim holds data)`;
  repo.commit({ "app/main.tf": db({ claim: false }) });
  expect((await sync(repo)).of("app").why).toContain(`upgrades helm_release.db (protected): it drops ${claim}`);
  repo.commit({ "app/main.tf": KEPT });
  expect((await sync(repo)).of("app").why).toContain(`deletes helm_release.db (protected): with it goes ${claim}`);
  const stranger = createRepository({
    ...CHART,
    "app/main.tf": withArgument("upgrade_install = true", { claim: false }),
  });
  expect((await sync(stranger)).of("app").why).toContain(`it drops ${claim}`);
  expect(await left(namespace, "pvc")).toEqual(claims);
});

test("a custom resource is judged by its finalizers and by what it owns", async () => {
  const namespace = await createNamespace();
  const group = `${uniqueName()}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object" } } } };
  const versions = [{ name: "v1", served: true, storage: true, schema }];
  const spec = { group, scope: "Namespaced", names: { plural: "apps", kind: "App" }, versions };
  const post = (path: string, body: object) => api(path, { method: "POST", body });
  await post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", { metadata: { name: `apps.${group}` }, spec });
  const [apps, core] = [`/apis/${group}/v1/namespaces/${namespace}/apps`, `/api/v1/namespaces/${namespace}`];
  await eventually(() => api(apps));
  const declaring = (...names: string[]) => ({
    "app/main.tf": KEPT + names.map((name) => manifest(`${group}/v1`, "App", name, namespace)).join(""),
  });
  const repo = createRepository(declaring("final", "owner", "plain"));
  expect((await sync(repo)).code).toBe(0);
  const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, own: string) => ({
    metadata: { name: own, ownerReferences: [{ apiVersion, kind, name, uid }] },
  });
  const middle = await post(`${core}/configmaps`, ownedBy(await api(`${apps}/owner`), "middle"));
  await post(`${core}/secrets`, ownedBy(middle, "password"));
  await post(`${core}/configmaps`, ownedBy(await api(`${apps}/plain`), "harmless"));
  const patch = JSON.stringify({ metadata: { finalizers: ["example.com/drop"] } });
  await kubectl(["patch", `apps.${group}`, "final", "-n", namespace, "--type=merge", "-p", patch]);

  repo.commit(declaring());
  expect((await sync(repo)).of("app").reasons).toEqual([
    expect.stringContaining(`App ${namespace}/final (its finalizer example.com/drop may delete data)`),
    expect.stringContaining(`kubernetes_manifest.owner (protected): with it goes Secret ${namespace}/password`),
  ]);
  expect(await left(namespace, `apps.${group},secrets`)).toEqual(["final", "owner", "plain", "password"]);
});

test("a definition names the objects that go with it, and no destroy takes along those of a live stack", async () => {
  const group = `${uniqueName("group")}.example.com`;
  const declaring = (object: object) =>
    `resource "kubernetes_manifest" "it" {\n  manifest = ${JSON.stringify(object)}\n}\n`;
  const repo = createRepository({ "crd/main.tf": KEPT + declaring(widgetCrd(group)) });
  await sync(repo);
  await eventually(() => api(`/apis/${group}/v1/widgets`));
  const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "live" } };
  repo.commit({ "app/main.tf": LOCAL + declaring(widget) });
  await sync(repo);

  const taken = "kubernetes_manifest.it deletes Widget live, which app manages";
  repo.commit({ "crd/main.tf": KEPT });
  const { why, hold } = (await sync(repo)).of("crd");
  expect(why).toContain(taken);
  expect(hold?.destroys?.items).toMatchObject([{ along: "with it goes: Widget live" }]);

  repo.commit({ "crd/main.tf": null });
  const destroy = (await ask(repo, ["destroy", "crd"])).of("crd");
  expect([destroy.why, destroy.approval]).toEqual([expect.stringContaining(taken), undefined]);
});
