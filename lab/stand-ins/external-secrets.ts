import { readFile } from "node:fs/promises";
import { parseAllDocuments } from "yaml";
import { parseDuration } from "../../src/base/duration.ts";
import { messageOf } from "../../src/base/errors.ts";
import { apply, type Cluster, type KubeObject, request } from "../cluster.ts";
import { eventually } from "../eventually.ts";
import { repeat } from "../repeat.ts";
import { vaultRequest } from "../vault.ts";

const API = "/apis/external-secrets.io/v1";
const MANAGER = "external-secrets";

interface ExternalSecret extends KubeObject {
  spec: {
    refreshInterval: string;
    secretStoreRef: { name: string };
    target?: { name?: string; template?: { type?: string } };
    dataFrom?: { extract: { key: string } }[];
  };
}

interface VaultStore {
  server: string;
  path: string;
  auth: { appRole: { path: string; roleId: string; secretRef: { namespace: string; name: string; key: string } } };
}

/** For a test that does not install the stand-in chart. Safe to repeat, and to run beside others. */
export async function installExternalSecretsCrds(cluster: Cluster): Promise<void> {
  const text = await readFile(new URL("charts/external-secrets/crds/external-secrets.yaml", import.meta.url), "utf8");
  for (const document of parseAllDocuments(text)) {
    const crd = document.toJS() as KubeObject;
    await apply(cluster, `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`, "lab", crd);
  }
  await eventually(() => Promise.all([list(cluster), request(cluster, `${API}/clustersecretstores`)]));
}

/**
 * A stand-in for the External Secrets operator: it signs in to Vault by AppRole as each ExternalSecret's store says,
 * copies KV entries into a Secret, and sets the `Ready` condition. Returns what stops it.
 */
export function runExternalSecrets(cluster: Cluster, namespaces: readonly string[]): () => Promise<void> {
  const due = new Map<string, number>();
  const pass = async (): Promise<void> => {
    for (const external of await list(cluster)) {
      const { uid, generation, namespace = "" } = external.metadata;
      const version = `${uid}/${generation}`;
      if (!namespaces.includes(namespace) || Date.now() < (due.get(version) ?? 0)) continue;
      const ready = await reconcile(cluster, external);
      if (ready) due.set(version, Date.now() + (parseDuration(external.spec.refreshInterval) || Infinity));
    }
  };
  // A pass fails for as long as the definitions are not installed.
  return repeat(500, pass);
}

/** Writes the field back as Go spells a duration, which makes the operator its owner. */
export async function takeOverRefreshInterval(
  cluster: Cluster,
  namespace: string,
  name: string,
  value = "15m0s",
): Promise<void> {
  await request(cluster, `${API}/namespaces/${namespace}/externalsecrets/${name}?fieldManager=${MANAGER}`, {
    method: "PATCH",
    body: { spec: { refreshInterval: value } },
  });
}

async function list(cluster: Cluster): Promise<ExternalSecret[]> {
  return (await request<{ items: ExternalSecret[] }>(cluster, `${API}/externalsecrets`)).items;
}

async function reconcile(cluster: Cluster, external: ExternalSecret): Promise<boolean> {
  const condition = await writeSecret(cluster, external).then(
    () => ({ status: "True", reason: "SecretSynced", message: "secret synced" }),
    (error: unknown) => ({ status: "False", reason: "SecretSyncedError", message: messageOf(error) }),
  );
  const { namespace, name } = external.metadata;
  await request(cluster, `${API}/namespaces/${namespace}/externalsecrets/${name}/status?fieldManager=${MANAGER}`, {
    method: "PATCH",
    body: { status: { conditions: [{ type: "Ready", ...condition }] } },
  });
  return condition.status === "True";
}

async function writeSecret(cluster: Cluster, { apiVersion, kind, metadata, spec }: ExternalSecret): Promise<void> {
  const path = `${API}/clustersecretstores/${spec.secretStoreRef.name}`;
  const store = (await request<{ spec: { provider: { vault: VaultStore } } }>(cluster, path)).spec.provider.vault;
  const vault = { address: store.server, token: await signIn(cluster, store) };
  const data: Record<string, string> = {};
  for (const { extract } of spec.dataFrom ?? []) {
    const entry = await vaultRequest<{ data: { data: Record<string, string> } }>(
      vault,
      `${store.path}/data/${extract.key}`,
    );
    for (const [key, value] of Object.entries(entry.data.data)) data[key] = Buffer.from(value).toString("base64");
  }
  await apply(
    cluster,
    `/api/v1/namespaces/${metadata.namespace}/secrets/${spec.target?.name ?? metadata.name}`,
    MANAGER,
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }] },
      type: spec.target?.template?.type ?? "Opaque",
      data,
    },
  );
}

async function signIn(cluster: Cluster, { server, auth: { appRole } }: VaultStore): Promise<string> {
  const { namespace, name, key } = appRole.secretRef;
  const { data } = await request<{ data: Record<string, string> }>(
    cluster,
    `/api/v1/namespaces/${namespace}/secrets/${name}`,
  );
  const credentials = { role_id: appRole.roleId, secret_id: Buffer.from(data[key] ?? "", "base64").toString() };
  const anonymous = { address: server, token: "" };
  const reply = await vaultRequest<{ auth: { client_token: string } }>(
    anonymous,
    `auth/${appRole.path}/login`,
    credentials,
  );
  return reply.auth.client_token;
}
