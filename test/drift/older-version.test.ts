import { expect, test } from "vitest";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { afterFile, api, createNamespace, createRepository, eventually } from "../support/index.ts";
import { BACKEND, converge, drift, edit } from "./fixtures.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/** A kind in two versions. Its list has one owner as a whole, and the server fills in each element's `mode`. */
async function installWidgets(group: string): Promise<void> {
  const text = { type: "string" };
  const items = { type: "object", properties: { key: text, mode: { ...text, default: "None" } } };
  const spec = { type: "object", properties: { data: { type: "array", items } } };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  const versions = ["v1beta1", "v1"].map((name) => ({ name, served: true, storage: name === "v1", schema }));
  const names = { kind: "Widget", plural: "widgets" };
  const body = { metadata: { name: `widgets.${group}` }, spec: { group, names, scope: "Namespaced", versions } };
  await api(CRDS, { method: "POST", body });
  afterFile(() => api(`${CRDS}/widgets.${group}`, { method: "DELETE" }));
  await eventually(() => api(`/apis/${group}/v1/widgets`));
}

test("holds a change to a field that our own manager owns at an older version, and sees no conflict until then", async () => {
  const namespace = await createNamespace("older");
  const group = `${namespace}.example.com`;
  await installWidgets(group);
  const stack = (key: string): Record<string, string> => ({
    "app/main.tf": `${BACKEND}resource "kubernetes_manifest" "widget" {
  manifest = {
    apiVersion = "${group}/v1"
    kind       = "Widget"
    metadata   = { name = "a", namespace = "${namespace}" }
    spec       = { data = [{ key = "${key}" }] }
  }
}
`,
  });
  const repository = createRepository(stack("a"));
  await converge(repository);
  for (const key of ["b", "a"]) {
    await edit("Terraform", `/apis/${group}/v1beta1/namespaces/${namespace}/widgets/a`, { spec: { data: [{ key }] } });
  }
  expect((await drift(repository)).stack("app")).toMatchObject({ state: "converged", planned: true });

  repository.commit(stack("c"));
  const { json } = await repository.holdfast<FleetStatus>(["sync", "--json"]);
  expect(json.stacks[0]?.hold?.objections).toMatchObject([
    { finding: { actor: "Terraform", field: ".spec.data", evidence: expect.stringContaining(`${group}/v1beta1`) } },
  ]);
});
