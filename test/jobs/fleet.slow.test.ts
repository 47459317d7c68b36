import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import type { Kubelet } from "../../lab/kubelet.ts";
import { openCheckout } from "../../src/checkout/in-place.ts";
import { drain } from "../../src/reconcile/drain.ts";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { JobRunner } from "../../src/runners/job.ts";
import { installChart } from "../chart/install.ts";
import { startBackend } from "../reconcile/http-backend.ts";
import { unknownCount } from "../rounds/fixtures.ts";
import { outcomes, serve } from "../server/served.ts";
import {
  createNamespace,
  createRepository,
  eventually,
  type Files,
  kubectl,
  type TestRepository,
  temporaryDirectory,
  uniqueName,
} from "../support/index.ts";
import { runPods } from "./kubelet.ts";

const SYNC = ["sync", "--runner", "job", "--json"];
let namespace: string;
let kubelet: Kubelet;
/** The rights that the chart gives a pipeline. */
let env: NodeJS.ProcessEnv;

beforeAll(async () => {
  namespace = await createNamespace("fleet");
  ({ env } = await installChart(namespace, { mode: "pipeline" }));
  kubelet = await runPods([namespace]);
});

function settings(more = ""): Files {
  const ledger = `ledger: { kubernetes: { namespace: ${namespace}, name: ${uniqueName()} } }`;
  return { "holdfast.yaml": `${ledger}\njobs: { image: holdfast }\n${more}` };
}

function stack(body: string): string {
  const backend = `backend "kubernetes" {\n namespace = "${namespace}"\n secret_suffix = "${uniqueName()}x"\n}`;
  return `terraform {\n${backend}\n}\n${body}\n`;
}

function running(name: string, command: string): string {
  return `resource "terraform_data" "${name}" {\n provisioner "local-exec" {\n command = "${command}"\n }\n}`;
}

/** A stack whose apply goes on until it is let go. */
function slowFleet(backend?: string): {
  repo: TestRepository;
  applying(): Promise<unknown>;
  letGo(): void;
  applies(): number;
} {
  const [started, go] = ["started", "go"].map((name) => join(temporaryDirectory(), name)) as [string, string];
  const slow = running("slow", `echo >>${started}; until [ -e ${go} ]; do sleep 0.1; done`);
  return {
    repo: createRepository({ ...settings(), "app/main.tf": backend ? backend + slow : stack(slow) }),
    applying: () => eventually(() => existsSync(started)),
    letGo: () => writeFileSync(go, ""),
    applies: () => readFileSync(started, "utf8").length,
  };
}

const states = ({ stacks }: FleetStatus): Record<string, string> =>
  Object.fromEntries(stacks.map(({ path, state }) => [path, state]));
const leftovers = (): Promise<string> =>
  kubectl([
    "-n",
    namespace,
    "get",
    "jobs,secrets",
    "-oname",
    "-l",
    "app.kubernetes.io/managed-by=holdfast,!holdfast.dev/ledger",
  ]);

