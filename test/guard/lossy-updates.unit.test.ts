import { expect, test } from "vitest";
import { judgeDestruction } from "../../src/guard/destruction.ts";
import { resourceChange } from "../keep/in-memory.ts";

const metadata = { name: "db" };
const typedSet = (replicas: string, when_scaled = "Delete") => ({
  metadata: [metadata],
  spec: [{ replicas, volume_claim_template: [{}], persistent_volume_claim_retention_policy: [{ when_scaled }] }],
});
const set = (replicas: number, volumeClaimTemplates = [{}]) => ({
  ...{ kind: "StatefulSet", metadata },
  spec: { replicas, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } },
});
const yaml = (manifest: object) => ({ yaml_body: JSON.stringify(manifest) });
const volume = (policy: string) => ({ metadata: [metadata], spec: [{ persistent_volume_reclaim_policy: policy }] });
const versions = (max_versions: number) => ({ max_versions });

function reasons(type: string, before: object, after: object, disposable: string[] = [], collateral = {}): string {
  const plan = { resource_changes: [resourceChange(`${type}.x`, before, after)] };
  return judgeDestruction(plan, { protect: [], disposable, maxDestroy: 5 }, collateral)
    .map(({ reason }) => reason)
    .join();
}

test.each<[string, string, object, object]>([
  ["kubernetes_stateful_set_v1", "the volume claims of 2 pods of StatefulSet db", typedSet("3"), typedSet("1")],
  ["kubernetes_manifest", "the volume claims of 1 pod", { object: set(1) }, { object: set(0) }],
  ["kubectl_manifest", "the volume claims of 1 pod", yaml(set(2)), yaml(set(1))],
  ["kubernetes_persistent_volume_v1", "the data of PersistentVolume db", volume("Retain"), volume("Delete")],
  ["vault_kv_secret_backend_v2", "old versions of secrets (max_versions goes from 10 to 3)", versions(0), versions(3)],
  ["vault_kv_secret_v2", "old versions", { custom_metadata: [versions(50)] }, { custom_metadata: [versions(20)] }],
])("an update of a %s that drops %s is held, unless it is disposable", (type, loss, before, after) => {
  expect(reasons(type, before, after)).toContain(`the plan updates ${type}.x (protected): it drops ${loss}`);
  expect(reasons(type, before, after, [type])).toBe("");
  expect(reasons(type, after, before)).toBe("");
});

test.each<[string, string, object, object]>([
  ["keeps its claims", "kubernetes_stateful_set_v1", typedSet("3", "Retain"), typedSet("1", "Retain")],
  ["is left to an autoscaler", "kubernetes_stateful_set_v1", typedSet("3"), typedSet("")],
  ["has no claims", "kubectl_manifest", yaml(set(2, [])), yaml(set(1, []))],
])("a StatefulSet that %s passes", (_, type, before, after) => {
  expect(reasons(type, before, after)).toBe("");
});

test.each<[string, number, object | undefined, boolean]>([
  ["that exists", 3, { path: "kv" }, true],
  ["that exists, with more versions than Vault's default", 20, { path: "kv" }, false],
  ["that the plan creates", 3, undefined, false],
])("new settings for a KV mount %s", (_, most, mount, isHeld) => {
  const resource_changes = [
    resourceChange("vault_mount.x", mount, { path: "kv" }),
    resourceChange("vault_mount.other", undefined, { path: "other" }),
    resourceChange("vault_kv_secret_backend_v2.x", undefined, { mount: "kv", ...versions(most) }),
  ];
  const objections = judgeDestruction({ resource_changes }, { protect: [], disposable: [], maxDestroy: 5 }, {});
  expect(objections.map(({ reason }) => reason).join()).toMatch(isHeld ? /plan creates .* from 10 to 3/ : /^$/);
});

test("a release is held for what its upgrade drops from an object that stays", () => {
  const collateral = { "helm_release.x": { goes: [], losses: ["the volume claims"] } };
  expect(reasons("helm_release", {}, {}, [], collateral)).toContain("(protected): it drops the volume claims");
});
