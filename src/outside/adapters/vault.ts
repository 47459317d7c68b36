/** Secrets in Vault's KV engines. It reads a secret's value only where nothing else tells its version. */

import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { ABSENT, type Version } from "../../ledger/outside-inputs.ts";
import { textAt, valueAt } from "../../provider/values.ts";
import { type Adapter, NOT_AN_INPUT, oneByOne, type Server, type SourceOf } from "../adapter.ts";
import { versionOf, withNotes } from "../version.ts";
import { type Answer, VaultClient } from "./vault-client.ts";

type Secret = SourceOf<"vault">;

/** What the engine read: a secret's version, its data, a listing, or only the time at which the run began. */
export type VaultSaw = { version: number; created: string } | { data: unknown } | { since: number };

interface Mount {
  /** With no slash at its end. */
  path: string;
  /** 0 if it is no KV engine. */
  kv: 0 | 1 | 2;
  /** Random, and in no ledger, so that a hash with it tells nothing of the content. */
  salt?: string | undefined;
}

export const vault: Adapter<Secret> = {
  variables: /^(TERRAFORM_)?VAULT_|^SSL_CERT_/,
  connect: (given, site) => new VaultServer(new VaultClient(given, site)),
};

class VaultServer implements Server<Secret> {
  readonly address: string;
  readonly #client: VaultClient;
  /** The secrets whose metadata this token may not read. Asking again would only fill the audit log with refusals. */
  readonly #closed = new Set<string>();
  readonly #mounts = new Map<string, Promise<Mount>>();

  constructor(client: VaultClient) {
    this.#client = client;
    this.address = client.address;
  }

  versionsOf(secrets: Secret[], signal: AbortSignal): Promise<Version>[] {
    // Two kinds of data source can name one secret, with its mount or without.
    const asked = new Map<string, Promise<Version>>();
    return oneByOne(secrets, (secret) => {
      const key = JSON.stringify([secret.namespace, secret.path, secret.list]);
      const version = asked.get(key) ?? this.#versionOf(secret, signal);
      asked.set(key, version);
      return version;
    });
  }

  async confirms(secret: Secret, saw: VaultSaw, signal: AbortSignal): Promise<boolean | undefined> {
    const mount = await this.#mountOf(secret, signal);
    if ("data" in saw) return digest(await this.#content(secret, mount, signal)) === digest(saw.data);
    if (mount.kv !== 2) return undefined;
    const latest = await this.#latest(secret, mount, signal);
    if ("version" in saw) return latest?.version === saw.version && latest.created === saw.created;
    // Both ages are by one clock each. Vault's `Date` is cut to the second, which only makes the secret seem younger.
    return (latest && latest.age > Date.now() - saw.since) || undefined;
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  async #versionOf(secret: Secret, signal: AbortSignal): Promise<Version> {
    const mount = await this.#mountOf(secret, signal);
    // Reading a path of any other engine could make a new credential.
    if (mount.kv === 0) return NOT_AN_INPUT;
    if (mount.kv === 1 || secret.list) {
      const content = await this.#content(secret, mount, signal);
      return content === undefined ? ABSENT : versionOf("", mount.salt, content);
    }
    const latest = await this.#latest(secret, mount, signal);
    // A secret that is deleted and written again starts at version 1, so the time counts too.
    return latest ? withNotes(versionOf(`version ${latest.version}`, latest.created), latest.custom ?? {}) : ABSENT;
  }

  async #latest(
    secret: Secret,
    mount: Mount,
    signal: AbortSignal,
  ): Promise<{ version: number; created: string; custom: unknown; age: number } | undefined> {
    const key = JSON.stringify([secret.namespace, secret.path]);
    const ask = (part: string): Promise<Answer> => this.#client.get(pathIn(mount, part, secret), secret, signal);
    const metadata = this.#closed.has(key) ? undefined : await ask("metadata");
    if (metadata?.status === 403) this.#closed.add(key);
    const answer = metadata && metadata.status !== 403 ? metadata : await ask("data");
    const data = dataOf(answer);
    const version = Number(
      answer === metadata ? valueAt(data, ["current_version"]) : valueAt(data, ["metadata", "version"]),
    );
    const facts = valueAt(data, answer === metadata ? ["versions", String(version)] : ["metadata"]);
    const created = textAt(facts, "created_time");
    const deleted =
      Date.parse(textAt(facts, "deletion_time") ?? "") < answer.date + 1000 || valueAt(facts, ["destroyed"]);
    if (created === undefined || deleted) return undefined;
    const custom = valueAt(answer === metadata ? data : facts, ["custom_metadata"]);
    return { version, created, custom, age: answer.date - Date.parse(created) };
  }

  async #content(secret: Secret, mount: Mount, signal: AbortSignal): Promise<unknown> {
    const path = mount.kv === 2 ? pathIn(mount, secret.list ? "metadata" : "data", secret) : secret.path;
    const data = dataOf(await this.#client.get(path, secret, signal));
    return secret.list ? valueAt(data, ["keys"]) : mount.kv === 2 ? (valueAt(data, ["data"]) ?? undefined) : data;
  }

  /** Any token that may read a path may ask which engine has it. Vault's own command line does so before each read. */
  async #mountOf(secret: Secret, signal: AbortSignal): Promise<Mount> {
    const { mount, path, namespace, list } = secret;
    if (mount !== undefined && !list) return { path: mount, kv: 2 };
    const key = JSON.stringify([namespace, path]);
    const asking =
      this.#mounts.get(key) ??
      this.#client.get(`sys/internal/ui/mounts/${path}`, { namespace }, signal).then((answer): Mount => {
        const data = dataOf(answer);
        const isKv = /^(kv|generic)$/.test(textAt(data, "type") ?? "");
        const kv = !isKv ? 0 : textAt(data, "options", "version") === "2" ? 2 : 1;
        return { path: (textAt(data, "path") ?? "").replace(/\/$/, ""), kv, salt: textAt(data, "uuid") };
      });
    this.#mounts.set(key, asking);
    return asking.catch((error: unknown) => {
      this.#mounts.delete(key);
      throw error;
    });
  }
}

function pathIn(mount: Mount, part: string, { path }: Secret): string {
  return `${mount.path}/${part}${path.slice(mount.path.length)}`;
}

/** `undefined` for what does not exist. A 404 that is not Vault's own, as from a proxy, is a failure. */
function dataOf({ status, body }: Answer): unknown {
  if ((status === 200 || status === 404) && isObject(body)) return body.data ?? undefined;
  throw new UserError(
    status === 403 ? "Vault refuses the token, or its right to read this" : `Vault answered with ${status}`,
  );
}
