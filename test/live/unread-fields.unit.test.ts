import { expect, test } from "vitest";
import type { DiagnosisContext } from "../../src/drift/diagnose/resource-drift.ts";
import { unreadHandEdits } from "../../src/drift/live/unread-fields.ts";
import { resourceChange } from "../keep/in-memory.ts";

const object = (properties: object) => ({ type: "object", properties });
const pod = object({ serviceAccountName: { type: "string" }, serviceAccount: { type: "string" } });
const DEPLOYMENT = {
  ...object({ spec: object({ paused: { type: "boolean" }, template: object({ spec: pod }) }) }),
  "x-kubernetes-group-version-kind": [{ kind: "Deployment" }],
};

test("the server's copy of a service account's name is no hand edit", async () => {
  const ofPod = { "f:spec": { "f:serviceAccount": {}, "f:serviceAccountName": {} } };
  const fieldsV1 = { "f:spec": { "f:paused": {}, "f:template": ofPod } };
  const live = {
    metadata: { name: "web", managedFields: [{ manager: "kubectl-client-side-apply", fieldsV1 }] },
    spec: { paused: true, template: { spec: { serviceAccount: "web", serviceAccountName: "web" } } },
  };
  // Stand-ins for the cluster, and for the search for causes.
  const client = { get: async () => live, request: async () => ({ components: { schemas: { DEPLOYMENT } } }) };
  const causes = {
    isPerson: () => true,
    of: async (_: unknown, fields: unknown[]) => fields.map(() => ({ cause: "manual", evidence: "" })),
  };
  const context = { clusters: { of: async () => ({ client }) }, causes } as unknown as DiagnosisContext;
  const values = {
    metadata: [{ name: "web", namespace: "shop" }],
    spec: [{ template: [{ spec: [{ service_account_name: "web" }] }] }],
  };

  const found = await unreadHandEdits(resourceChange("kubernetes_deployment_v1.web", values, values), context);
  expect(found.map(({ field }) => field)).toEqual([".spec.paused"]);
});
