import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { kubeconfigText } from "../../lab/cluster.ts";
import { Secrets } from "../../src/base/secrets.ts";
import { findingsOf } from "../../src/drift/diagnose/diagnose.ts";
import type { Plan, ValuesResource } from "../../src/engine/formats/plan.ts";
import { ClientPool } from "../../src/kube/client-pool.ts";
import { Clusters } from "../../src/provider/clusters.ts";
import { api, lab, temporaryDirectory, writeFiles } from "../support/index.ts";

const RESOURCE = {
  address: "kubernetes_namespace.a",
  mode: "managed",
  type: "kubernetes_namespace",
  name: "a",
  provider_name: "kubernetes",
} as const;
const config = (server: string): string => kubeconfigText({ server, ca: "", token: "t" });

interface Case {
  files?: Record<string, string>;
  env?: NodeJS.ProcessEnv;
  prior?: ValuesResource[];
  name?: string;
  unseen?: boolean;
}

function planOf({ prior = [], name = "kubernetes" }: Case): Plan {
  return {
    variables: { site: { value: "eu" } },
    prior_state: { values: { root_module: { resources: prior } } },
    configuration: { provider_config: { [name]: { name } } },
  };
}

/** Nothing is sent to the address that this finds. */
async function serverFor(hcl: string, given: Case = {}): Promise<string> {
  const directory = temporaryDirectory();
  writeFiles(directory, { "main.tf": hcl, ...given.files });
  const pool = new ClientPool();
  const clusters = new Clusters(planOf(given), {
    pool,
    directory,
    unseen: given.unseen,
    env: { HOME: join(directory, "home"), ...given.env },
  });
  const type = { helm: "helm_release", kubectl: "kubectl_manifest" }[given.name ?? ""] ?? RESOURCE.type;
  const resource = { ...RESOURCE, address: `${type}.a`, type };
  return (await clusters.of(resource).finally(() => pool.close())).client.server;
}

