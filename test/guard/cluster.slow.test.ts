import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { openCheckout } from "../../src/checkout/in-place.ts";
import { ask, data, LOCAL } from "../reconcile/fleets.ts";
import {
  createNamespace,
  createRepository,
  engineEnv,
  lab,
  privateControlPlane,
  request,
  temporaryDirectory,
} from "../support/index.ts";
import { configMap, objectsIn, uidsIn } from "./objects.ts";

let other: Awaited<ReturnType<typeof privateControlPlane>>;
beforeAll(async () => {
  other = await privateControlPlane();
});

/** A namespace in both clusters, and a kubeconfig that leads to the first until it is switched. */
async function twoClusters() {
  const namespace = await createNamespace();
  await request(other.cluster, "/api/v1/namespaces", { method: "POST", body: { metadata: { name: namespace } } });
  const file = join(temporaryDirectory(), "config");
  copyFileSync(lab.cluster.kubeconfig, file);
  const env = { KUBECONFIG: file, KUBE_CONFIG_PATH: file };
  return { namespace, env, use: ({ kubeconfig }: { kubeconfig: string }) => copyFileSync(kubeconfig, file) };
}

test("a switched context is held, also under --force, and the other cluster's namesakes stay", async () => {
  const { namespace, env, use } = await twoClusters();
  for (const name of ["edited", "dropped"]) {
    const body = { metadata: { name }, data: { key: "theirs" } };
    await request(other.cluster, `/api/v1/namespaces/${namespace}/configmaps`, { method: "POST", body });
  }
  const theirs = await objectsIn(namespace, "configmaps", other.cluster);
  const repo = createRepository({
    "a/main.tf": LOCAL + configMap(namespace, "edited") + configMap(namespace, "dropped"),
  });
  await ask(repo, ["sync"], env);

  use(other.cluster);
  repo.commit({ "a/main.tf": LOCAL + configMap(namespace, "edited", { value: "two" }) });
  for (const flags of [[], ["--force"]]) {
    const { state, why } = (await ask(repo, ["sync", ...flags], env)).of("a");
    expect([state, why]).toEqual(["held", expect.stringContaining(`faces the cluster at ${other.cluster.server}`)]);
  }
  expect(await objectsIn(namespace, "configmaps", other.cluster)).toEqual(theirs);

  use(lab.cluster);
  expect((await ask(repo, ["sync", "--force"], env)).code).toBe(0);
  expect(await objectsIn(namespace, "configmaps")).toEqual({
    edited: expect.objectContaining({ data: { key: "two" } }),
  });
});

test("a unit whose env_vars choose its cluster is guarded, probed and judged there, and its token is not stored", async () => {
  const { namespace } = await twoClusters();
  const metadata = `{ name = "same", namespace = "${namespace}" }`;
  const main = `${LOCAL}resource "kubernetes_manifest" "same" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = ${metadata}, data = { key = "one" } }
}\n`;
  const unit = (variables: string) =>
    `terraform {\n  extra_arguments "cluster" {\n    commands = ["plan", "apply"]\n    env_vars = { ${variables} }\n  }\n}\n`;
  const elsewhere = `KUBE_CONFIG_PATH = "${other.cluster.kubeconfig}"`;
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: there, dependsOn: [here] }]",
    "here/main.tf": main,
    "there/main.tf": main,
    "there/terragrunt.hcl": unit(elsewhere),
  });
  expect((await ask(repo, ["sync"])).states).toEqual({ here: "converged", there: "converged" });
  const clusters = async () =>
    (await repo.holdfast<{ objects: { cluster: string }[] }>(["objects", "--json"])).json.objects.map((o) => o.cluster);
  expect((await clusters()).sort()).toEqual([lab.cluster.server, other.cluster.server].sort());

  await request(other.cluster, `/api/v1/namespaces/${namespace}/configmaps/same`, { method: "DELETE" });
  const scan = await ask(repo, ["drift", "--quick"]);
  expect(scan.of("there")).toMatchObject({
    state: "drifted",
    health: "unhealthy",
    because: expect.stringMatching(/moved/),
  });
  expect(scan.of("here")).toMatchObject({ state: "converged", health: "healthy" });

  repo.commit({ "there/terragrunt.hcl": unit(`${elsewhere}, KUBE_TOKEN = "${other.cluster.token}"`) });
  await repo.holdfast(["approve", (await ask(repo, ["sync"])).of("there").approval]);
  expect((await ask(repo, ["sync"])).of("there")).toMatchObject({ state: "converged", health: "healthy" });
  const checkout = await openCheckout(repo.dir, engineEnv());
  const record = await checkout.ledger.stack("there").finally(() => checkout.ledger.close());
  expect(JSON.stringify(record)).toContain("KUBE_TOKEN");
  expect(JSON.stringify(record)).not.toContain(other.cluster.token);
});

