import { randomBytes } from "node:crypto";
import { appendFile, cp, mkdtemp, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { parseDocument } from "yaml";
import { PROJECT } from "./build.ts";
import type { Lab } from "./lab.ts";
import { initRepository, type Repository } from "./repository.ts";
import { serveCharts } from "./stand-ins/chart-repository.ts";
import { runExternalSecrets } from "./stand-ins/external-secrets.ts";
import { vaultRequest } from "./vault.ts";

const NAMESPACES = ["external-secrets", "metallb-system", "descheduler", "servarr", "broker-sync"];

export interface Homelab {
  repository: Repository;
  /** Every secret value that was put in Vault. */
  secrets: string[];
  stop(): Promise<void>;
}

/**
 * Commits a copy of examples/homelab whose site.yaml points at `lab`, fills Vault, and starts the stand-ins.
 * The fleet's names are fixed, so it needs a lab of its own.
 */
export async function prepareHomelab(lab: Lab): Promise<Homelab> {
  const secrets = await fillVault(lab);
  const repository = initRepository(join(lab.directory, "homelab"), lab.env);
  const filter = (path: string): boolean => ![".terragrunt-cache", ".terraform.lock.hcl"].includes(basename(path));
  await cp(join(PROJECT, "examples", "homelab"), repository.dir, { recursive: true, filter });

  // Terragrunt leaves a lock file in each unit. Committed, it would be a new input of every stack.
  await appendFile(repository.path(".git/info/exclude"), ".terraform.lock.hcl\n");

  const charts = await serveCharts(await mkdtemp(join(lab.directory, "charts-")), lab.env);
  const site = parseDocument(repository.read("site.yaml"));
  site.set("chart_mirror", charts.url);
  site.set("vault_address", lab.vault.address);
  site.set("wait_for_pods", false);
  repository.commit({ "site.yaml": site.toString() }, "Start the homelab");

  const stopOperator = runExternalSecrets(lab.cluster, NAMESPACES);
  const stop = async (): Promise<void> => {
    charts.stop();
    await stopOperator();
  };
  return { repository, secrets, stop };
}

async function fillVault({ vault, directory, cluster }: Lab): Promise<string[]> {
  const secrets: string[] = [];
  const secret = (): string => {
    const value = randomBytes(16).toString("hex");
    secrets.push(value);
    return value;
  };
  const fields = (...names: string[]): object => Object.fromEntries(names.map((name) => [name, secret()]));
  const homepage = { prowlarr: fields("api_key"), qbittorrent: fields("username", "password") };
  const entries = {
    // No ingress controller runs here, so any matching pair will do.
    tls: { "tls.crt": cluster.ca, "tls.key": await readFile(join(directory, "kube", "apiserver.key"), "utf8") },
    servarr: {
      homepage_credentials: JSON.stringify(homepage),
      ...fields("aiostreams_database_connection_string", "aiostreams_secret_key", "mam_id"),
    },
    "broker-sync": {
      ...fields("wf_base_url", "wf_username", "wf_password", "trading212_api_keys"),
      ...fields(
        "imap_host",
        "imap_user",
        "imap_password",
        "imap_directory",
        "fidelity_plan_id",
        "fidelity_storage_state",
      ),
    },
  };
  for (const [key, data] of Object.entries(entries)) await vaultRequest(vault, `secret/data/${key}`, { data });
  return secrets;
}
