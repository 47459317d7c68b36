import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { type Daemon, startDaemon } from "./daemon.ts";
import { freePort } from "./ports.ts";

export interface Vault {
  address: string;
  token: string;
}

/** Starts a Vault dev server, which keeps everything in memory and has a KV version 2 engine at `secret/`. */
export async function startVault(directory: string, env: NodeJS.ProcessEnv): Promise<Daemon & { vault: Vault }> {
  const listen = `127.0.0.1:${await freePort()}`;
  const vault = { address: `http://${listen}`, token: randomBytes(24).toString("hex") };
  const daemon = await startDaemon(
    "vault",
    ["server", "-dev", "-dev-no-store-token", `-dev-listen-address=${listen}`],
    {
      env: { ...env, VAULT_DEV_ROOT_TOKEN_ID: vault.token },
      log: join(directory, "vault.log"),
      ready: () => vaultRequest(vault, "secret/config"),
    },
  );
  return { ...daemon, vault };
}

/** Reads `path`, or writes `body` to it. */
export async function vaultRequest<T>(vault: Vault, path: string, body?: object): Promise<T> {
  const response = await fetch(`${vault.address}/v1/${path}`, {
    headers: { "x-vault-token": vault.token },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  const reply = await response.text();
  if (!response.ok) throw new Error(`Vault ${path}: ${response.status} ${reply}`);
  return JSON.parse(reply || "{}") as T;
}