describe("the cluster of a provider", () => {
  test("is unknown where the engine's variables were not seen, unless its block has the host", async () => {
    const given = { unseen: true, env: { KUBE_CONFIG_PATH: lab.cluster.kubeconfig } };
    await expect(serverFor('provider "kubernetes" {}', given)).rejects.toThrow("`env_vars` cannot be seen");
    expect(await serverFor('provider "kubernetes" { host = "https://own.example.com" }', given)).toBe(
      "https://own.example.com",
    );
  });

  test("follows locals, variables and functions to a kubeconfig, which wins over the environment", async () => {
    const hcl =
      'locals { file = pathexpand("~/${var.site}.yaml") }\nprovider "kubernetes" { config_path = local.file }';
    const files = { "home/eu.yaml": config("https://eu.example.com") };
    expect(await serverFor(hcl, { files, env: { KUBE_CONFIG_PATH: lab.cluster.kubeconfig } })).toBe(
      "https://eu.example.com",
    );
  });

  test.each<[string, NodeJS.ProcessEnv, string]>([
    ["", {}, "home"],
    ["", { KUBECONFIG: "a", KUBE_CONFIG_PATH: "b" }, "a"],
    ["", { KUBECONFIG: "a", KUBE_CONFIG: "b" }, "b"],
    ['config_path = "b"', { KUBE_CONFIG: "a" }, "b"],
    ['config_paths = ["b"]', {}, "home"],
    ['load_config_file = false\nhost = "https://own.example.com"', { KUBE_CONFIG: "missing" }, "own"],
  ])("kubectl's %j with %j leads to %s", async (body, env, name) => {
    const files = {
      a: config("https://a.example.com"),
      b: config("https://b.example.com"),
      "home/.kube/config": config("https://home.example.com"),
    };
    const server = await serverFor(`provider "kubectl" {\n${body}\n}`, { name: "kubectl", files, env });
    expect(server).toBe(`https://${name}.example.com`);
  });

  test("takes a data source's value from the plan", async () => {
    const data = {
      ...RESOURCE,
      mode: "data" as const,
      address: "data.aws_eks_cluster.main",
      values: { endpoint: "https://eks.example.com/" },
    };
    expect(
      await serverFor('provider "kubernetes" { host = data.aws_eks_cluster.main.endpoint }', { prior: [data] }),
    ).toBe("https://eks.example.com");
  });

  test.each(['kubernetes = { config_path = "kube" }', 'kubernetes {\n config_path = "kube"\n}'])(
    "reads Helm's %j",
    async (part) => {
      const files = { kube: config("https://helm.example.com") };
      expect(await serverFor(`provider "helm" {\n${part}\n}`, { name: "helm", files })).toBe(
        "https://helm.example.com",
      );
    },
  );

  test.each([
    ["2.17.0", 'kubernetes {\n config_path = "own"\n}', "https://own.example.com"],
    ["3.1.2", 'kubernetes = { config_path = "own" }', "https://inherited.example.com"],
  ])("chooses between config_path and KUBE_CONFIG_PATHS as Helm's provider %s does", async (version, part, server) => {
    const files = {
      ".terraform.lock.hcl": `provider "registry.opentofu.org/hashicorp/helm" {\n  version = "${version}"\n}\n`,
      own: config("https://own.example.com"),
      inherited: config("https://inherited.example.com"),
    };
    const env = { KUBE_CONFIG_PATHS: "inherited" };
    expect(await serverFor(`provider "helm" {\n${part}\n}`, { name: "helm", files, env })).toBe(server);
  });

  test("reads the provider that Terragrunt generated in its copy, and paths relative to that", async () => {
    const copy = ".terragrunt-cache/a/b/stacks/app";
    const files = {
      [`${copy}/.terraform/terraform.tfstate`]: "",
      [`${copy}/providers.tf`]: 'provider "kubernetes" { config_path = "../kube" }',
      [`${copy}/../kube`]: config("https://generated.example.com"),
    };
    expect(await serverFor('provider "kubernetes" { host = "https://stale.example.com" }', { files })).toBe(
      "https://generated.example.com",
    );
  });

  test("does not take KUBECONFIG for the provider's, which never reads it", async () => {
    await expect(serverFor("", { env: { KUBECONFIG: lab.cluster.kubeconfig } })).rejects.toThrow(
      "provider kubernetes reaches: it names none",
    );
  });

  test("uses KUBECONFIG for a provider that cannot be worked out only if a uid proves it", async () => {
    const hcl = 'provider "kubernetes" { host = ephemeral.vault_kv_secret_v2.cluster.data.host }';
    const env = { KUBECONFIG: lab.cluster.kubeconfig };
    const withUid = (uid?: string): ValuesResource[] => [
      { ...RESOURCE, values: { metadata: [{ name: "default", uid }] } },
    ];
    const { uid } = (await api("/api/v1/namespaces/default")).metadata;
    expect(await serverFor(hcl, { env, prior: withUid(uid) })).toBe(lab.cluster.server);
    await expect(serverFor(hcl, { env, prior: withUid("another") })).rejects.toThrow(
      "only the engine can work out its host",
    );
    await expect(serverFor(hcl, { env })).rejects.toThrow("cannot tell which cluster");
  });

  test("rejects the cluster that its arguments name if the state's objects are not there", async () => {
    const prior = [{ ...RESOURCE, values: { metadata: [{ name: "default", uid: "another" }] } }];
    await expect(serverFor("", { env: { KUBE_CONFIG_PATH: lab.cluster.kubeconfig }, prior })).rejects.toThrow(
      "the objects in its state are not at",
    );
  });
});

test("falls back to the plan's plain differences where there is no cluster, and says why", async () => {
  const side = (labels: object): object => ({ metadata: [{ name: "a", labels }] });
  const change = { actions: ["update" as const], before: side({ team: "ops" }), after: side({}) };
  const plan = { ...planOf({}), resource_changes: [{ ...RESOURCE, change }] };
  expect(
    await findingsOf(plan, {
      directory: temporaryDirectory(),
      env: {},
      pool: new ClientPool(),
      secrets: new Secrets(),
    }),
  ).toMatchObject([
    {
      path: 'metadata[0].labels["team"]',
      cause: "unknown",
      found: '"ops"',
      evidence: expect.stringContaining("provider kubernetes reaches: it names none"),
    },
  ]);
});
