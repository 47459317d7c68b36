import { beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../support/index.ts";
import { conditionOf, GREETING, planId, RESOURCE, Tenant } from "./tenant.ts";

const APPLIED = "TerraformAppliedSucceed";
const WRITTEN = "TerraformOutputsWritten";
const DESTROYS = { destroyResourcesOnDeletion: true };
let tenant: Tenant;

beforeAll(async () => {
  tenant = await Tenant.create();
  tenant.startController();
});

async function leftOf(name: string): Promise<string[]> {
  const lists = await Promise.all(
    ["secrets", "configmaps"].map((kind) => tenant.get<{ items: { metadata: { name: string } }[] }>(kind)),
  );
  return lists
    .flatMap((list) => list?.items.map(({ metadata }) => metadata.name) ?? [])
    .filter((other) => other.includes(name));
}

describe.concurrent("deleting an object", () => {
  test.each([
    { name: "keeps", spec: {}, left: 1 },
    { name: "destroys", spec: DESTROYS, left: 0 },
  ])("with $spec leaves $left resources, and nothing but its state", async ({ name, spec, left }) => {
    await tenant.source(name, { "main.tf": GREETING });
    await tenant.terraform(name, { ...spec, writeOutputsToSecret: { name: `${name}-out` } });
    await tenant.reaches(name, WRITTEN);
    await tenant.delete("terraforms", name);
    await tenant.gone(name);
    expect((await tenant.state(name)).resources).toHaveLength(left);
    expect(await leftOf(name)).toEqual([`tfstate-default-${name}`]);
  });

  test("destroys from the last applied content when its source is gone", async () => {
    const large = Buffer.from(
      Array.from({ length: 40 }, () => [...crypto.getRandomValues(new Uint8Array(50_000))]).flat(),
    );
    await tenant.source("orphan", {
      "app/main.tf": 'module "m" {\n  source = "../modules/m"\n}\n',
      "modules/m/main.tf": 'resource "terraform_data" "a" {\n  input = file("${path.module}/../../data.txt")\n}\n',
      "data.txt": "read at destroy too",
      "unrelated.bin": large,
    });
    await tenant.terraform("orphan", { ...DESTROYS, path: "app" });
    await tenant.reaches("orphan", APPLIED);
    await tenant.delete("gitrepositories", "orphan");
    await tenant.reaches("orphan", "ArtifactFailed");
    await tenant.delete("terraforms", "orphan");
    await tenant.gone("orphan");
    expect((await tenant.state("orphan")).resources).toEqual([]);
  });

  test("destroys from the last applied content when the commit that removes it also removes its module", async () => {
    const source = await tenant.source("pruned", { "app/main.tf": RESOURCE, "README.md": "" });
    await tenant.terraform("pruned", { ...DESTROYS, path: "app" });
    await tenant.reaches("pruned", APPLIED);
    await source.push({ app: null });
    await tenant.reaches("pruned", "ArtifactFailed");
    await tenant.delete("terraforms", "pruned");
    await tenant.gone("pruned");
    expect((await tenant.state("pruned")).resources).toEqual([]);
  });

  test.each([
    { reason: "ArtifactFailed", spec: {} },
    { reason: "Unsupported", spec: { breakTheGlass: true } },
    { reason: "AccessDenied", spec: { dependsOn: [{ name: "x", namespace: "other" }] } },
  ])("that never got past $reason completes", async ({ reason, spec }) => {
    const name = reason.toLowerCase();
    await tenant.terraform(name, { ...DESTROYS, ...spec });
    await tenant.reaches(name, reason);
    await tenant.delete("terraforms", name);
    await tenant.gone(name);
    expect(tenant.runs(name)).toBe(0);
  });

  test("needs no runner if none ever started, unless there is a state to destroy", async () => {
    const jobless = await Tenant.create();
    jobless.startController(["--runner", "job", "--image", "holdfast"]);
    await jobless.add("secrets", "tfstate-default-adopted", {});
    for (const name of ["adopted", "new"]) {
      await jobless.source(name, { "main.tf": RESOURCE });
      await jobless.terraform(name, DESTROYS);
      await jobless.reaches(name, "RunnerFailed");
      await jobless.delete("terraforms", name);
    }
    await jobless.gone("new");
    await eventually(() => /adopted","goal":"delete"/.test(jobless.log));
    expect(await jobless.get("terraforms", "adopted")).toBeDefined();
  });

  test("destroys nothing with the backend disabled, as tofu-controller would not have", async () => {
    const backend = `terraform {\n backend "kubernetes" {\n secret_suffix = "own"\n namespace = "${tenant.namespace}"\n }\n}\n`;
    await tenant.source("disabled", { "main.tf": RESOURCE + backend });
    await tenant.terraform("disabled", { ...DESTROYS, backendConfig: { disable: true } });
    expect(conditionOf(await tenant.reaches("disabled", APPLIED), "Warnings")?.message).toContain(
      "destroyResourcesOnDeletion has no effect",
    );
    await tenant.edit("disabled", { destroy: true });
    expect(conditionOf(await tenant.reaches("disabled", "Unsupported"), "Stalled")?.message).toContain(
      "needs spec.force",
    );
    await tenant.delete("terraforms", "disabled");
    await tenant.gone("disabled");
    expect((await tenant.state("own")).resources).toHaveLength(1);
    expect(await tenant.event("disabled", "DestroySkipped")).toMatchObject({ type: "Warning" });
  });

  test("keeps it while the destroy fails", async () => {
    const guarded = 'resource "terraform_data" "a" {\n  lifecycle {\n    prevent_destroy = true\n  }\n}\n';
    await tenant.source("stubborn", { "main.tf": guarded });
    await tenant.terraform("stubborn", DESTROYS);
    await tenant.reaches("stubborn", APPLIED);
    await tenant.delete("terraforms", "stubborn");
    expect(conditionOf(await tenant.reaches("stubborn", "TFExecPlanFailed"), "Ready")?.message).toContain(
      "prevent_destroy",
    );
    await tenant.edit("stubborn", { destroyResourcesOnDeletion: false });
    await tenant.gone("stubborn");
    expect((await tenant.state("stubborn")).resources).toHaveLength(1);
  });
});

describe.concurrent("dependsOn", () => {
  test("holds an object back until its dependency is approved, and the dependency until it is deleted", async () => {
    const { head } = await tenant.source("chain", { "a/main.tf": GREETING, "b/main.tf": GREETING });
    const sourceRef = { kind: "GitRepository", name: "chain" };
    await tenant.terraform("first", { sourceRef, path: "a", approvePlan: "", writeOutputsToSecret: { name: "first" } });
    await tenant.terraform("second", {
      ...{ sourceRef, path: "b", dependsOn: [{ name: "first" }], writeOutputsToSecret: { name: "second" } },
      varsFrom: [{ kind: "Secret", name: "first", varsKeys: ["greeting:subject"] }],
    });
    await tenant.reaches("first", "TerraformPlannedWithChanges");
    await tenant.reaches("second", "DependencyNotReady");
    await tenant.edit("first", { approvePlan: planId(head) });
    await tenant.reaches("second", WRITTEN);
    expect(await tenant.secret("second")).toEqual({ greeting: "hello hello world" });

    await tenant.delete("terraforms", "first");
    const blocked = await tenant.reaches("first", "DeletionBlockedByDependantsReason");
    expect(blocked.metadata.finalizers).toContain("tf.dependency.of.second");
    await tenant.delete("terraforms", "second");
    await tenant.gone("first");
  });

  test("lets a dependency go with a dependant that had stopped naming it", async () => {
    await tenant.terraform("base");
    await tenant.terraform("former", { dependsOn: [{ name: "base" }] });
    await tenant.reaches("former", "ArtifactFailed");
    await tenant.edit("former", { dependsOn: null });
    await tenant.delete("terraforms", "base");
    await tenant.reaches("base", "DeletionBlockedByDependantsReason");
    await tenant.delete("terraforms", "former");
    await tenant.gone("base");
  });

  test("names a cycle", async () => {
    await tenant.terraform("hen", { dependsOn: [{ name: "egg" }] });
    await tenant.terraform("egg", { dependsOn: [{ name: "hen" }] });
    const { message } = conditionOf(await tenant.reaches("egg", "DependencyNotReady"), "Stalled") ?? {};
    expect(message?.replaceAll(`${tenant.namespace}/`, "")).toBe("dependency cycle: egg -> hen -> egg");
  });
});
