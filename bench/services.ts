import { mkdir } from "node:fs/promises";
import { delimiter, join } from "node:path";
import type { Cleanup } from "../lab/cleanups.ts";
import type { Lab } from "../lab/lab.ts";
import { startPostgres } from "../lab/postgres.ts";
import { runPods } from "../lab/stand-ins/pods.ts";
import { BACKENDS_ENVIRONMENT, installEnvironment } from "../lab/toolchain.ts";
import { vaultRequest } from "../lab/vault.ts";

/** What a fleet on the cluster needs beside the lab. */
export interface Services {
  /** The lab's environment, with the way to PostgreSQL. */
  env: NodeJS.ProcessEnv;
  /** Pods are marked ready in the namespaces that are added here. */
  namespaces: string[];
}

/** Starts PostgreSQL and the stand-in for a kubelet, and writes the Vault secret that every stack reads. */
export async function startServices(lab: Lab, defer: (cleanup: Cleanup) => void): Promise<Services> {
  const directory = join(lab.directory, "postgres");
  await mkdir(directory);
  const tools = join(await installEnvironment(BACKENDS_ENVIRONMENT), "bin");
  const postgres = await startPostgres(directory, { ...lab.env, PATH: [tools, lab.env.PATH].join(delimiter) });
  defer(postgres.stop);
  // All states share this sequence, and two first `init`s would race to make it.
  await postgres.sql("create sequence public.global_states_id_seq as bigint");
  await vaultRequest(lab.vault, "secret/data/benchmark", { data: { token: "a-secret-of-the-platform" } });
  const namespaces: string[] = [];
  defer(runPods(lab.cluster, namespaces));
  return { env: { ...lab.env, ...postgres.env, PG_CONN_STR: postgres.url }, namespaces };
}
