import { expect, test } from "vitest";
import { vaultRequest } from "../../lab/vault.ts";
import { ask, gate, inCluster, LOCAL, runs, sync } from "../reconcile/fleets.ts";
import { serve } from "../server/served.ts";
import { api, createNamespace, createRepository, lab, uniqueName } from "../support/index.ts";
import { configMap, imported, objectsIn, removed, secret, uidsIn } from "./objects.ts";

const ORDERS = [
  ["before", ["a", "b"]],
  ["after", ["b", "a"]],
] as const;

test.each(ORDERS)("a stack that runs %s the one which imports its object does not delete it", async (_, order) => {
  const namespace = await createNamespace();
  const objects = secret(namespace, "db") + configMap(namespace, "settings");
  const repo = createRepository({ "a/main.tf": LOCAL + objects, "b/main.tf": LOCAL });
  await sync(repo);
  const uids = async () => [await uidsIn(namespace, "secrets"), await uidsIn(namespace, "configmaps")];
  const before = await uids();

  const imports =
    imported("kubernetes_secret_v1.db", `${namespace}/db`) +
    imported("kubernetes_config_map_v1.settings", `${namespace}/settings`);
  repo.commit({ "a/main.tf": LOCAL, "b/main.tf": LOCAL + objects + imports });
  for (const stack of order) await sync(repo, stack);
  const status = await ask(repo, ["status"]);
  expect(status.states).toEqual({ a: "held", b: "converged" });
  expect(status.of("a").why).toMatch(/deletes ConfigMap .*settings, which (b manages|this revision gives to b)/);
  expect(await uids()).toEqual(before);

  repo.commit({
    "a/main.tf": LOCAL + removed("kubernetes_secret_v1.db") + removed("kubernetes_config_map_v1.settings"),
  });
  expect((await sync(repo)).code).toBe(0);
  expect(await uids()).toEqual(before);
});

test.each(ORDERS)(
  "a Vault policy that moves with no import stays, when its old stack runs %s the new",
  async (_, order) => {
    const name = uniqueName();
    const policy = `resource "vault_policy" "main" {\n  name   = "${name}"\n  policy = "# nothing"\n}\n`;
    const repo = createRepository({ "a/main.tf": LOCAL + policy, "b/main.tf": LOCAL });
    await sync(repo);
    repo.commit({ "a/main.tf": LOCAL, "b/main.tf": LOCAL + policy });
    for (const stack of order) await sync(repo, stack);
    const { state, why } = (await ask(repo, ["status"])).of("a");
    expect([state, why]).toEqual(["held", expect.stringContaining("this revision gives to b")]);
    expect(await vaultRequest(lab.vault, `sys/policies/acl/${name}`)).toMatchObject({ data: { name } });
  },
);

test("a second stack cannot import a ConfigMap, and of two that import at once only one does", async () => {
  const namespace = await createNamespace();
  const takes = (name: string, value: string) =>
    LOCAL +
    configMap(namespace, name, { value }) +
    imported(`kubernetes_config_map_v1.${name}`, `${namespace}/${name}`);
  const repo = createRepository({ "a/main.tf": LOCAL + configMap(namespace, "owned") });
  await sync(repo);
  await api(`/api/v1/namespaces/${namespace}/configmaps`, { method: "POST", body: { metadata: { name: "free" } } });

  repo.commit({ "b/main.tf": takes("owned", "b"), "c/main.tf": takes("free", "c"), "d/main.tf": takes("free", "d") });
  const { states, of } = await sync(repo);
  expect(of("b")).toMatchObject({ state: "held", why: expect.stringContaining("which a manages") });
  expect([states.c, states.d].sort()).toEqual(["converged", "held"]);
  expect(await objectsIn(namespace, "configmaps")).toMatchObject({
    owned: { data: { key: "one" } },
    free: { data: { key: states.c === "held" ? "d" : "c" } },
  });
});

test("a create that was refused is not adopted after an interrupt", async () => {
  const namespace = await createNamespace();
  const { command, reached, open } = gate();
  // Another fleet's ledger is out of sight, so only the refusal tells that the object is not this stack's.
  await sync(createRepository({ "a/main.tf": LOCAL + configMap(namespace, "shared") }));
  const repo = createRepository({
    "b/main.tf": LOCAL + configMap(namespace, "shared", { value: "b" }) + runs(`sleep 1; ${command}`),
  });
  const running = repo.spawn(["sync"]);
  await reached();
  await running.kill("SIGINT");
  open();

  const { state, why } = (await sync(repo)).of("b");
  expect([state, why]).toEqual(["failed", expect.stringContaining("already exists")]);
  expect(repo.read("b/terraform.tfstate")).not.toContain("kubernetes_config_map_v1");
  expect((await objectsIn(namespace, "configmaps")).shared.data).toEqual({ key: "one" });
});

