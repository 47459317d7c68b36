import { beforeAll, expect, test } from "vitest";
import { keelUpdate } from "../../lab/stand-ins/keel.ts";
import type { FleetStatus, StackStatus } from "../../src/reconcile/status.ts";
import { api, createNamespace, createRepository, kubectl, lab, type TestRepository } from "../support/index.ts";
import { BACKEND, configMap, converge, deployment, edit, helmStack, pathOf } from "./fixtures.ts";

let repository: TestRepository;
let namespace: string;

const map = (name: string): string => pathOf(namespace, "configmaps", name);
const workload = (name: string): string => pathOf(namespace, "deployments", name);

async function sync(stack: string): Promise<StackStatus> {
  return (await repository.holdfast<FleetStatus>(["sync", stack, "--json"])).json.stacks[0] as StackStatus;
}

beforeAll(async () => {
  namespace = await createNamespace("heal");
  repository = createRepository({
    "holdfast.yaml": 'stacks:\n  - match: "*"\n    heal: true\n',
    "app/main.tf":
      BACKEND +
      configMap("edited", namespace) +
      configMap("gone", namespace) +
      deployment("web", '"web"', `"${namespace}"`),
    "applied/main.tf": `${BACKEND}resource "kubernetes_manifest" "port" {
  manifest = {
    apiVersion = "v1"
    kind       = "Service"
    metadata   = { name = "port", namespace = "${namespace}" }
    spec       = { clusterIP = "None", ports = [{ name = "a", port = 80 }] }
  }
}
`,
    ...helmStack("chart", namespace),
  });
  await converge(repository);
});

test("puts back a manual edit and a deleted object, and leaves a controller's field on the same object", async () => {
  await edit("kubectl-edit", map("edited"), { data: { color: "red" } });
  await api(map("gone"), { method: "DELETE" });
  await keelUpdate(lab.cluster, namespace, "web", "2");
  await kubectl(["-n", namespace, "scale", "deployment/web", "--replicas=3"]);

  const status = await sync("app");
  expect(status).toMatchObject({ state: "drifted", ran: true, reasons: ["healed 3 findings", "drift: controller"] });
  expect((await api(map("edited"))).data).toEqual({ color: "blue" });
  expect((await api(map("gone"))).data).toEqual({ color: "blue" });
  expect((await api(workload("web"))).spec).toMatchObject({
    replicas: 1,
    template: { spec: { containers: [{ image: "nginx:2" }] } },
  });
});

test("reports an edit that returns after a heal, and leaves it", async () => {
  await edit("kubectl-edit", map("edited"), { data: { color: "red" } });
  const { findings } = await sync("app");
  expect(findings?.filter(({ cause }) => cause === "manual")).toMatchObject([
    { path: 'data["color"]', returnedAfter: expect.any(String) },
  ]);
  expect((await api(map("edited"))).data).toEqual({ color: "red" });
  expect(await sync("app")).toMatchObject({ state: "drifted", ran: false });
});

test("puts back the objects of a Helm release, which no plan would", async () => {
  await kubectl(["-n", namespace, "scale", "deployment/shop", "--replicas=4"]);
  await api(map("shop"), { method: "DELETE" });
  expect(await sync("chart")).toMatchObject({ state: "converged", reasons: ["healed 2 findings"] });
  expect((await api(workload("shop"))).spec).toMatchObject({ replicas: 1 });
  expect(await api(map("shop"))).toMatchObject({
    data: { opens: "2024-01-01" },
    metadata: { annotations: { "meta.helm.sh/release-name": "shop" } },
  });
});

test("removes what a person has added to a manifest's object, which no apply would", async () => {
  const path = `/api/v1/namespaces/${namespace}/services/port`;
  await kubectl(["-n", namespace, "patch", "service/port", "-p", '{"spec":{"ports":[{"name":"b","port":81}]}}']);
  expect(await sync("applied")).toMatchObject({ state: "converged", reasons: ["healed 1 finding"] });
  expect((await api(path)).spec).toMatchObject({ ports: [{ name: "a" }] });
});

test("keeps to its targets when a later sync takes up a heal that was held", async () => {
  const guarded = createRepository({
    "holdfast.yaml": 'stacks:\n  - match: "*"\n    heal: true\n    apply: approve\n',
    "app/main.tf": BACKEND + configMap("ours", namespace) + configMap("theirs", namespace),
  });
  const run = async (): Promise<StackStatus> =>
    (await guarded.holdfast<FleetStatus>(["sync", "--json"])).json.stacks[0] as StackStatus;
  await guarded.holdfast(["approve", (await run()).approval ?? ""]);
  expect(await run()).toMatchObject({ state: "converged" });
  await edit("kubectl-edit", map("ours"), { data: { color: "red" } });
  await edit("operator", map("theirs"), { data: { color: "green" } });

  const held = await run();
  expect(held).toMatchObject({ state: "held" });
  await guarded.holdfast(["approve", held.approval ?? ""]);
  expect(await run()).toMatchObject({ state: "drifted", reasons: ["drift: controller"] });
  expect([(await api(map("ours"))).data, (await api(map("theirs"))).data]).toEqual([
    { color: "blue" },
    { color: "green" },
  ]);
});
