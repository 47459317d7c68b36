import { expect, test } from "vitest";
import { declarationsOf, wordsIn } from "../../src/fleet/declared.ts";
import { loadFleet } from "../../src/fleet/load.ts";
import { openRepository } from "../../src/git/repository.ts";
import { workTree } from "../../src/git/work-tree.ts";
import { LOCAL } from "../reconcile/fleets.ts";
import { createRepository, engineEnv } from "../support/index.ts";

const YAML = 'kind: "ConfigMap"\nmetadata:\n  labels: { name: other }\n  name: web # ours\n  namespace: shop\n';
const OBJECT = '{ kind = "ConfigMap", metadata = { name = "web", namespace = "shop" } }';
const kubectl = (body: string) => `resource "kubectl_manifest" "it" {\n  yaml_body = ${body}\n}\n`;
const manifest = (body: string) => `resource "kubernetes_manifest" "it" {\n  manifest = ${body}\n}\n`;
const CHART = `{{- if .Values.on }}
kind: ConfigMap
metadata:
  labels:
    {{- include "labels" . | nindent 4 }}
  name: {{ .Release.Name }}
data: {{ toYaml .Values.data }}
{{- end }}
`;
const release = 'resource "helm_release" "it" {\n  name = "web"\n  namespace = "shop"\n  chart = "./chart"\n}\n';
const DOCUMENTS = 'data "kubectl_path_documents" "all" { pattern = "./*.yaml" }\n';

test.each<[string, string, Record<string, string>?]>([
  ["a heredoc with an unknown value", kubectl(`<<-E\n${YAML}data: { key: \${random_pet.a.id} }\nE`)],
  ["flow style", kubectl('"{ kind: ConfigMap, metadata: { name: web, namespace: shop } }"')],
  ["yamlencode", kubectl(`yamlencode(${OBJECT})`)],
  ["an object", manifest(OBJECT)],
  ["yamldecode", manifest(`yamldecode(${JSON.stringify(YAML)})`)],
  ["a file", manifest('yamldecode(file("web.yaml"))'), { "a/web.yaml": YAML }],
  [
    "a data source's file with a BOM and CRLF",
    DOCUMENTS + kubectl("data.kubectl_path_documents.all.documents[0]"),
    { "a/web.yaml": `\uFEFF${YAML}---\nkind: Secret\n`.replaceAll("\n", "\r\n") },
  ],
  ["a local chart", release, { "a/chart/Chart.yaml": "name: web\n", "a/chart/templates/web.yaml": CHART }],
])("knows the object in %s", async (_, hcl, files = {}) => {
  const env = engineEnv();
  const tree = await workTree(await openRepository(createRepository({ "a/main.tf": LOCAL + hcl, ...files }).dir, env));
  const fleet = loadFleet(tree, { env });
  expect(declarationsOf(fleet.stacks[0], tree, fleet, env).resources).toContainEqual(
    expect.objectContaining({ kind: ["ConfigMap"], namespace: ["shop"], name: ["web"] }),
  );
});

test("a stack's words are those in its strings and its YAML, and not its code's own", async () => {
  const call = 'module "m" {\n  source = "acme/app/helm"\n  namespace = "shop"\n  values = file("values.yaml")\n}\n';
  const repo = createRepository({ "app/main.tf": LOCAL + call, "app/values.yaml": "into: mail-2\n" });
  const tree = await workTree(await openRepository(repo.dir, engineEnv()));
  const words = loadFleet(tree, { env: {} }).stacks.flatMap((stack) => [...wordsIn(stack, tree)]);
  expect(["shop", "mail-2", "mail", "namespace"].filter((word) => words.includes(word))).toEqual(["shop", "mail-2"]);
});
