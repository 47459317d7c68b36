import { beforeAll, describe, expect, test } from "vitest";
import { vaultRequest } from "../../lab/vault.ts";
import { kubectl, lab, uniqueName } from "../support/index.ts";
import { conditionOf, type Observed, RESOURCE, Tenant } from "./tenant.ts";

const APPLIED = "TerraformAppliedSucceed";
const many = (count: number): string => `resource "terraform_data" "many" {\n  count = ${count}\n}\n`;
let tenant: Tenant;

beforeAll(async () => {
  tenant = await Tenant.create();
  tenant.startController();
});

function approve(held: Observed): Promise<unknown> {
  const [, id = ""] = /holdfast\.dev\/approve=(\w+)/.exec(conditionOf(held, "Ready")?.message ?? "") ?? [];
  return tenant.annotate(held.metadata.name, { "holdfast.dev/approve": id });
}

describe.concurrent("under approvePlan: auto", () => {
  test("a destructive plan is held until an annotation approves it, or opts out", async () => {
    const source = await tenant.source("shrink", { "main.tf": many(14) });
    await tenant.terraform("shrink");
    await tenant.reaches("shrink", APPLIED);
    await source.push({ "main.tf": many(8) });
    const held = await tenant.reaches("shrink", "PlanHeld");
    expect(conditionOf(held, "Ready")).toMatchObject({
      status: "False",
      message: expect.stringContaining("6 resources"),
    });
    expect(await tenant.event("shrink", "PlanHeld")).toMatchObject({ type: "Warning" });
    expect((await tenant.state("shrink")).resources[0]?.instances).toHaveLength(14);
    await approve(held);
    await tenant.reaches("shrink", APPLIED);
    expect((await tenant.state("shrink")).resources[0]?.instances).toHaveLength(8);

    await source.push({ "main.tf": many(2) });
    await tenant.reaches("shrink", "PlanHeld");
    await tenant.annotate("shrink", { "holdfast.dev/guards": "disabled" });
    await tenant.reaches("shrink", APPLIED);
    expect((await tenant.state("shrink")).resources[0]?.instances).toHaveLength(2);
  });

  test("annotations add to what is protected, and take away from it", async () => {
    const source = await tenant.source("lists", { "main.tf": many(2) });
    await tenant.terraform("lists");
    await tenant.reaches("lists", APPLIED);
    await tenant.annotate("lists", { "holdfast.dev/protect": "aws_*, terraform_data" });
    const password = 'resource "random_password" "db" { length = 12 }\n';
    await source.push({ "main.tf": many(1) + password });
    const held = await tenant.reaches("lists", "PlanHeld");
    expect(conditionOf(held, "Ready")?.message).toContain("the annotation holdfast.dev/protect lists it");
    await tenant.annotate("lists", { "holdfast.dev/protect": "" });
    await tenant.reaches("lists", APPLIED);

    await source.push({ "main.tf": many(1) });
    await tenant.reaches("lists", "PlanHeld");
    expect((await tenant.state("lists")).resources).toHaveLength(2);
    await tenant.annotate("lists", { "holdfast.dev/disposable": "random_*" });
    await tenant.reaches("lists", APPLIED);
    expect((await tenant.state("lists")).resources).toHaveLength(1);
  });

  test("a live change holds a new revision only where drift is not corrected", async () => {
    const name = uniqueName("live");
    const files = (version: number) => ({
      "main.tf": `provider "vault" {\n  address = "${lab.vault.address}"\n  token   = "${lab.vault.token}"\n}
resource "vault_policy" "main" {\n  name   = "${name}"\n  policy = "# git"\n}\n${many(version)}`,
    });
    const source = await tenant.source("live", files(1));
    await tenant.terraform("live", { disableDriftDetection: true });
    await tenant.reaches("live", APPLIED);
    await vaultRequest(lab.vault, `sys/policies/acl/${name}`, { policy: "# live" });
    await source.push(files(2));
    const held = await tenant.reaches("live", "PlanHeld");
    expect(conditionOf(held, "Ready")?.message).toContain(
      'revert: the plan would undo a live change: policy of vault_policy.main is "# live"',
    );

    await tenant.edit("live", { disableDriftDetection: false });
    await tenant.reaches("live", APPLIED);
    expect(await vaultRequest(lab.vault, `sys/policies/acl/${name}`)).toMatchObject({ data: { policy: "# git" } });
  });

  test("an object neither takes nor deletes what another in its namespace has", async () => {
    const shared = `resource "kubernetes_config_map_v1" "it" {
      metadata {\n name = "shared"\n namespace = "${tenant.namespace}"\n }\n}\n`;
    const imported = `import {\n to = kubernetes_config_map_v1.it\n id = "${tenant.namespace}/shared"\n}\n`;
    const heldFor = async (name: string, reason: string): Promise<Observed> => {
      const held = await tenant.reaches(name, "PlanHeld");
      expect(conditionOf(held, "Ready")?.message).toContain(`ownership: kubernetes_config_map_v1.it ${reason}`);
      return held;
    };
    await tenant.source("first", { "main.tf": shared });
    await tenant.terraform("first", { destroyResourcesOnDeletion: true });
    await tenant.reaches("first", APPLIED);
    await tenant.source("second", { "main.tf": shared + imported });
    await tenant.terraform("second", { destroyResourcesOnDeletion: true });
    await approve(await heldFor("second", `imports ConfigMap ${tenant.namespace}/shared, which first manages`));
    await tenant.reaches("second", APPLIED);

    await tenant.delete("terraforms", "first");
    const held = await heldFor("first", `deletes ConfigMap ${tenant.namespace}/shared, which second manages`);
    expect(conditionOf(held, "Ready")?.message).toMatch(/To destroy nothing, run: kubectl patch .* first /);
    // Two that are both being deleted do not hold each other.
    await tenant.delete("terraforms", "second");
    const left = (): Promise<string> => kubectl(["get", "configmaps", "-n", tenant.namespace, "-o", "name"]);
    await expect.poll(left, { interval: 500 }).not.toContain("configmap/shared");
    await tenant.gone("first");
  });

  test("nothing is created again when the state has vanished", async () => {
    await tenant.source("vanished", { "main.tf": RESOURCE });
    await tenant.terraform("vanished");
    await tenant.reaches("vanished", APPLIED);
    await tenant.delete("secrets", "tfstate-default-vanished");
    const held = await tenant.reconcile("vanished");
    expect(conditionOf(held, "Ready")).toMatchObject({
      reason: "PlanHeld",
      message: expect.stringContaining("vanished"),
    });
    expect((await tenant.state("vanished")).resources).toEqual([]);
  });

  test("a revision that drops most of the source is held, with the commits on top of it", async () => {
    const docs = Object.fromEntries(Array.from({ length: 80 }, (_, n) => [`docs/${n}.md`, `page ${n}`]));
    const source = await tenant.source("collapse", { "app/main.tf": RESOURCE, ...docs });
    await tenant.terraform("collapse", { path: "app" });
    await tenant.reaches("collapse", APPLIED);
    await source.push({ docs: null, "app/main.tf": RESOURCE.replace("one", "two") });
    await tenant.reaches("collapse", "CollapseHeld");
    const revision = `main@sha1:${await source.push({ "note.md": "on top" })}`;
    const held = await tenant.reaches("collapse", "CollapseHeld", { lastAttemptedRevision: revision });
    expect(conditionOf(held, "Ready")?.message).toMatch(/drops \d+ of 81 files/);
    await approve(held);
    await tenant.reaches("collapse", APPLIED, { lastAppliedRevision: revision });
  });

  test("a committed state file and the module's own backend are set aside, with a warning for each", async () => {
    const source = await tenant.source("committed", { "main.tf": RESOURCE });
    await tenant.terraform("committed");
    await tenant.reaches("committed", APPLIED);
    const before = await tenant.state("committed");
    const stale = JSON.stringify({ ...before, lineage: "committed", serial: 99, resources: [] });
    await source.push({
      "terraform.tfstate": stale,
      "errored.tfstate": stale,
      "backend.tf": 'terraform {\n  backend "s3" {}\n}\n',
    });
    const object = await tenant.reaches("committed", "TerraformPlannedNoChanges");
    expect(await tenant.state("committed")).toEqual(before);
    expect(conditionOf(object, "Warnings")?.message).toMatch(
      /s3 backend in backend.tf is not used.*\n.*terraform.tfstate is ignored.*\n.*errored.tfstate is ignored/,
    );
    expect(await tenant.event("committed", "BackendOverridden")).toMatchObject({ type: "Warning" });
  });
});

