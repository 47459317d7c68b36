import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Cluster, clusterEnv, ifNotFound, kubeconfigText, request } from "./cluster.ts";

interface Reference {
  name: string;
  key?: string;
  optional?: boolean;
}

export interface Container {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  env?: {
    name: string;
    value?: string;
    valueFrom?: { fieldRef?: { fieldPath: string }; secretKeyRef?: Reference; configMapKeyRef?: Reference };
  }[];
  envFrom?: { prefix?: string; secretRef?: Reference; configMapRef?: Reference }[];
  volumeMounts?: { name: string; mountPath: string }[];
}

export interface Pod {
  metadata: {
    namespace: string;
    name: string;
    uid: string;
    labels?: Record<string, string>;
    deletionTimestamp?: string;
    deletionGracePeriodSeconds?: number;
  };
  spec: {
    nodeName?: string;
    serviceAccountName: string;
    initContainers?: Container[];
    containers: [Container, ...Container[]];
    volumes?: { name: string; secret?: { secretName: string }; configMap?: Reference }[];
  };
}

export interface Image {
  directory: string;
  env: NodeJS.ProcessEnv;
  commands: Record<string, string[]>;
}

type Read = (secret: Reference | undefined, configMap: Reference | undefined) => Promise<Record<string, string>>;

/** Nothing can be mounted here. Each volume is a directory, and a variable or argument that is a path in one is rewritten. */
export async function prepareContainer(
  cluster: Cluster,
  pod: Pod,
  container: Container,
  image: Image,
): Promise<{ argv: string[]; env: NodeJS.ProcessEnv }> {
  const read: Read = (secret, configMap) => dataOf(cluster, pod, secret, configMap);
  for (const { name, secret, configMap } of pod.spec.volumes ?? []) {
    mkdirSync(join(image.directory, name), { recursive: true });
    const files = await read(secret && { name: secret.secretName }, configMap);
    for (const [key, text] of Object.entries(files)) writeFileSync(join(image.directory, name, key), text);
  }
  const mounted = (text: string): string => {
    const mount = container.volumeMounts?.find(({ mountPath }) => `${text}/`.startsWith(`${mountPath}/`));
    return mount ? join(image.directory, mount.name, text.slice(mount.mountPath.length)) : text;
  };
  const own = Object.entries({ TMPDIR: "/tmp", ...(await variablesOf(pod, container, read)) });
  const expanded = (text: string): string =>
    text.replace(/\$\((\w+)\)/g, (whole, name) => own.find(([other]) => other === name)?.[1] ?? whole);
  const [program = "", ...args] = [...(container.command ?? ["holdfast"]), ...(container.args ?? [])];
  return {
    argv: [...(image.commands[program] ?? [program]), ...args.map(expanded).map(mounted)],
    env: {
      ...image.env,
      ...clusterEnv({ kubeconfig: await writeKubeconfig(cluster, pod, image.directory) }),
      ...Object.fromEntries(own.map(([name, value]) => [name, value && mounted(value)])),
    },
  };
}

async function variablesOf(pod: Pod, container: Container, read: Read): Promise<NodeJS.ProcessEnv> {
  const variables: NodeJS.ProcessEnv = {};
  for (const { prefix = "", secretRef, configMapRef } of container.envFrom ?? []) {
    for (const [key, value] of Object.entries(await read(secretRef, configMapRef))) variables[prefix + key] = value;
  }
  const fields: NodeJS.ProcessEnv = {
    "status.podIP": "127.0.0.1",
    "metadata.name": pod.metadata.name,
    "metadata.namespace": pod.metadata.namespace,
  };
  for (const { name, value, valueFrom: { fieldRef, secretKeyRef, configMapKeyRef } = {} } of container.env ?? []) {
    const key = (secretKeyRef ?? configMapKeyRef)?.key;
    if (key !== undefined) variables[name] = (await read(secretKeyRef, configMapKeyRef))[key];
    else variables[name] = fieldRef ? fields[fieldRef.fieldPath] : (value ?? "");
  }
  return variables;
}

async function dataOf(cluster: Cluster, pod: Pod, ...[secret, configMap]: Parameters<Read>): ReturnType<Read> {
  const reference = secret ?? configMap;
  if (!reference) return {};
  const path = `/api/v1/namespaces/${pod.metadata.namespace}/${secret ? "secrets" : "configmaps"}/${reference.name}`;
  const reading = request<{ data?: Record<string, string> }>(cluster, path);
  const { data = {} } = (await (reference.optional ? reading.catch(ifNotFound) : reading)) ?? {};
  if (!secret) return data;
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text, "base64").toString()]));
}

/** The token is bound to the pod, as a projected one is. */
async function writeKubeconfig(cluster: Cluster, { metadata, spec }: Pod, directory: string): Promise<string> {
  const path = `/api/v1/namespaces/${metadata.namespace}/serviceaccounts/${spec.serviceAccountName}/token`;
  const body = { spec: { boundObjectRef: { apiVersion: "v1", kind: "Pod", name: metadata.name, uid: metadata.uid } } };
  const { status } = await request<{ status: { token: string } }>(cluster, path, { method: "POST", body });
  const file = join(directory, "kubeconfig");
  writeFileSync(file, kubeconfigText({ ...cluster, token: status.token }), { mode: 0o600 });
  return file;
}
