import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect } from "vitest";
import { clusterEnv, kubeconfigText } from "../../lab/cluster.ts";
import type { DriftGroup } from "../../src/drift/report.ts";
import type { DriftScan, ScannedStack } from "../../src/reconcile/drift-scan.ts";
import {
  afterFile,
  api,
  eventually,
  type KubeObject,
  lab,
  listenOnLoopback,
  succeed,
  type TestRepository,
  temporaryDirectory,
} from "../support/index.ts";

export const BACKEND = 'terraform {\n  backend "local" {}\n}\n';

export type DriftJson = DriftScan & { groups: Omit<DriftGroup, "findings">[] };

export interface Drift extends DriftJson {
  code: number | null;
  stack(path: string): ScannedStack;
  /** The paths of the stacks that were planned. */
  planned: string[];
}

export async function drift(
  repository: TestRepository,
  args: string[] = [],
  env: NodeJS.ProcessEnv = {},
): Promise<Drift> {
  const { json, code } = await repository.holdfast<DriftJson>(["drift", "--json", ...args], { env });
  expect(json).toHaveProperty("stacks");
  const planned = json.stacks.filter((stack) => stack.planned).map(({ path }) => path);
  return { ...json, code, planned, stack: (path) => json.stacks.find((stack) => stack.path === path) as ScannedStack };
}

export async function converge(repository: TestRepository): Promise<void> {
  const { code, stdout, stderr } = await repository.holdfast(["sync"]);
  expect(code, stdout + stderr).toBe(0);
}

const GROUPS: Record<string, string> = {
  deployments: "/apis/apps/v1",
  externalsecrets: "/apis/external-secrets.io/v1",
};

export function pathOf(namespace: string, plural: string, name: string): string {
  return `${GROUPS[plural] ?? "/api/v1"}/namespaces/${namespace}/${plural}/${name}`;
}

/** A merge patch, or with `containers` in it a strategic one, as the given field manager. */
export function edit(manager: string, path: string, body: object): Promise<KubeObject> {
  const strategic = JSON.stringify(body).includes('"containers"');
  const contentType = `application/${strategic ? "strategic-" : ""}merge-patch+json`;
  return api(`${path}?fieldManager=${manager}`, { method: "PATCH", body, contentType });
}

export function deployment(label: string, name: string, namespace: string, extra = ""): string {
  return `resource "kubernetes_deployment_v1" "${label}" {
  ${extra}
  wait_for_rollout = false
  metadata {
    name      = ${name}
    namespace = ${namespace}
  }
  spec {
    replicas = 1
    selector {
      match_labels = { app = ${name} }
    }
    template {
      metadata {
        labels = { app = ${name} }
      }
      spec {
        container {
          name  = "app"
          image = "nginx:1"
          env {
            name  = "MODE"
            value = "live"
          }
        }
      }
    }
  }
}
`;
}

/** The `metadata` block of a typed resource. */
export function metadata(name: string, namespace: string): string {
  return `metadata {
    name      = "${name}"
    namespace = "${namespace}"
  }`;
}

export function loginSecret(namespace: string): string {
  return `resource "kubernetes_secret_v1" "login" {
  ${metadata("login", namespace)}
  data = { pin = "first-pin-value" }
}
`;
}

export function configMap(name: string, namespace: string, data = '{ color = "blue" }'): string {
  return `resource "kubernetes_config_map" "${name}" {
  ${metadata(name, namespace)}
  data = ${data}
}
`;
}

export function externalSecret(name: string, namespace: string, extra = ""): string {
  return `resource "kubernetes_manifest" "${name}" {
  manifest = {
    apiVersion = "external-secrets.io/v1"
    kind       = "ExternalSecret"
    metadata   = { name = "${name}", namespace = "${namespace}", labels = { "example.com/team" = "web" } }
    spec       = { refreshInterval = "15m", secretStoreRef = { name = "vault" } }
  }
  ${extra}
}
`;
}

