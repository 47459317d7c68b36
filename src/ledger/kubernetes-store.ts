import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import { backoff } from "../base/backoff.ts";
import { UserError } from "../base/errors.ts";
import { shellCommand } from "../base/words.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasStatus, ifConflict, isOutage, KubeError } from "../kube/errors.ts";
import { CONFIG_MAP, LEASE, SECRET } from "../kube/kinds.ts";
import { labelFor, MANAGED_BY_HOLDFAST } from "../kube/names.ts";
import { type HasMetadata, type Kind, microTime, type ObjectRef } from "../kube/objects.ts";
import { CLAIM_EXPIRY_MS, type ClaimRecord } from "./claims.ts";
import { MAX_ENTRY_BYTES, tooLarge } from "./entries.ts";
import { FORMAT, newerFormat } from "./format.ts";
import { type Entry, type EntryKind, FLEET_KEY, type Store } from "./store.ts";

const LEDGER_LABEL = "holdfast.dev/ledger";
const KIND_LABEL = "holdfast.dev/entry";
const FORMAT_NOTE = "holdfast.dev/format";
const KEY_NOTE = "holdfast.dev/key";
const CLAIM_NOTE = "holdfast.dev/claim";
const DATA_KEY = "record.json.gz";
/** The API server takes 1 MiB of data in a ConfigMap or Secret. */
const MAX_PACKED_BYTES = 1000 * 1024;
const RETRIES = { most: 7, first: 250, longest: 8000 };

/** Logs and plans are masked, but only of the secrets that Holdfast knows of: so they go in Secrets. */
const OBJECTS: Record<EntryKind, Kind> = {
  run: SECRET,
  archive: SECRET,
  plan: SECRET,
  approvals: SECRET,
  history: CONFIG_MAP,
  stack: CONFIG_MAP,
  fleet: CONFIG_MAP,
  inventory: CONFIG_MAP,
  index: CONFIG_MAP,
  baseline: CONFIG_MAP,
  claim: LEASE,
};

interface Stored extends HasMetadata {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

/** One object per entry, all in one namespace. Its clock is the API server's, so no two machines need agree on the time. */
export class KubernetesStore implements Store {
  readonly place: string;
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #name: string;
  #reached = false;
  #formatChecked = false;

  constructor(client: KubeClient, { namespace, name }: { namespace: string; name: string }) {
    this.#client = client;
    this.#namespace = namespace;
    this.#name = name;
    this.place = `the ledger "${name}" in namespace ${namespace}`;
  }