test("converges a fleet in dependency order, with its files, variables, logs and guards", async () => {
  const order = join(temporaryDirectory(), "order");
  const variables = 'variable "region" {}\nvariable "zone" {}\n';
  const app = running(
    "app",
    `echo app \${var.region} \${var.zone} \${trimspace(file("\${path.module}/motd"))} $POD_NAMESPACE | tee -a ${order}`,
  );
  const repo = createRepository({
    ...settings("stacks:\n  - { match: app, dependsOn: base }\n"),
    ".gitignore": "*.tfvars\n",
    "@shared/motd": "hello\n",
    "app/motd": { symlink: "../@shared/motd" },
    "app/terraform.tfvars": 'zone = "ignored-by-git"\n',
    "app/main.tf": stack(variables + app),
    "base/main.tf": stack(running("base", `echo base >>${order}`)),
  });
  const options = { env: { ...env, TF_VAR_region: "north" } };
  const first = await repo.holdfast<FleetStatus>(SYNC, options);
  expect([first.code, states(first.json)], first.stdout).toEqual([0, { base: "converged", app: "converged" }]);
  expect(readFileSync(order, "utf8")).toBe(`base\napp north ignored-by-git hello ${namespace}\n`);
  expect((await repo.holdfast(["logs", "app"], options)).stdout).toContain("app north ignored-by-git hello");
  expect(kubelet.pods.at(-1)?.log()).toContain("Apply complete!");

  await repo.holdfast(SYNC, options);
  expect(kubelet.pods).toHaveLength(2);

  repo.commit({ "app/main.tf": repo.read("app/main.tf").replace(app, "") });
  const [, held] = (await repo.holdfast<FleetStatus>(SYNC, options)).json.stacks;
  expect(held).toMatchObject({ state: "held", hold: { objections: [{ guard: "empties" }] } });
  await repo.holdfast(["approve", held?.approval ?? ""], options);
  expect((await repo.holdfast<FleetStatus>(SYNC, options)).json.stacks[1]).toMatchObject({
    state: "converged",
    ran: true,
  });
  expect([await leftovers(), repo.git("status", "--porcelain")]).toEqual(["", ""]);
});

test("runs a Terragrunt unit of a fleet in a subdirectory, with a module from outside it", async () => {
  const repo = createRepository({
    "infra/holdfast.yaml": settings()["holdfast.yaml"] ?? "",
    "infra/app/terragrunt.hcl": 'terraform {\n source = "${get_repo_root()}/modules//app"\n}\n',
    "modules/app/main.tf": stack('resource "terraform_data" "app" {}'),
  });
  const { json, stdout } = await repo.holdfast<FleetStatus>(["-C", "infra", ...SYNC], { env });
  expect(states(json), stdout).toEqual({ app: "converged" });
});

test("recovers in a new Job when a runner is killed in the middle of an apply", async () => {
  const { repo, applying, letGo, applies } = slowFleet();
  const sync = repo.spawn<FleetStatus>(SYNC, { env });
  await applying();
  await kubelet.pods.at(-1)?.kill();
  letGo();
  const { code, json, stdout } = await sync.done;
  expect([code, states(json), applies()], stdout).toEqual([0, { app: "converged" }, 2]);
  const { runs } = (await repo.holdfast<{ runs: { outcome: string }[] }>(["history", "--json"], { env })).json;
  expect(runs.map(({ outcome }) => outcome)).toEqual(["applied", "interrupted"]);
  expect(await leftovers()).toBe("");
});

test("has the runner save state and unlock when the sync is interrupted", async () => {
  const { repo, applying, letGo } = slowFleet();
  const sync = repo.spawn<FleetStatus>(SYNC, { env });
  await applying();
  const { code, json } = await sync.kill("SIGINT");
  letGo();
  expect([code === 0, states(json), await leftovers()]).toEqual([false, { app: "pending" }, ""]);
  expect((await kubectl(["-n", namespace, "get", "leases", "-ojsonpath={..holderIdentity}"])).trim()).toBe("");
});

test("refuses a stack with local state before it plans, and an embedded ledger before anything", async () => {
  const local = 'terraform {\n backend "local" {}\n}\nresource "terraform_data" "a" {}\n';
  const repo = createRepository({ ...settings(), "app/main.tf": local });
  const { code, json } = await repo.holdfast<FleetStatus>(SYNC, { env });
  expect([code, json.stacks[0]?.reasons[0]]).toEqual([1, expect.stringContaining("keeps its state in a local file")]);
  repo.commit({ "holdfast.yaml": "jobs: { image: holdfast }" });
  expect((await repo.holdfast(SYNC, { env })).stderr).toContain("--runner job needs the Kubernetes ledger");
});

