import type { IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { basename } from "node:path";
import { text } from "node:stream/consumers";

/** How to reach an API server as its administrator. */
export interface Cluster {
  server: string;
  /** PEM. */
  ca: string;
  token: string;
  /** The path of a kubeconfig that says the same. */
  kubeconfig: string;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    generation?: number;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: unknown;
  };
  [field: string]: unknown;
}

export interface RequestOptions {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  body?: unknown;
  /** By default JSON, and for PATCH a JSON merge patch. */
  contentType?: string;
}

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** One raw request. It shares no code with Holdfast's own client, so that tests can check one with the other. */
export async function request<T = KubeObject>(
  cluster: Cluster,
  path: string,
  options: RequestOptions = {},
): Promise<T> {
  const { method = "GET" } = options;
  const body = Buffer.from(JSON.stringify(options.body) ?? "");
  const contentType = options.contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
  const headers = {
    authorization: `Bearer ${cluster.token}`,
    "content-type": contentType,
    "content-length": body.length,
    "user-agent": "lab",
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    httpsRequest(cluster.server + path, { method, headers, ca: cluster.ca }, resolve)
      .on("error", reject)
      .end(body);
  });
  const reply = await text(response);
  const status = response.statusCode ?? 0;
  if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${reply}`);
  return (response.headers["content-type"]?.includes("json") ? JSON.parse(reply) : reply) as T;
}

/** For `.catch()`: an object that does not exist gives `undefined`, and any other error stands. */
export function ifNotFound(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

/** A forced server-side apply of `object`, which takes its name from `path`. */
export function apply(
  cluster: Cluster,
  path: string,
  manager: string,
  object: Record<string, unknown>,
): Promise<KubeObject> {
  return request(cluster, `${path}?fieldManager=${manager}&force=true`, {
    method: "PATCH",
    contentType: "application/apply-patch+yaml",
    body: { ...object, metadata: { ...(object.metadata as object), name: basename(path) } },
  });
}

export function kubeconfigText({ server, ca, token }: Omit<Cluster, "kubeconfig">): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "lab",
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
    clusters: [{ name: "lab", cluster: { server, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name: "lab", user: { token } }],
  });
}

/** The variables by which kubectl, Holdfast and the providers find a cluster. */
export function clusterEnv({ kubeconfig }: Pick<Cluster, "kubeconfig">): Record<string, string> {
  return { KUBECONFIG: kubeconfig, KUBE_CONFIG_PATH: kubeconfig };
}