test("drift names the stack that wrote the field", async () => {
  const namespace = await createNamespace();
  const repo = createRepository({ "a/main.tf": LOCAL + configMap(namespace, "shared") });
  await sync(repo);
  const patch = configMap(namespace, "shared", {
    type: "kubernetes_config_map_v1_data",
    value: "b",
    more: "force = true",
  });
  repo.commit({ "b/main.tf": LOCAL + patch });
  expect((await sync(repo)).states.b).toBe("converged");
  const { stdout } = await repo.holdfast(["drift", "a", "--json"]);
  expect(stdout).toContain("the stack b writes this object too");
});

test("a Vault secret is the same one under another resource type", async () => {
  const name = uniqueName();
  const value = (text: string) => `data_json = jsonencode({ key = "${text}" })`;
  const repo = createRepository({
    "a/main.tf": `${LOCAL}resource "vault_kv_secret_v2" "db" {\n  mount = "secret"\n  name = "${name}"\n  ${value("a")}\n}\n`,
  });
  await sync(repo);
  repo.commit({
    "b/main.tf": `${LOCAL}resource "vault_generic_secret" "db" {\n  path = "secret/${name}"\n  ${value("b")}\n}\n`,
  });
  expect((await sync(repo)).of("b")).toMatchObject({ state: "held", why: expect.stringContaining("which a manages") });
  expect(await vaultRequest(lab.vault, `secret/data/${name}`)).toMatchObject({ data: { data: { key: "a" } } });
});

test("a stack is pending once the deletion of its object by another has been approved", async () => {
  const namespace = await createNamespace();
  const object = configMap(namespace, "shared");
  const repo = createRepository({ "a/main.tf": inCluster(namespace) + object, "keep/main.tf": LOCAL });
  await sync(repo);
  const imports = imported("kubernetes_config_map_v1.shared", `${namespace}/shared`);
  repo.commit({ a: null, "b/main.tf": LOCAL + object + imports });
  await sync(repo);

  const refused = await ask(repo, ["destroy", "a"]);
  expect(refused.stdout).toContain("holdfast forget a");
  expect(refused.of("a").hold).not.toHaveProperty("approval");

  repo.commit({ "a/main.tf": inCluster(namespace) });
  await repo.holdfast(["approve", (await sync(repo, "a")).of("a").approval]);
  await sync(repo, "a");
  const { state, why } = (await ask(repo, ["status"])).of("b");
  expect([state, why]).toEqual(["pending", `a has deleted its ConfigMap ${namespace}/shared`]);
});

test("a YAML file that moves between two stacks' kubectl_path_documents is not deleted", async () => {
  const namespace = await createNamespace();
  const yaml = (name: string) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n  namespace: ${namespace}\n`;
  const reads = `${LOCAL}data "kubectl_path_documents" "all" { pattern = "\${path.module}/yaml/*.yaml" }
resource "kubectl_manifest" "all" {
  for_each  = data.kubectl_path_documents.all.manifests
  yaml_body = each.value
}\n`;
  const repo = createRepository({
    ...{ "a/main.tf": reads, "a/yaml/one.yaml": yaml("one"), "a/yaml/moves.yaml": yaml("moves") },
    ...{ "b/main.tf": reads, "b/yaml/two.yaml": yaml("two") },
  });
  await sync(repo);
  const before = await uidsIn(namespace, "configmaps");
  repo.commit({ "a/yaml/moves.yaml": null, "b/yaml/moves.yaml": yaml("moves") });
  expect((await sync(repo, "a")).of("a").why).toContain("moves, which this revision gives to b");
  expect(await uidsIn(namespace, "configmaps")).toEqual(before);
});

test("the daemon plans a held stack again once the other has let go", async () => {
  const namespace = await createNamespace();
  const object = configMap(namespace, "shared");
  const origin = createRepository({ "a/main.tf": LOCAL + object });
  const daemon = await serve(origin.dir);
  await daemon.reaches("a", "converged");
  origin.commit({ "b/main.tf": LOCAL + object + imported("kubernetes_config_map_v1.shared", `${namespace}/shared`) });
  await daemon.reaches("b", "held");
  origin.commit({ "a/main.tf": LOCAL + removed("kubernetes_config_map_v1.shared") });
  await daemon.reaches("b", "converged");
  await daemon.process.kill();
});
