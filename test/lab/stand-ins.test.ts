import { expect, test } from "vitest";
import { apply } from "../../lab/cluster.ts";
import {
  installExternalSecretsCrds,
  runExternalSecrets,
  takeOverRefreshInterval,
} from "../../lab/stand-ins/external-secrets.ts";
import { keelUpdate } from "../../lab/stand-ins/keel.ts";
import { afterFile, api, createNamespace, kubectl, lab } from "../support/index.ts";

async function createExternalSecret(): Promise<{ namespace: string; path: string; object: Record<string, unknown> }> {
  await installExternalSecretsCrds(lab.cluster);
  const namespace = await createNamespace();
  const path = `/apis/external-secrets.io/v1/namespaces/${namespace}/externalsecrets/a`;
  const spec = { refreshInterval: "15m", secretStoreRef: { name: "missing" } };
  const object = { apiVersion: "external-secrets.io/v1", kind: "ExternalSecret", metadata: { name: "a" }, spec };
  await apply(lab.cluster, path, "Terraform", object);
  return { namespace, path, object };
}

test("an ExternalSecret whose store is missing says so, and is not ready", async () => {
  const { namespace, path } = await createExternalSecret();
  afterFile(runExternalSecrets(lab.cluster, [namespace]));
  await expect
    .poll(async () => (await api(path)).status)
    .toMatchObject({
      conditions: [{ status: "False", message: expect.stringContaining("clustersecretstores/missing") }],
    });
});

test("once the operator owns refreshInterval, the next server-side apply conflicts", async () => {
  const { namespace, path, object } = await createExternalSecret();
  await takeOverRefreshInterval(lab.cluster, namespace, "a");
  const again = api(`${path}?fieldManager=Terraform`, {
    method: "PATCH",
    contentType: "application/apply-patch+yaml",
    body: object,
  });
  await expect(again).rejects.toThrow(/409.*external-secrets.*\.spec\.refreshInterval/);
});

test("Keel changes an image's tag and keeps its registry's port", async () => {
  const namespace = await createNamespace();
  await kubectl(["create", "deployment", "a", "--image=registry.example:5000/app:1", "--replicas=0", "-n", namespace]);
  await keelUpdate(lab.cluster, namespace, "a", "2");
  const shown = "--output=jsonpath={..image} {.metadata.managedFields[*].manager}";
  const output = await kubectl(["get", "deployment", "a", "-n", namespace, "--show-managed-fields", shown]);
  expect(output.split(" ")).toEqual(expect.arrayContaining(["registry.example:5000/app:2", "keel"]));
});