test("leaves a stack failed, with the reason, when its Job cannot start", async () => {
  const files = settings();
  const yaml = String(files["holdfast.yaml"]).replace("image: holdfast", "image: holdfast, serviceAccount: nobody");
  const repo = createRepository({ "holdfast.yaml": yaml, "app/main.tf": stack("") });
  expect((await repo.holdfast(SYNC, { env })).code).toBe(1);
  const [app] = (await repo.holdfast<FleetStatus>(["status", "--json"], { env })).json.stacks;
  expect(app).toMatchObject({ state: "failed", reasons: [`the service account ${namespace}/nobody does not exist`] });
});

test("leaves a stack pending, as a local run does, when its files change before its Job is made", async () => {
  const repo = createRepository({ ...settings(), "app/main.tf": stack("") });
  const checkout = await openCheckout(repo.dir, { ...process.env, ...env });
  const jobs = new JobRunner({ daemon: false });
  onTestFinished(() => jobs.close().then(checkout.ledger.close));
  repo.write({ "app/more.tf": 'resource "terraform_data" "a" {}' });
  const { stacks } = await drain(
    checkout,
    { do: "sync" },
    { runner: jobs, signal: new AbortController().signal, report() {} },
  );
  expect(stacks).toMatchObject([{ state: "pending", ran: false, reasons: ["its inputs changed during the run"] }]);
});

test("keeps a state that the backend did not take beyond its pod, and the next Job pushes it", async () => {
  const backend = await startBackend();
  const { repo, applying, letGo, applies } = slowFleet(backend.block);
  const first = repo.spawn<FleetStatus>(SYNC, { env });
  await applying();
  backend.down = true;
  letGo();
  expect((await first.done).json.stacks).toMatchObject([
    { state: "failed", reasons: expect.arrayContaining([expect.stringMatching(/kept in Secret tfunsaved-/)]) },
  ]);
  backend.down = false;
  const { code, json } = await repo.holdfast<FleetStatus>(SYNC, { env });
  expect([code, states(json), applies()]).toEqual([0, { app: "converged" }, 1]);
  expect(backend).toMatchObject({ lock: "", state: expect.stringContaining('"slow"') });
  expect(await kubectl(["-n", namespace, "get", "secrets", "-l", "holdfast.dev/unsaved-state", "-oname"])).toBe("");
});

test("lets a Job outlive a killed sync, and the next sync waits for it and applies nothing twice", async () => {
  const { repo, applying, letGo, applies } = slowFleet();
  const killed = repo.spawn(SYNC, { env });
  await applying();
  await killed.kill("SIGKILL");
  const next = repo.clone().spawn<FleetStatus>(SYNC, { env });
  await eventually(() => next.output.stderr.includes("came first"));
  letGo();
  const { code, json } = await next.done;
  expect([code, states(json), applies()]).toEqual([0, { app: "converged" }, 1]);
});

test("a state that a local run could not save is pushed by the stack's next Job, from another clone", async () => {
  const backend = await startBackend();
  const { repo, applying, letGo, applies } = slowFleet(backend.block);
  const first = repo.spawn<FleetStatus>(["sync", "--json"], { env });
  await applying();
  backend.down = true;
  letGo();
  expect((await first.done).json.stacks[0]?.reasons[0]).toMatch(/kept in Secret tfunsaved-/);
  backend.down = false;
  const { code, json } = await repo.clone().holdfast<FleetStatus>(SYNC, { env });
  expect([code, states(json), applies()]).toEqual([0, { app: "converged" }, 1]);
});

/** A stack that notes where it is destroyed: only a pod has `POD_NAMESPACE`. */
function destroyable(): { files: Files; destroyedIn(): string } {
  const file = join(temporaryDirectory(), "destroyed");
  const provisioner = `provisioner "local-exec" {\n when = destroy\n command = "echo $POD_NAMESPACE > ${file}"\n }`;
  return {
    files: { "old/main.tf": stack(`resource "terraform_data" "a" {\n ${provisioner}\n}`), "keep/main.tf": stack("") },
    destroyedIn: () => readFileSync(file, "utf8").trim(),
  };
}

