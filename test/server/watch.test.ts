import { beforeAll, expect, test } from "vitest";
import { accountEnv } from "../ledger/service-account.ts";
import { api, createNamespace, createRepository, eventually, kubectl, temporaryDirectory } from "../support/index.ts";
import { BACKEND, type Served, serve, stackRunning } from "./served.ts";

const TERRAGRUNT_BACKEND = `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "\${get_terragrunt_dir()}/terraform.tfstate" }
}`;

let namespace: string;
let daemon: Served;
let origin: string;
const data = temporaryDirectory();

// One Terragrunt unit and one plain stack, on the Kubernetes ledger.
beforeAll(async () => {
  namespace = await createNamespace("watch");
  const stack = (name: string, backend: string): string => `${backend}
resource "kubernetes_config_map_v1" "it" {
  metadata {
    name      = "${name}"
    namespace = "${namespace}"
  }
  data = { color = "blue" }
}`;
  origin = createRepository({
    "shown/main.tf": stack("shown", ""),
    "shown/terragrunt.hcl": TERRAGRUNT_BACKEND,
    "healed/main.tf": stack("healed", BACKEND),
    "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }\nstacks: [{ match: healed, heal: true }]`,
  }).dir;
  daemon = await serve(origin, { data });
});

const runsOf = async (stack: string): Promise<string[]> =>
  (await daemon.get("/api/runs", { stack })).runs.map(({ id }) => id);
const paint = (name: string, color: string): Promise<string> =>
  kubectl(["-n", namespace, "patch", "configmap", name, "-p", JSON.stringify({ data: { color } })]);

/** Waits until nothing has run for a while. */
async function idle(): Promise<void> {
  let before = "";
  const still = async (): Promise<boolean> => {
    const { stacks } = await daemon.get("/api/fleet");
    const now = JSON.stringify(await daemon.get("/api/runs"));
    const same = now === before && stacks.every(({ running, state }) => !running && state !== "pending");
    before = now;
    return same && stacks.length > 0;
  };
  await eventually(still, { interval: 1500 });
}

test("plans only the stack whose object was edited, and names the actor", async () => {
  await idle();
  const others = await runsOf("healed");
  await kubectl(["-n", namespace, "create", "configmap", "nobodys"]);
  await paint("shown", "red");
  await daemon.reaches("shown", "drifted");
  expect((await daemon.get("/api/stack", { path: "shown" })).findings).toMatchObject([
    { cause: "manual", actor: "kubectl-patch", wanted: '"blue"', found: '"red"' },
  ]);
  await idle();
  expect(await runsOf("healed")).toEqual(others);
});

test("after a restart with rights in one namespace only, sees what changed while it was down, and plans nothing else", async () => {
  const others = await runsOf("healed");
  await daemon.process.kill();
  await paint("shown", "blue");
  const create = (...args: string[]): Promise<string> => kubectl(["-n", namespace, "create", ...args]);
  await create("serviceaccount", "daemon");
  await create("rolebinding", "daemon", "--clusterrole=cluster-admin", `--serviceaccount=${namespace}:daemon`);
  daemon = await serve(origin, { data, env: await accountEnv(namespace, "daemon") });
  await daemon.reaches("shown", "converged");
  await idle();
  expect(await runsOf("healed")).toEqual(others);
  expect((await daemon.get("/api/fleet")).daemon.problems).toEqual([]);
});

test("puts back a deleted object where the stack says so, but not while it is paused", async () => {
  await daemon.post("/api/pause", { stack: "healed" });
  await kubectl(["-n", namespace, "delete", "configmap", "healed"]);
  await daemon.reaches("healed", "drifted");
  await idle();
  expect((await daemon.get("/api/drift")).groups).toMatchObject([{ cause: "deleted", stacks: ["healed"] }]);

  await daemon.post("/api/resume", { stack: "healed" });
  await daemon.reaches("healed", "converged");
  expect(await api(`/api/v1/namespaces/${namespace}/configmaps/healed`)).toMatchObject({ data: { color: "blue" } });
  await daemon.process.kill();
});

test("plans on a schedule what no watch can see", async () => {
  const settings = "serve: { fullPlan: 2s }";
  daemon = await serve(createRepository({ "app/main.tf": stackRunning("1"), "holdfast.yaml": settings }).dir);
  const intents = async (): Promise<string[]> => (await daemon.get("/api/runs")).runs.map(({ intent }) => intent);
  await expect.poll(intents).toEqual(expect.arrayContaining(["apply", "drift"]));
  await daemon.process.kill();
});
