/** What a pod's spec asks for, and what a container of it is given. */
import { type Cluster, ifNotFound, request } from "./cluster.ts";

interface Reference {
  name: string;
  key?: string;
  optional?: boolean;
}

/** The API server fills in the numbers. */
export interface Probe {
  httpGet?: { path: string; port: number | string };
  timeoutSeconds: number;
  periodSeconds: number;
  failureThreshold: number;
}

interface Identity {
  runAsUser?: number;
  runAsGroup?: number;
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
  volumeMounts?: { name: string; mountPath: string; subPath?: string; readOnly?: boolean }[];
  ports?: { name?: string; containerPort: number }[];
  readinessProbe?: Probe;
  livenessProbe?: Probe;
  securityContext?: Identity & { readOnlyRootFilesystem?: boolean };
}

export interface Volume {
  name: string;
  secret?: { secretName: string; defaultMode: number };
  configMap?: Reference & { defaultMode: number };
  persistentVolumeClaim?: { claimName: string };
  hostPath?: { path: string };
  /** Taken to be the service account's, which admission adds. */
  projected?: { defaultMode: number };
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
    terminationGracePeriodSeconds: number;
    securityContext?: Identity & { fsGroup?: number };
    initContainers?: Container[];
    containers: [Container, ...Container[]];
    volumes?: Volume[];
  };
}

/** Pods share the machine's network. */
export const POD_IP = "127.0.0.1";

export async function variablesOf(cluster: Cluster, pod: Pod, container: Container): Promise<NodeJS.ProcessEnv> {
  const variables: NodeJS.ProcessEnv = {};
  for (const { prefix = "", secretRef, configMapRef } of container.envFrom ?? []) {
    const data = await dataOf(cluster, pod, secretRef, configMapRef);
    for (const [key, value] of Object.entries(data)) variables[prefix + key] = value;
  }
  const fields: NodeJS.ProcessEnv = {
    "status.podIP": POD_IP,
    "metadata.name": pod.metadata.name,
    "metadata.namespace": pod.metadata.namespace,
  };
  for (const { name, value, valueFrom: { fieldRef, secretKeyRef, configMapKeyRef } = {} } of container.env ?? []) {
    const key = (secretKeyRef ?? configMapKeyRef)?.key;
    if (key !== undefined) variables[name] = (await dataOf(cluster, pod, secretKeyRef, configMapKeyRef))[key];
    else variables[name] = fieldRef ? fields[fieldRef.fieldPath] : (value ?? "");
  }
  return variables;
}

/** `command` replaces the image's entrypoint and its default arguments, and `args` only the latter. */
export function commandLineOf(
  { command, args }: Container,
  image: { Entrypoint: string[]; Cmd: string[] },
  variables: NodeJS.ProcessEnv,
): string[] {
  const words = command ? [...command, ...(args ?? [])] : [...image.Entrypoint, ...(args ?? image.Cmd)];
  return words.map((word) => word.replace(/\$\((\w+)\)/g, (whole, name) => variables[name] ?? whole));
}

export async function dataOf(
  cluster: Cluster,
  pod: Pod,
  secret: Reference | undefined,
  configMap: Reference | undefined,
): Promise<Record<string, string>> {
  const reference = secret ?? configMap;
  if (!reference) return {};
  const path = `/api/v1/namespaces/${pod.metadata.namespace}/${secret ? "secrets" : "configmaps"}/${reference.name}`;
  const reading = request<{ data?: Record<string, string> }>(cluster, path);
  const { data = {} } = (await (reference.optional ? reading.catch(ifNotFound) : reading)) ?? {};
  if (!secret) return data;
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text, "base64").toString()]));
}

/** The token is bound to the pod, as a projected one is. */
export async function tokenOf(cluster: Cluster, { metadata, spec }: Pod): Promise<string> {
  const path = `/api/v1/namespaces/${metadata.namespace}/serviceaccounts/${spec.serviceAccountName}/token`;
  const body = { spec: { boundObjectRef: { apiVersion: "v1", kind: "Pod", name: metadata.name, uid: metadata.uid } } };
  return (await request<{ status: { token: string } }>(cluster, path, { method: "POST", body })).status.token;
}
