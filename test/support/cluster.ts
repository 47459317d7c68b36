import { randomBytes } from "node:crypto";
import { clusterEnv, type KubeObject, type RequestOptions, request } from "../../lab/cluster.ts";
import { type ControlPlane, startControlPlane } from "../../lab/control-plane.ts";
import { type ProgramOptions, succeed } from "../../lab/program.ts";
import { afterFile } from "./cleanup.ts";
import { engineEnv, lab, temporaryDirectory } from "./environment.ts";

/** A name that no other test uses, for whatever lives on the shared cluster or in Vault. */
export function uniqueName(prefix = "test"): string {
  return `${prefix}-${randomBytes(4).toString("hex")}`;
}

/** Creates a namespace with a unique name. It goes when the lab does. */
export async function createNamespace(prefix?: string): Promise<string> {
  const name = uniqueName(prefix);
  await api("/api/v1/namespaces", { method: "POST", body: { metadata: { name } } });
  return name;
}

/** A raw request to the shared cluster. Anything but 2xx throws an `ApiError`. */
export function api<T = KubeObject>(path: string, options?: RequestOptions): Promise<T> {
  return request<T>(lab.cluster, path, options);
}

/** Runs kubectl, which must succeed, and returns its output. */
export function kubectl(args: readonly string[], options: ProgramOptions = {}): Promise<string> {
  return succeed("kubectl", args, { ...options, env: engineEnv(options.env) });
}

/** A cluster for this test file alone, for a test that restarts the API server. `env` points programs at it. */
export async function privateControlPlane({
  controllers = false,
} = {}): Promise<ControlPlane & { env: Record<string, string> }> {
  const plane = await startControlPlane({ directory: temporaryDirectory(), env: engineEnv() }, { controllers });
  afterFile(plane.stop);
  return { ...plane, env: clusterEnv(plane.cluster) };
}
