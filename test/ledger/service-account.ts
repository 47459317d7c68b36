import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { clusterEnv, kubeconfigText } from "../../lab/cluster.ts";
import { api, kubectl, lab, temporaryDirectory } from "../support/index.ts";

/** Variables under which programs reach the lab's cluster as a service account, and with its rights alone. */
export async function accountEnv(namespace: string, name: string): Promise<Record<string, string>> {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const { status } = await api<{ status: { token: string } }>(path, { method: "POST", body: { spec: {} } });
  const kubeconfig = join(temporaryDirectory(), "kubeconfig");
  writeFileSync(kubeconfig, kubeconfigText({ ...lab.cluster, token: status.token }), { mode: 0o600 });
  return clusterEnv({ kubeconfig });
}

/** The kubeconfig of a new account in `namespace`, which may read the objects there, and the cluster's CRDs. */
export async function readOnlyKubeconfig(namespace: string): Promise<string> {
  const [name, account] = [`${namespace}-reader`, `--serviceaccount=${namespace}:reader`];
  const create = (...args: string[]): Promise<string> => kubectl(["-n", namespace, "create", ...args]);
  await create("serviceaccount", "reader");
  await create("rolebinding", name, "--clusterrole=view", account);
  await create("clusterrole", name, "--verb=get,list", "--resource=customresourcedefinitions,namespaces");
  await create("clusterrolebinding", name, `--clusterrole=${name}`, account);
  return (await accountEnv(namespace, "reader")).KUBECONFIG ?? "";
}