test("checks for drift, and plans and carries out a destroy, in Jobs", async () => {
  const { files, destroyedIn } = destroyable();
  const repo = createRepository({ ...settings(), ...files });
  await repo.holdfast(SYNC, { env });
  const before = kubelet.pods.length;
  expect((await repo.holdfast(["drift", "old", "--full", "--runner", "job"], { env })).code).toBe(0);
  repo.commit({ old: null });
  const planned = await repo.holdfast<FleetStatus>(["destroy", "old", "--runner", "job", "--json"], { env });
  await repo.holdfast(["approve", planned.json.stacks[0]?.approval ?? ""], { env });
  const { code, stdout } = await repo.holdfast(SYNC, { env });
  expect([code, kubelet.pods.length - before, destroyedIn()], stdout).toEqual([0, 3, namespace]);
});

test("a daemon's Job goes on through a restart, and the next daemon picks it up beside newer work", async () => {
  const { repo, applying, letGo, applies } = slowFleet();
  const options = { args: ["--runner", "job"], env };
  const first = await serve(repo.dir, options);
  await applying();
  expect((await first.process.kill()).code).toBe(0);

  const { files, destroyedIn } = destroyable();
  const second = await serve(repo.dir, { ...options, data: first.data });
  await second.reaches("old", "converged", repo.commit(files));
  expect(await second.get("/api/stack", { path: "app" })).toMatchObject({
    state: "running",
    running: { intent: "apply" },
  });
  letGo();
  await second.reaches("app", "converged");
  expect([applies(), await outcomes(second, "app")]).toEqual([1, ["applied"]]);

  await second.post("/api/plan", { stack: "app" });
  await expect
    .poll(async () => (await second.get("/api/stack", { path: "app" })).preview)
    .toMatchObject({ outcome: "unchanged", current: true, preview: { plan: expect.any(String) } });

  await second.reaches("old", "removed", repo.commit({ old: null }));
  await second.post("/api/destroy", { stack: "old" });
  const id = await eventually(async () => (await second.reaches("old", "removed")).approval ?? false);
  await second.post("/api/approve", { id });
  await expect.poll(() => outcomes(second, "old")).toEqual(["applied", "held", "destroyed"]);
  expect(destroyedIn()).toBe(namespace);
  await expect.poll(() => kubectl(["-n", namespace, "get", "jobs", "-oname", "-l", "holdfast.dev/daemon"])).toBe("");
  await second.process.kill();
});

test("deployments run as Jobs, each with its own var file and workspace", async () => {
  const repo = createRepository({
    ...settings('stacks: [{match: app, deploymentsFrom: "{name}.tfvars", workspace: "{name}"}]'),
    "app/main.tf": stack('variable "size" {}\nresource "terraform_data" "a" {}\noutput "size" { value = var.size }'),
    "app/dev.tfvars": 'size = "small"',
    "app/prod.tfvars": 'size = "large"',
  });
  const { json } = await repo.holdfast<FleetStatus>(SYNC, { env });
  expect(states(json), JSON.stringify(json)).toEqual({ "app@dev": "converged", "app@prod": "converged" });
  expect((await repo.holdfast(["exec", "app@prod", "--", "output", "-raw", "size"])).stdout).toBe("large");
});

test("a Job takes the rounds that a target needs, and leaves its stack pending", async () => {
  const repo = createRepository({ ...settings(), "app/main.tf": stack(unknownCount(1)) });
  const { json } = await repo.holdfast<FleetStatus>([...SYNC, "app", "--target", "terraform_data.counted"], { env });
  expect(json.stacks).toMatchObject([
    { state: "pending", plan: { changes: [{ address: "terraform_data.counted[0]" }] } },
  ]);
});
