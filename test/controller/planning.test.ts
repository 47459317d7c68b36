import { gunzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { eventually, kubectl } from "../support/index.ts";
import { conditionOf, GREETING, planId, RESOURCE, Tenant } from "./tenant.ts";

const PENDING = "TerraformPlannedWithChanges";
const APPLIED = "TerraformAppliedSucceed";
const MANUAL = { approvePlan: "" };
let tenant: Tenant;

beforeAll(async () => {
  tenant = await Tenant.create();
  tenant.startController();
});

describe.concurrent("with approvePlan: auto", () => {
  test("applies a module, keeps its plan, and moves on from an unrelated commit with no runner", async () => {
    const source = await tenant.source("auto", { "app/main.tf": RESOURCE });
    await tenant.terraform("auto", { path: "./app", enableInventory: true });
    const first = `main@sha1:${source.head}`;
    const object = await tenant.reaches("auto", APPLIED, {
      plan: { lastApplied: planId(source.head) },
      lastAppliedRevision: first,
    });
    expect(object.status.conditions).toMatchObject([
      { type: "Ready", status: "True", message: `Applied successfully: ${first}`, observedGeneration: 1 },
      { type: "Apply", status: "True", reason: APPLIED },
      { type: "Plan", status: "True", reason: PENDING },
    ]);
    expect(object.metadata.finalizers).toEqual(["finalizers.tf.contrib.fluxcd.io"]);
    const id = (await tenant.state("auto")).resources[0]?.instances[0]?.attributes.id;
    expect(object.status.inventory).toEqual({ entries: [{ n: "a", t: "terraform_data", id }] });
    expect((await tenant.get("secrets", "tfplan-default-auto"))?.metadata).toMatchObject({
      annotations: { savedPlan: planId(source.head), encoding: "gzip" },
      labels: { "infra.contrib.fluxcd.io/plan-name": "auto", "infra.contrib.fluxcd.io/plan-workspace": "default" },
      ownerReferences: [{ uid: object.metadata.uid }],
    });
    expect(await tenant.event("auto", APPLIED)).toMatchObject({ type: "Normal" });
    await kubectl(["-n", tenant.namespace, "wait", "--for=condition=Ready", "tf/auto"]);
    expect(await kubectl(["-n", tenant.namespace, "get", "tf", "auto"])).toMatch(
      /READY +STATUS +AGE\nauto +True +Applied/,
    );

    const second = `main@sha1:${await source.push({ "README.md": "hello", "app/main.tf": `# note\n${RESOURCE}` })}`;
    const revisions = { lastPlannedRevision: second, lastAttemptedRevision: second, lastAppliedRevision: first };
    const moved = await tenant.reaches("auto", "TerraformPlannedNoChanges", revisions);
    expect(conditionOf(moved, "Plan")).toMatchObject({ status: "False", reason: "TerraformPlannedNoChanges" });
    expect(moved.status.lastPlanAt).toBe(object.status.lastPlanAt);
    expect(tenant.runs("auto")).toBe(1);

    const third = await source.push({ "app/main.tf": RESOURCE.replace("one", "two") });
    await tenant.reaches("auto", APPLIED, { lastAppliedRevision: `main@sha1:${third}` });
  });

  test("applies a change to a file that only a variable of the spec names", async () => {
    const module = 'variable "name" {\n  default = "a.txt"\n}\noutput "text" {\n  value = file("../${var.name}")\n}\n';
    const source = await tenant.source("named", { "app/main.tf": module, "a.txt": "a", "b.txt": "b" });
    await tenant.terraform("named", { path: "app", vars: [{ name: "name", value: "b.txt" }] });
    await tenant.reaches("named", APPLIED);
    await tenant.reaches("named", APPLIED, {
      lastAppliedRevision: `main@sha1:${await source.push({ "b.txt": "new" })}`,
    });
    expect((await tenant.state("named")).outputs.text?.value).toBe("new");
  });

  test("destroys under destroy: true, and keeps the object", async () => {
    await tenant.source("destroy", { "main.tf": RESOURCE });
    await tenant.terraform("destroy");
    await tenant.reaches("destroy", APPLIED);
    await tenant.edit("destroy", { destroy: true });
    await tenant.reaches("destroy", APPLIED, { plan: { isDestroyPlan: true } });
    expect((await tenant.state("destroy")).resources).toEqual([]);
    expect(await tenant.event("destroy", "TerraformDestroySucceed")).toMatchObject({ type: "Normal" });
  });

  test("starts nothing while suspended, and plans only the targets once resumed", async () => {
    await tenant.source("paused", { "main.tf": `${RESOURCE}resource "terraform_data" "b" {}\n` });
    await tenant.terraform("paused", {
      suspend: true,
      targets: ["terraform_data.b"],
      parallelism: 1,
      plan: { lock: false },
    });
    await eventually(async () =>
      expect((await tenant.get("terraforms", "paused"))?.metadata.finalizers).toHaveLength(1),
    );
    await tenant.sourceReaches("paused", "True");
    expect((await tenant.get("terraforms", "paused"))?.status).toEqual({ observedGeneration: -1 });
    await tenant.edit("paused", { suspend: false });
    await tenant.reaches("paused", APPLIED);
    expect((await tenant.state("paused")).resources.map(({ name }) => name)).toEqual(["b"]);
  });
});

describe.concurrent("with approval", () => {
  test("shows a plan, keeps its id through an edit of the interval, and applies it when approved", async () => {
    const { head } = await tenant.source("manual", { "main.tf": GREETING });
    const pending = planId(head);
    await tenant.terraform("manual", { ...MANUAL, storeReadablePlan: "human" });
    const waiting = await tenant.reaches("manual", PENDING, { plan: { pending } });
    const message = `Plan generated: set approvePlan: "${pending}" to approve this plan.`;
    expect(conditionOf(waiting, "Ready")).toMatchObject({ status: "Unknown", message });
    expect(conditionOf(waiting, "Reconciling")?.status).toBe("True");
    expect(await tenant.event("manual", "TerraformPlanSucceed")).toMatchObject({ message });
    expect(await tenant.secret("tfplan-default-manual")).toHaveProperty("tfplan");
    expect((await tenant.get("configmaps", "tfplan-default-manual"))?.data).toEqual({
      tfplan: expect.stringContaining("terraform_data.a will be created"),
    });

    await tenant.edit("manual", { interval: "2h" });
    await tenant.reaches("manual", PENDING, { plan: { pending }, lastPlannedGeneration: 2 });
    await tenant.edit("manual", { approvePlan: pending });
    const applied = await tenant.reaches("manual", APPLIED, { plan: { lastApplied: pending } });
    expect(applied.status.plan?.pending).toBeUndefined();

    // The approval stays in the spec, and the next plan at this revision has the same id.
    await tenant.edit("manual", { vars: [{ name: "subject", value: "unreviewed" }] });
    const again = await tenant.reaches("manual", PENDING, { plan: { pending } });
    expect((await tenant.state("manual")).outputs.greeting?.value).toBe("hello world");
    const [, offered] = /approvePlan: "(.+?)"/.exec(conditionOf(again, "Ready")?.message ?? "") ?? [];
    expect(offered).toMatch(new RegExp(`^${pending}-[0-9a-f]+$`));
    await tenant.edit("manual", { approvePlan: offered });
    await tenant.reaches("manual", APPLIED);
    expect((await tenant.state("manual")).outputs.greeting?.value).toBe("hello unreviewed");
  });

  test("does not apply an approval that arrives with an edit of the plan", async () => {
    const { head } = await tenant.source("swapped", { "main.tf": GREETING });
    await tenant.terraform("swapped", MANUAL);
    await tenant.reaches("swapped", PENDING);
    await tenant.edit("swapped", { approvePlan: planId(head), vars: [{ name: "subject", value: "other" }] });
    const object = await tenant.reaches("swapped", PENDING, { lastPlannedGeneration: 2 });
    expect((await tenant.state("swapped")).resources).toEqual([]);

    // As `tfctl approve` does.
    await tenant.edit("swapped", { approvePlan: object.status.plan?.pending });
    await tenant.reaches("swapped", APPLIED);
    expect((await tenant.state("swapped")).outputs.greeting?.value).toBe("hello other");
  });

  test("gives a new revision a new id, and keeps an approval across a commit that changes no input", async () => {
    const source = await tenant.source("moving", { "main.tf": RESOURCE });
    await tenant.terraform("moving", MANUAL);
    await tenant.reaches("moving", PENDING, { plan: { pending: planId(source.head) } });
    const second = planId(await source.push({ "main.tf": RESOURCE.replace("one", "two") }));
    await tenant.reaches("moving", PENDING, { plan: { pending: second } });

    const third = planId(await source.push({ "approval.yaml": second }));
    await tenant.reaches("moving", PENDING, { plan: { pending: third } });
    expect((await tenant.get("secrets", "tfplan-default-moving"))?.metadata.annotations?.savedPlan).toBe(third);
    expect(tenant.runs("moving")).toBe(2);
    await tenant.edit("moving", { approvePlan: second });
    await tenant.reaches("moving", APPLIED, { plan: { lastApplied: third } });
  });

  test("only plans under planOnly, and plans again when tfctl's replan empties the status", async () => {
    const { head } = await tenant.source("only", { "main.tf": RESOURCE });
    await tenant.terraform("only", { planOnly: true, storeReadablePlan: "json" });
    expect(conditionOf(await tenant.reaches("only", PENDING), "Ready")?.status).toBe("Unknown");
    const secret = await tenant.get<{ data: { tfplan: string } }>("secrets", "tfplan-default-only.json");
    const plan = JSON.parse(gunzipSync(Buffer.from(secret?.data.tfplan ?? "", "base64")).toString());
    expect(plan.resource_changes).toMatchObject([{ address: "terraform_data.a" }]);

    await eventually(() => tenant.runs("only") === 1);
    const status = { plan: { pending: "" }, lastPlannedRevision: "", lastAttemptedRevision: "" };
    await tenant.patch("terraforms", "only/status", { status });
    await tenant.reaches("only", PENDING, { plan: { pending: planId(head) } });
    expect((await tenant.state("only")).resources).toEqual([]);
  });
});
