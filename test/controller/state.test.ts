import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { engineEnv, lab, succeed, temporaryDirectory, writeFiles } from "../support/index.ts";
import { conditionOf, planId, RESOURCE, Tenant } from "./tenant.ts";

const APPLIED = "TerraformAppliedSucceed";
let tenant: Tenant;

beforeAll(async () => {
  tenant = await Tenant.create();
  tenant.startController();
});

describe.concurrent("state", () => {
  test("is kept under the backend's suffix, in the object's workspace", async () => {
    await tenant.source("custom", { "main.tf": RESOURCE });
    const backendConfig = { secretSuffix: "chosen", inClusterConfig: true, labels: { "example.com/team": "a" } };
    await tenant.terraform("custom", { workspace: "custom", backendConfig });
    await tenant.reaches("custom", APPLIED);
    expect((await tenant.state("chosen", "custom")).resources).toHaveLength(1);
    expect((await tenant.get("secrets", "tfstate-custom-chosen"))?.metadata.labels).toMatchObject(backendConfig.labels);
    expect(await tenant.secret("tfplan-custom-custom")).toBeDefined();
  });

  test("goes where a custom configuration and backendConfigsFrom say", async () => {
    await tenant.source("elsewhere", { "main.tf": RESOURCE });
    await tenant.add("configmaps", "backend", { data: { secret_suffix: "given", unused: "x" } });
    await tenant.terraform("elsewhere", {
      backendConfig: { customConfiguration: `backend "kubernetes" {\n namespace = "${tenant.namespace}"\n}` },
      backendConfigsFrom: [{ kind: "ConfigMap", name: "backend", keys: ["secret_suffix"] }],
    });
    await tenant.reaches("elsewhere", APPLIED);
    expect((await tenant.state("given")).resources).toHaveLength(1);
  });

  test("that would go with the run stops the apply, unless the module makes nothing", async () => {
    const file = join(temporaryDirectory(), "kept.tfstate");
    await tenant.source("local", { "main.tf": RESOURCE, "reads/main.tf": 'output "one" { value = 1 }' });
    const disabled = { sourceRef: { kind: "GitRepository", name: "local" }, backendConfig: { disable: true } };
    await tenant.terraform("local", disabled);
    await tenant.terraform("reads", { ...disabled, path: "reads" });
    expect(conditionOf(await tenant.reaches("local", "TFExecPlanFailed"), "Ready")?.message).toContain(
      "goes when the run ends, so nothing was applied",
    );
    await tenant.reaches("reads", APPLIED);

    const customConfiguration = `backend "local" { path = "${file}" }`;
    await tenant.edit("local", { backendConfig: { disable: false, customConfiguration } });
    await tenant.reaches("local", APPLIED);
    expect(JSON.parse(readFileSync(file, "utf8")).resources).toHaveLength(1);
  });

  test("has no workspace of a name that the engine refuses, which does not block deletion", async () => {
    await tenant.source("spaced", { "main.tf": RESOURCE });
    await tenant.terraform("spaced", { workspace: "two words" });
    expect(conditionOf(await tenant.reaches("spaced", "SelectWorkspaceFailed"), "Ready")?.message).toContain(
      "two words",
    );
    await tenant.delete("terraforms", "spaced");
    await tenant.gone("spaced");
  });

  test("is not guessed at where backendConfig names no suffix", async () => {
    await tenant.source("unnamed", { "main.tf": RESOURCE });
    await tenant.terraform("unnamed", { backendConfig: { inClusterConfig: true } });
    expect(conditionOf(await tenant.reaches("unnamed", "TFExecInitFailed"), "Ready")?.message).toContain(
      "no secretSuffix",
    );
  });
});