describe.concurrent("drift", () => {
  test("is corrected at the next interval under auto", async () => {
    await tenant.source("healed", { "main.tf": RESOURCE });
    await tenant.terraform("healed", { interval: "8s" });
    await tenant.reaches("healed", "NoDrift");
    await tenant.emptyState("healed");
    const object = await tenant.until("healed", (now) => {
      expect(now.status.lastAppliedByDriftDetectionAt).toBeDefined();
      expect(conditionOf(now, "Ready")?.reason).toBe("NoDrift");
    });
    await tenant.edit("healed", { suspend: true });
    expect(object.status.plan?.isDriftDetectionPlan).toBe(true);
    expect((await tenant.state("healed")).resources).toHaveLength(1);
  });

  test("is only reported under approvePlan: disable, even with force", async () => {
    await tenant.source("watched", { "main.tf": RESOURCE });
    await tenant.terraform("watched", { approvePlan: "disable", force: true });
    const object = await tenant.reaches("watched", "DriftDetected", { reconciliationFailures: 1 });
    expect(conditionOf(object, "Ready")?.message).toContain("terraform_data.a will be created");
    expect(await tenant.secret("tfplan-default-watched")).toBeUndefined();
  });

  test("is reported with its cause in manual mode, and makes no plan to approve", async () => {
    const settings = `resource "kubernetes_config_map_v1" "settings" {
      metadata {\n name = "settings"\n namespace = "${tenant.namespace}"\n }\n data = { level = "info" }\n}\n`;
    await tenant.source("edited", { "main.tf": settings });
    await tenant.terraform("edited", { approvePlan: "" });
    await tenant.edit("edited", {
      approvePlan: (await tenant.reaches("edited", "TerraformPlannedWithChanges")).status.plan?.pending,
    });
    await tenant.reaches("edited", APPLIED);
    await tenant.patch("configmaps", "settings?fieldManager=kubectl-edit", { data: { level: "debug" } });
    const object = await tenant.reconcile("edited");
    const finding = 'manual (kubectl-edit): kubernetes_config_map_v1.settings data["level"]';
    expect(conditionOf(object, "Ready")).toMatchObject({ status: "False", reason: "DriftDetected" });
    expect(conditionOf(object, "Drifted")).toMatchObject({ status: "True", message: finding });
    expect((await tenant.event("edited", "DriftDetected")).message).toContain(finding);
    expect(object.status.plan?.pending).toBeUndefined();
  });
});