  remedy(kind: EntryKind, key: string): string {
    const ref = this.#ref(kind, key);
    const command = shellCommand("kubectl", "-n", this.#namespace, "delete", ref.kind.toLowerCase(), ref.name);
    return `No state is kept in it. Delete it, and the next sync plans what it covered again:\n${command}`;
  }

  async get(kind: EntryKind, key: string): Promise<Entry | undefined> {
    const object = await this.#call(kind, () => this.#client.get<Stored>(this.#ref(kind, key)));
    const entry = object && this.#entryOf(kind, object);
    if (kind === "fleet") this.#formatChecked = true;
    return entry;
  }

  async list(kind: EntryKind): Promise<Entry[]> {
    const { items } = await this.#call(kind, () => this.#client.list<Stored>(OBJECTS[kind], this.#selector(kind)));
    return items.map((object) => this.#entryOf(kind, object));
  }

  async swap(kind: EntryKind, key: string, version: string | undefined, text: string): Promise<string | undefined> {
    await this.#checkFormat();
    const ref = this.#ref(kind, key);
    const body = this.#bodyOf(kind, key, version, text);
    let attempts = 0;
    return this.#call(kind, async () => {
      attempts++;
      try {
        const { metadata } = await (version === undefined
          ? this.#client.create<HasMetadata>(ref, body, { metadataOnly: true })
          : this.#client.patch<HasMetadata>(ref, "merge", body, { metadataOnly: true }));
        return metadata.resourceVersion;
      } catch (error) {
        if (!hasStatus(error, 409) && !(version !== undefined && hasStatus(error, 404))) throw error;
        // An earlier attempt may have gone through although its answer was lost. Its change must not be made twice.
        const stored = attempts > 1 ? await this.get(kind, key) : undefined;
        return stored?.text === text ? stored.version : undefined;
      }
    });
  }

  async remove(kind: EntryKind, key: string, version?: string): Promise<boolean> {
    await this.#checkFormat();
    const options = { preconditions: { resourceVersion: version } };
    const removed = await this.#call(kind, () => this.#client.delete(this.#ref(kind, key), options).catch(ifConflict));
    return removed === true;
  }

  /** One by one, which needs no `deletecollection` right. */
  async removeAll(): Promise<void> {
    await this.#checkFormat();
    for (const [kind, type] of Object.entries(OBJECTS) as [EntryKind, Kind][]) {
      const options = { ...this.#selector(kind), metadataOnly: true };
      const { items } = await this.#call(kind, () => this.#client.list<HasMetadata>(type, options));
      for (const { metadata } of items) {
        await this.#call(kind, () => this.#client.delete({ ...type, namespace: this.#namespace, name: metadata.name }));
      }
    }
  }

  now(): number {
    return this.#client.now();
  }

  /** The client belongs to whoever passed it in. */
  close(): void {}

  /** A newer format may name its other objects differently, but keeps the fleet's, so that it is found before any write. */
  async #checkFormat(): Promise<void> {
    if (!this.#formatChecked) await this.get("fleet", FLEET_KEY);
  }

  #ref(kind: EntryKind, key: string): ObjectRef {
    const readable = `holdfast-${this.#name}-${kind}${kind === "fleet" ? "" : `-${key}`}`;
    const name = labelFor(readable, 120, JSON.stringify([this.#name, kind, key]));
    return { ...OBJECTS[kind], namespace: this.#namespace, name };
  }

  #labels(kind: EntryKind): Record<string, string> {
    const fits = /^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/.test(this.#name);
    return { [LEDGER_LABEL]: fits ? this.#name : labelFor(this.#name), [KIND_LABEL]: kind };
  }

  #selector(kind: EntryKind): { namespace: string; labelSelector: string } {
    const terms = Object.entries(this.#labels(kind)).map((term) => term.join("="));
    return { namespace: this.#namespace, labelSelector: terms.join(",") };
  }

  #bodyOf(kind: EntryKind, key: string, version: string | undefined, text: string): Stored & Record<string, unknown> {
    const metadata = {
      name: this.#ref(kind, key).name,
      namespace: this.#namespace,
      resourceVersion: version,
      labels: { ...this.#labels(kind), ...MANAGED_BY_HOLDFAST },
      annotations: { [FORMAT_NOTE]: String(FORMAT), [KEY_NOTE]: key, ...(kind === "claim" && { [CLAIM_NOTE]: text }) },
    };
    if (kind === "claim") return { metadata, spec: leaseSpec(JSON.parse(text) as ClaimRecord) };
    const packed = gzipSync(text);
    if (packed.length > MAX_PACKED_BYTES) throw tooLarge(this, key, `${MAX_PACKED_BYTES / 1024} KiB, compressed,`);
    return { metadata, [OBJECTS[kind] === SECRET ? "data" : "binaryData"]: { [DATA_KEY]: packed.toString("base64") } };
  }

  #entryOf(kind: EntryKind, { metadata, data, binaryData }: Stored): Entry {
    const notes = metadata.annotations ?? {};
    const format = Number(notes[FORMAT_NOTE]);
    if (format > FORMAT) throw newerFormat(this.place, format);
    const text = kind === "claim" ? notes[CLAIM_NOTE] : unpack((binaryData ?? data)?.[DATA_KEY]);
    return { key: notes[KEY_NOTE] ?? metadata.name, version: metadata.resourceVersion ?? "", text: text ?? "" };
  }

  /**
   * Rides out a restart of the API server, so that the record of a finished apply is not lost to it. A cluster that has
   * never answered fails at once, and claims keep their own time.
   */
  async #call<Result>(kind: EntryKind, request: () => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        const result = await request();
        this.#reached = true;
        return result;
      } catch (error) {
        const mayRetry = this.#reached && kind !== "claim" && attempt <= RETRIES.most;
        if (!mayRetry || !isOutage(error)) throw this.#explain(error);
        await sleep(backoff(RETRIES, attempt));
      }
    }
  }

  #explain(error: unknown): unknown {
    if (!(error instanceof KubeError)) return error;
    const denied = error.status === 403 && error.message.includes("cannot");
    const rights = `It needs get, list, create, update, patch and delete on Secrets, ConfigMaps and Leases in ${this.#namespace}.`;
    const create = `Create the namespace: ${shellCommand("kubectl", "create", "namespace", this.#namespace)}`;
    const hint = denied ? rights : error.status === 404 ? create : undefined;
    return new UserError(`${this.place} cannot be used: ${error.message}`, { hint, cause: error });
  }
}

/** For `kubectl get leases`. Holdfast itself reads the annotation. */
function leaseSpec({ holder, renewedAt }: ClaimRecord): object {
  const renewTime = microTime(new Date(renewedAt));
  return { holderIdentity: holder, leaseDurationSeconds: CLAIM_EXPIRY_MS / 1000, renewTime };
}

/** What does not unpack gives no text, and is reported as a damaged record by whoever reads it. */
function unpack(base64 = ""): string | undefined {
  try {
    return gunzipSync(Buffer.from(base64, "base64"), { maxOutputLength: 2 * MAX_ENTRY_BYTES }).toString();
  } catch {
    return undefined;
  }
}