describe.concurrent("someone else's lock", () => {
  const ID = "f2ab685b-f84d-ac0b-a125-378a22877e8d";

  const info = JSON.stringify({
    ID,
    Operation: "OperationTypeApply",
    Who: "someone@laptop",
    Created: "2020-01-01T00:00:00Z",
  });
  const lease = { metadata: { annotations: { "app.terraform.io/lock-info": info } }, spec: { holderIdentity: ID } };

  test.each([
    { name: "by-id", tfstate: { forceUnlock: "yes", lockIdentifier: ID }, custom: false },
    { name: "always", tfstate: { forceUnlock: "auto" }, custom: true },
    { name: "bare", tfstate: { forceUnlock: "auto" }, custom: false },
  ])(
    "is reported, and broken only under forceUnlock: $tfstate.forceUnlock ($name)",
    async ({ name, tfstate, custom }) => {
      await tenant.source(name, { "main.tf": RESOURCE });
      await tenant.add("leases", `lock-tfstate-default-${name}`, name === "bare" ? { spec: lease.spec } : lease);
      const customConfiguration = `backend "kubernetes" {\n namespace = "${tenant.namespace}"\n secret_suffix = "${name}"\n}`;
      // With a state, the lock is met by the plan. With none, it is met by init.
      const state = gzipSync(JSON.stringify({ version: 4, serial: 1, lineage: "first" })).toString("base64");
      if (custom) await tenant.add("secrets", `tfstate-default-${name}`, { data: { tfstate: state } });
      const backendConfig = custom ? { customConfiguration } : undefined;
      await tenant.terraform(name, { backendConfig, tfstate: { forceUnlock: "yes", lockIdentifier: "another" } });
      const locked = await tenant.until(name, ({ status }) => expect(status.lock).toEqual({ pending: ID }));
      expect(conditionOf(locked, "StateLocked")).toMatchObject({ status: "True", reason: "LockHeld" });

      await tenant.edit(name, { tfstate });
      const freed = await tenant.reaches(name, APPLIED);
      expect(conditionOf(freed, "StateLocked")).toMatchObject({ status: "False", reason: "ForceUnlock" });
      expect(freed.status.lock?.pending).toBeUndefined();
    },
  );
});

describe.concurrent("taking over from tofu-controller", () => {
  const MODULE = `${RESOURCE}output "id" {\n  value = terraform_data.a.id\n}\noutput "ports" {\n  value = tolist([80])\n}\n`;

  // Terraform finds its state by labels, which tofu-controller 0.15 took from the object.
  test.each(["tofu", "terraform"])("with %s plans no change, and leaves state and outputs alone", async (engine) => {
    const old = await Tenant.create();
    const { namespace } = old;
    const library = old.git.create("library", {
      "main.tf": 'resource "terraform_data" "b" {\n  input = path.module\n}\n',
    });
    const files = { "main.tf": `${MODULE}module "downloaded" {\n  source = "git::${library.url}"\n}\n` };
    const { head } = await old.source("app", files);
    const cwd = temporaryDirectory();
    const backend = `terraform {\n backend "kubernetes" {\n secret_suffix = "app"\n namespace = "${namespace}"
      config_path = "${lab.cluster.kubeconfig}"\n labels = { "app.kubernetes.io/managed-by" = "Helm" }\n }\n}\n`;
    writeFiles(cwd, { ...files, "backend_override.tf": backend });
    for (const args of [["init"], ["apply", "-auto-approve"]]) await succeed(engine, args, { cwd, env: engineEnv() });
    const state = await old.state("app");

    const finalizers = ["finalizers.tf.contrib.fluxcd.io"];
    const { metadata } = await old.terraform("app", { writeOutputsToSecret: { name: "out" } }, { finalizers });
    const stringData = {
      id: String(state.outputs.id?.value),
      ports: "[\n      80\n    ]",
      ports__type: '[\n      "list",\n      "number"\n    ]',
    };
    const owner = { apiVersion: "infra.contrib.fluxcd.io/v1alpha2", kind: "Terraform", name: "app", uid: metadata.uid };
    const outputs = await old.add("secrets", "out", {
      metadata: { ownerReferences: [{ ...owner, controller: true }] },
      stringData,
    });
    await old.add("secrets", "tfplan-default-app", {
      metadata: { ownerReferences: [owner] },
      stringData: { tfplan: "old" },
    });
    const revision = `main@sha1:${head}`;
    const then = "2024-01-01T00:00:00Z";
    const applied = {
      type: "Apply",
      status: "True",
      reason: APPLIED,
      message: "Applied successfully",
      lastTransitionTime: then,
    };
    const status = {
      observedGeneration: 1,
      conditions: [applied, { ...applied, type: "Ready", reason: "NoDrift" }],
      plan: { lastApplied: planId(head) },
      ...{ lastAppliedRevision: revision, lastPlannedRevision: revision, lastAttemptedRevision: revision },
    };
    await old.patch("terraforms", "app/status", { status });

    old.startController(["--engine", engine]);
    const object = await old.reaches("app", "TerraformOutputsWritten", {
      plan: status.plan,
      lastAppliedRevision: revision,
    });
    expect(conditionOf(object, "Plan")?.reason).toBe("TerraformPlannedNoChanges");
    expect(conditionOf(object, "Apply")).toEqual(applied);
    expect(await old.state("app")).toEqual(state);
    expect((await old.get("secrets", "out"))?.metadata.resourceVersion).toBe(outputs.metadata.resourceVersion);
  });
});