test("a rebuilt cluster takes one approval for the whole fleet", async () => {
  const { namespace, env, use } = await twoClusters();
  const names = ["a", "b", "c"];
  const repo = createRepository(
    Object.fromEntries(names.map((name) => [`${name}/main.tf`, LOCAL + configMap(namespace, name)])),
  );
  await ask(repo, ["sync"], env);

  use(other.cluster);
  const held = await ask(repo, ["sync", "--force", "a", "b"], env);
  expect(held.states).toMatchObject({ a: "held", b: "held" });
  expect(await uidsIn(namespace, "configmaps", other.cluster)).toEqual({});
  expect((await repo.holdfast(["approve", held.of("b").approval])).code).toBe(0);
  expect((await ask(repo, ["sync"], env)).code).toBe(0);
  expect(Object.keys(await uidsIn(namespace, "configmaps", other.cluster))).toEqual(names);
});

test("a new stack is held by a switched context too", async () => {
  const { namespace, env, use } = await twoClusters();
  const repo = createRepository({ "a/main.tf": LOCAL + configMap(namespace, "a") });
  await ask(repo, ["sync"], env);

  use(other.cluster);
  repo.commit({ "new/main.tf": LOCAL + configMap(namespace, "new") });
  const { state, why } = (await ask(repo, ["sync"], env)).of("new");
  expect([state, why]).toEqual(["held", expect.stringContaining(`other stacks to the one at ${lab.cluster.server}`)]);
  use(lab.cluster);
  expect((await ask(repo, ["sync"], env)).code).toBe(0);
  expect(Object.keys(await uidsIn(namespace, "configmaps"))).toEqual(["a", "new"]);
  expect(await uidsIn(namespace, "configmaps", other.cluster)).toEqual({});
});

test("a first inventory that is taken in the wrong cluster does not make that the stack's home", async () => {
  const { namespace, env, use } = await twoClusters();
  const manifest = (key: string) => {
    const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "it", namespace }, data: { key } };
    return {
      "a/main.tf": `${LOCAL}resource "kubernetes_manifest" "it" {\n  manifest = ${JSON.stringify(object)}\n}\n`,
    };
  };
  const repo = createRepository(manifest("one"));
  await ask(repo, ["sync"], env);
  const { ledger } = await openCheckout(repo.dir, engineEnv());
  await ledger.inventory.put("a", { items: [] });
  await ledger.updateFleet((record) => ({ ...record, routes: undefined }));
  await ledger.updateStack("a", (record) => ({ ...record, applied: { ...record.applied, inventory: undefined } }));
  await ledger.close();

  use(other.cluster);
  repo.commit(manifest("two"));
  expect((await ask(repo, ["sync"], env)).states).toEqual({ a: "held" });
  use(lab.cluster);
  expect((await ask(repo, ["sync"], env)).states).toEqual({ a: "converged" });
  expect(await uidsIn(namespace, "configmaps", other.cluster)).toEqual({});
});

test("stacks of two clusters may have objects of one name", async () => {
  const { namespace, env } = await twoClusters();
  const elsewhere = `provider "kubernetes" { config_path = "${other.cluster.kubeconfig}" }\n`;
  const repo = createRepository({
    "east/main.tf": LOCAL + configMap(namespace, "settings"),
    "west/main.tf": LOCAL + elsewhere + configMap(namespace, "settings"),
  });
  expect((await ask(repo, ["sync"], env)).code).toBe(0);
  repo.commit({ "west/main.tf": LOCAL + elsewhere + data("keep") });
  expect((await ask(repo, ["sync"], env)).code).toBe(0);
  expect(await uidsIn(namespace, "configmaps")).toHaveProperty("settings");
  expect(await uidsIn(namespace, "configmaps", other.cluster)).toEqual({});
});
