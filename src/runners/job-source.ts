/** The repository's files, on their way to Jobs in Secrets. */
import { randomBytes } from "node:crypto";
import { relative, resolve } from "node:path";
import { create } from "tar";
import type { Stack } from "../fleet/stack.ts";
import { typeOnDisk } from "../git/disk.ts";
import type { Repository } from "../git/repository.ts";
import { gitPaths } from "../git/run.ts";
import { isWithin } from "../git/tree.ts";
import {
  type ChunkedSecret,
  describeChunks,
  MAX_CHUNKED_BYTES,
  tooLargeToSend,
  writeChunks,
} from "../kube/chunked-secret.ts";
import type { KubeClient } from "../kube/client.ts";
import { JOB } from "../kube/job/manifest.ts";
import { SECRET } from "../kube/kinds.ts";
import { MANAGED_BY_HOLDFAST } from "../kube/names.ts";
import type { HasMetadata } from "../kube/objects.ts";

/** On the Secrets of a source, and on each Job that needs them. */
export const SOURCE_LABEL = "holdfast.dev/source";
const ABANDONED_AFTER_MS = 10 * 60_000;
/** Long enough for the next stack of a sync to want the same source. */
const SWEEP_AFTER_MS = 5000;

/**
 * The repository's tracked files as they are in the work tree, so that decrypted ones arrive decrypted. All of them,
 * because hooks and provisioners may read what is no input; and once for all the Jobs of a revision, to spare etcd.
 */
export class JobSource {
  readonly chunks: ChunkedSecret;
  readonly #repo: Repository;
  readonly #tracked: ReadonlySet<string>;
  readonly #bytes: Buffer;
  #sending: Promise<void> | undefined;

  constructor(repo: Repository, tracked: ReadonlySet<string>, bytes: Buffer, chunks: ChunkedSecret) {
    this.chunks = chunks;
    this.#repo = repo;
    this.#tracked = tracked;
    this.#bytes = bytes;
  }

  /** Called before each Job, since the source may have been swept away while none was running. */
  send(client: KubeClient): Promise<void> {
    const labels = { ...MANAGED_BY_HOLDFAST, [SOURCE_LABEL]: this.chunks.name };
    this.#sending ??= writeChunks(client, this.chunks, this.#bytes, { labels }).finally(() => {
      this.#sending = undefined;
    });
    return this.#sending;
  }

  /** An archive of the files that a stack reads and git does not track, such as an ignored var file. */
  async untrackedInputs({ inputs }: Stack): Promise<Buffer | undefined> {
    const { root, top } = this.#repo;
    const paths = inputs
      .filter(({ kind, hash }) => (kind === "hcl" || kind === "data") && hash !== "absent")
      .map(({ name }) => resolve(root, name))
      .filter((path) => isWithin(top, path) && isFile(path))
      .map((path) => relative(top, path))
      .filter((path) => !this.#tracked.has(path));
    return paths.length > 0 ? archive(this.#repo, paths) : undefined;
  }
}

/** Packs each reading of a repository once, and deletes the Secrets of the sources that no Job needs any more. */
export class JobSources {
  readonly #packed = new WeakMap<Repository, { name: string; source: Promise<JobSource> }>();
  /** By the name of each source of ours that may be in the cluster, how many runs use it. */
  readonly #users = new Map<string, number>();
  #where: { client: KubeClient; namespace: string } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #sweeping: Promise<unknown> = Promise.resolve();

  use(client: KubeClient, namespace: string, repo: Repository): { packed: Promise<JobSource>; release(): void } {
    const { name, source } = this.#packed.get(repo) ?? this.#pack(repo, namespace);
    const count = (change: number): unknown => this.#users.set(name, (this.#users.get(name) ?? 0) + change);
    count(1);
    const release = (): void => {
      count(-1);
      this.sweepSoon(client, namespace);
    };
    // A sweep that is under way may be deleting this very source.
    return { packed: Promise.all([source, this.#sweeping]).then(([packed]) => packed), release };
  }

  sweepSoon(client: KubeClient, namespace: string): void {
    this.#where = { client, namespace };
    this.#timer ??= setTimeout(() => void this.sweep(), SWEEP_AFTER_MS).unref();
  }

  /** What cannot be deleted now is left to a later sweep, of this process or another. */
  async sweep(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const where = this.#where;
    if (where)
      this.#sweeping = this.#sweeping.then(() => this.#deleteUnused(where.client, where.namespace)).catch(() => {});
    await this.#sweeping;
  }

  #pack(repo: Repository, namespace: string): { name: string; source: Promise<JobSource> } {
    const name = `holdfast-source-${randomBytes(6).toString("hex")}`;
    const source = pack(repo, namespace, name);
    this.#packed.set(repo, { name, source });
    source.catch(() => this.#packed.delete(repo));
    return { name, source };
  }

  async #deleteUnused(client: KubeClient, namespace: string): Promise<void> {
    const options = { namespace, labelSelector: SOURCE_LABEL, metadataOnly: true };
    const parts = (await client.list<HasMetadata>(SECRET, options)).items;
    const jobs = (await client.list<HasMetadata>(JOB, options)).items;
    const needed = new Set(jobs.map(({ metadata }) => metadata.labels?.[SOURCE_LABEL]));
    for (const { metadata } of parts) {
      const source = metadata.labels?.[SOURCE_LABEL] ?? "";
      const users = this.#users.get(source);
      const old = client.now() - Date.parse(metadata.creationTimestamp ?? "") > ABANDONED_AFTER_MS;
      if (!needed.has(source) && (users === undefined ? old : users === 0))
        await client.delete({ ...SECRET, namespace, name: metadata.name });
    }
    for (const [name, users] of this.#users) if (users === 0 && !needed.has(name)) this.#users.delete(name);
  }
}

async function pack(repo: Repository, namespace: string, name: string): Promise<JobSource> {
  const tracked = new Set(await gitPaths(repo, ["ls-files", "-z", "--recurse-submodules"]));
  const bytes = await archive(repo, [...tracked]);
  return new JobSource(repo, tracked, bytes, describeChunks(namespace, name, bytes));
}

async function archive({ top }: Repository, paths: string[]): Promise<Buffer> {
  // Without the `./`, tar would take a name that starts with `@` for an archive to copy from.
  const present = paths.filter((path) => isFile(resolve(top, path))).map((path) => `./${path}`);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of create({ cwd: top, gzip: true, portable: true }, present)) {
    size += chunk.length;
    if (size > MAX_CHUNKED_BYTES) throw tooLargeToSend();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function isFile(path: string): boolean {
  const type = typeOnDisk(path);
  return type === "file" || type === "symlink";
}