/** A local chart of one Deployment, one ConfigMap and one Secret, and the stack that installs it. */
export function helmStack(path: string, namespace: string): Record<string, string> {
  return {
    [`${path}/main.tf`]: `${BACKEND}resource "helm_release" "shop" {
  name      = "shop"
  namespace = "${namespace}"
  chart     = "\${path.module}/chart"
  wait      = false
}
`,
    [`${path}/chart/Chart.yaml`]: "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    [`${path}/chart/templates/all.yaml`]: `apiVersion: apps/v1
kind: Deployment
metadata: { name: shop, annotations: {}, creationTimestamp: null }
spec:
  selector: { matchLabels: { app: shop } }
  template:
    metadata: { labels: { app: shop } }
    spec:
      hostNetwork: no
      containers:
        - name: app
          image: nginx:1
          resources: { limits: { cpu: 0.5, memory: 1024Mi } }
      volumes: [{ name: settings, configMap: { name: shop, defaultMode: 0644 } }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: shop }
data:
  opens: 2024-01-01
---
apiVersion: v1
kind: Secret
metadata: { name: shop }
stringData: { pin: chart-pin-value }
`,
  };
}

async function certificate(): Promise<{ key: string; cert: string }> {
  const directory = temporaryDirectory();
  const subject = ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"];
  const files = ["-keyout", "key.pem", "-out", "cert.pem"];
  const algorithm = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"];
  await succeed("openssl", ["req", "-x509", "-days", "1", ...algorithm, ...subject, ...files], { cwd: directory });
  const read = (name: string): string => readFileSync(join(directory, name), "utf8");
  return { key: read("key.pem"), cert: read("cert.pem") };
}

/** A real mutating webhook, named as the namespace is. It moves images to a mirror, and puts a sidecar first. */
export async function startWebhook(namespace: string): Promise<void> {
  type Container = { name: string; image: string };
  type Review = { request: { uid: string; object: { spec: { template: { spec: { containers: Container[] } } } } } };
  const tls = await certificate();
  const server = createServer(tls, async (incoming, outgoing) => {
    const { uid, object } = ((await json(incoming)) as Review).request;
    const own = object.spec.template.spec.containers.filter(({ name }) => name !== "proxy");
    const sidecar = { name: "proxy", image: "proxy:1", env: [{ name: "PROXY_TOKEN", value: "injected-token-value" }] };
    const value = [sidecar, ...own.map((one) => ({ ...one, image: one.image.replace(/^(mirror\/)?/, "mirror/") }))];
    const patch = Buffer.from(JSON.stringify([{ op: "replace", path: "/spec/template/spec/containers", value }]));
    const response = { uid, allowed: true, patchType: "JSONPatch", patch: patch.toString("base64") };
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response }));
  });
  const webhook = {
    name: "mirror.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    timeoutSeconds: 30,
    clientConfig: { url: await listenOnLoopback(server), caBundle: Buffer.from(tls.cert).toString("base64") },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    rules: [{ apiGroups: ["apps"], apiVersions: ["v1"], resources: ["deployments"], operations: ["CREATE", "UPDATE"] }],
  };
  const configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
  await api(configurations, { method: "POST", body: { metadata: { name: namespace }, webhooks: [webhook] } });
  afterFile(() => api(`${configurations}/${namespace}`, { method: "DELETE" }));

  const template = { metadata: { labels: { a: "b" } }, spec: { containers: [{ name: "probe", image: "probe" }] } };
  const body = { metadata: { name: "probe" }, spec: { selector: { matchLabels: { a: "b" } }, template } };
  const probe = `/apis/apps/v1/namespaces/${namespace}/deployments?dryRun=All`;
  await eventually(async () => JSON.stringify(await api(probe, { method: "POST", body })).includes("mirror/"));
}

export interface Overheard {
  method: string;
  url: string;
  accept: string;
}

/** A way to the lab's API server that notes each request that Holdfast itself makes. */
export async function startRecorder(): Promise<{ env: Record<string, string>; requests: Overheard[] }> {
  const tls = await certificate();
  const requests: Overheard[] = [];
  const server = createServer(tls, (incoming, outgoing) => {
    const { method = "", url = "", headers } = incoming;
    if (headers["user-agent"] === "holdfast") requests.push({ method, url, accept: headers.accept ?? "" });
    const onward = request(lab.cluster.server + url, { method, headers, ca: lab.cluster.ca }, (answer) => {
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  const kubeconfig = join(temporaryDirectory(), "kubeconfig");
  writeFileSync(
    kubeconfig,
    kubeconfigText({ server: await listenOnLoopback(server), ca: tls.cert, token: lab.cluster.token }),
  );
  return { env: clusterEnv({ kubeconfig }), requests };
}

/** A ConfigMap as a `kubernetes_manifest`. */
export function manifestMap(name: string, namespace: string, soup = "tomato"): string {
  return `resource "kubernetes_manifest" "${name}" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "${name}", namespace = "${namespace}", labels = { team = "web" } }
    data       = { soup = "${soup}", bread = "rye" }
  }
}
`;
}
