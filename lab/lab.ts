import { mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../src/base/errors.ts";
import { type Cluster, clusterEnv, request } from "./cluster.ts";
import { startControlPlane } from "./control-plane.ts";
import { createSandbox } from "./sandbox.ts";
import { installEnvironment, LAB_ENVIRONMENT } from "./toolchain.ts";
import { startVault, type Vault } from "./vault.ts";

/** A running lab, as plain data. */
export interface Lab {
  directory: string;
  cluster: Cluster;
  vault: Vault;
  /** The whole environment for a program that works against it. */
  env: Record<string, string>;
}

export interface OwnedLab {
  lab: Lab;
  /** Ends its servers and removes its files. */
  stop(): Promise<void>;
}

/** `installed` is the prefix of the lab's tools, for a caller that cannot see the user's cache. */
export async function startLab(installed?: string): Promise<OwnedLab> {
  const tools = installed ?? (await installEnvironment(LAB_ENVIRONMENT));
  const directory = await realpath(await mkdtemp(join(tmpdir(), "holdfast-lab-")));
  const env = await createSandbox(directory, tools);
  const starting = [
    startControlPlane({ directory: join(directory, "kube"), env }),
    startVault(directory, env),
  ] as const;
  const stop = async (): Promise<void> => {
    for (const server of await Promise.allSettled(starting)) {
      if (server.status === "fulfilled") await server.value.stop();
    }
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  };
  try {
    const [{ cluster }, { vault }] = await Promise.all(starting);
    const reach = { ...clusterEnv(cluster), VAULT_ADDR: vault.address, VAULT_TOKEN: vault.token };
    const lab = { directory, cluster, vault, env: { ...env, ...reach } };
    await writeFile(join(directory, "lab.json"), JSON.stringify(lab));
    return { lab, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The lab that `npm run lab` keeps up in `directory`. */
export async function attachLab(directory: string): Promise<Lab> {
  try {
    const lab = JSON.parse(await readFile(join(directory, "lab.json"), "utf8")) as Lab;
    await request(lab.cluster, "/version");
    return lab;
  } catch (cause) {
    throw new UserError(`no lab is running in ${directory}`, {
      hint: "Start one with `npm run lab`, or unset HOLDFAST_LAB.",
      cause,
    });
  }
}
