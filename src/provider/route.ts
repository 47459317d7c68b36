/** How to reach a provider's cluster later, with no engine. */
import { resolve } from "node:path";
import { sha256 } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import type { KubeClient } from "../kube/client.ts";
import type { ClientPool } from "../kube/client-pool.ts";
import type { WitnessedCluster } from "../ledger/drift-records.ts";
import { providerConnection } from "./connection.ts";

export type Route = Pick<WitnessedCluster, "server" | "provider">;

export function serverHash(server: string): string {
  return sha256(server).slice(0, 16);
}

/** By the provider's own arguments, or else by `KUBECONFIG` if that leads to the same address. */
export function clientAt(
  { provider, server }: Route,
  env: NodeJS.ProcessEnv,
  root: string,
  pool: ClientPool,
): KubeClient | undefined {
  try {
    const site = provider && {
      ...provider,
      directory: resolve(root, provider.directory),
      env: { ...env, ...provider.variables },
    };
    if (site) return pool.clientFor(providerConnection(provider.given, site), site.env);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
  const ambient = pool.ambient(env);
  return ambient && serverHash(ambient.server) === server ? ambient : undefined;
}
