import { expect, test } from "vitest";
import { configMap, converge, drift, edit, metadata, pathOf } from "../drift/fixtures.ts";
import { outcomes, polls, serve } from "../server/served.ts";
import { api, createNamespace, createRepository, eventually } from "../support/index.ts";
import { BACKEND, report, writeSecret } from "./fixtures.ts";

const dataOf = async (namespace: string, name: string): Promise<unknown> =>
  (await api<{ data: unknown }>(pathOf(namespace, "configmaps", name))).data;

const reading = (type: string, name: string, namespace: string): string =>
  `data "kubernetes_${type}_v1" "it" {\n  ${metadata(name, namespace)}\n}\n`;

test("follows a load balancer's address that another resource reads, and no other status", async () => {
  const namespace = await createNamespace("status");
  const service = (name: string): string => `resource "kubernetes_service_v1" "${name}" {
  wait_for_load_balancer = false
  ${metadata(name, namespace)}
  spec {
    type = "LoadBalancer"
    port { port = 80 }
  }
}
`;
  const address = '{ ip = try(kubernetes_service_v1.web.status[0].load_balancer[0].ingress[0].ip, "none") }';
  const repository = createRepository({
    "net/main.tf": BACKEND + service("web") + service("other") + configMap("dns", namespace, address),
  });
  const assign = (name: string, ip: string): Promise<unknown> =>
    edit("metallb", `${pathOf(namespace, "services", name)}/status`, {
      status: { loadBalancer: { ingress: [{ ip }] } },
    });
  await converge(repository);

  await assign("other", "192.0.2.9");
  expect((await report(repository, ["sync"])).ran).toEqual([]);
  await assign("web", "192.0.2.1");
  const reasons = [`the status of Service ${namespace}/web has changed`];
  expect((await drift(repository)).stack("net")).toMatchObject({ state: "pending", reasons });
  expect(await report(repository, ["sync"])).toMatchObject({ code: 0, ran: ["net"] });
  expect(await dataOf(namespace, "dns")).toEqual({ ip: "192.0.2.1" });
  expect((await report(repository, ["sync"])).ran).toEqual([]);
});

test("carries what one stack writes to another that reads it, in the same sync and with no dependency", async () => {
  const namespace = await createNamespace("chain");
  const writer = (color: string): string => BACKEND + configMap("source", namespace, `{ color = "${color}" }`);
  const repository = createRepository({ "writer/main.tf": writer("blue") });
  await converge(repository);
  const copy = configMap("copy", namespace, "data.kubernetes_config_map_v1.it.data");
  repository.commit({ "reader/main.tf": BACKEND + reading("config_map", "source", namespace) + copy });
  await converge(repository);

  repository.commit({ "writer/main.tf": writer("red") });
  expect(await report(repository, ["sync"])).toMatchObject({ code: 0, ran: ["reader", "writer"] });
  expect(await dataOf(namespace, "copy")).toEqual({ color: "red" });
});

test("the daemon hears of a rewritten Secret between two polls, and polls Vault", async () => {
  const namespace = await createNamespace("follow");
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  await api(secrets, { method: "POST", body: { metadata: { name: "db" }, stringData: { pin: "first-db-pin" } } });
  await writeSecret(namespace, { pin: "first-vault-pin" });
  const hashOf = (name: string, value: string): string =>
    configMap(name, namespace, `{ length = nonsensitive(length(${value})) }`);
  const repository = createRepository({
    "cluster/main.tf":
      BACKEND + reading("secret", "db", namespace) + hashOf("cluster", "data.kubernetes_secret_v1.it.data.pin"),
    "vault/main.tf": `${BACKEND}data "vault_kv_secret_v2" "it" {\n  mount = "secret"\n  name  = "${namespace}"\n}
${hashOf("vault", "data.vault_kv_secret_v2.it.data.pin")}`,
  });
  const watching = await serve(repository.dir, { args: ["--poll", "1h"] });
  for (const stack of ["cluster", "vault"]) await watching.reaches(stack, "converged");
  await edit("operator", `${secrets}/db`, { stringData: { pin: "a-longer-second-pin" } });
  await expect.poll(() => dataOf(namespace, "cluster")).toEqual({ length: "19" });
  await watching.reaches("cluster", "converged");
  await watching.process.kill();

  const polling = await serve(repository.dir, { data: watching.data });
  await polls(polling);
  await writeSecret(namespace, { pin: "second" });
  await expect.poll(() => dataOf(namespace, "vault")).toEqual({ length: "6" });
  await eventually(async () => (await outcomes(polling, "vault")).length === 2);
  await polls(polling);
  expect([await outcomes(polling, "cluster"), await outcomes(polling, "vault")]).toEqual([
    ["applied", "applied"],
    ["applied", "applied"],
  ]);
  const { outsideInputs } = await polling.get("/api/stack", { path: "vault" });
  expect(outsideInputs).toContainEqual({ name: `secret/${namespace}`, kind: "vault", read: "version 2", shared: true });
});
