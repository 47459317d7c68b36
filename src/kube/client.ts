import { UserError } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import type { Connection } from "./connection.ts";
import { hasStatus, ifNotFound, KubeError } from "./errors.ts";
import type { HasMetadata, Kind, KubeObject, ObjectRef } from "./objects.ts";
import { type CallOptions, type KubeRequest, Transport } from "./transport.ts";

const PAGE = 500;

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  apply: "application/apply-patch+yaml",
};

export interface ReadOptions extends CallOptions {
  /** Ask for `metadata` alone. The server then sends no spec, status or Secret data. */
  metadataOnly?: boolean | undefined;
}

export interface ListOptions<T = KubeObject> extends ReadOptions {
  /** By default, all namespaces. */
  namespace?: string | undefined;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  pageSize?: number | undefined;
  /** Applied to each item as it arrives, so that a long list is never held whole. */
  trim?: ((item: T) => T) | undefined;
}

export interface WriteOptions extends ReadOptions {
  dryRun?: boolean | undefined;
  /** `holdfast` by default. */
  fieldManager?: string | undefined;
  /** For an `apply` patch: take over fields that others own. */
  force?: boolean | undefined;
  subresource?: string | undefined;
}

export interface DeleteOptions extends CallOptions {
  preconditions?: { uid?: string | undefined; resourceVersion?: string | undefined };
  propagationPolicy?: "Background" | "Foreground" | "Orphan";
}

interface ApiResource {
  name: string;
  kind: string;
  namespaced: boolean;
}

interface ServedResource extends ApiResource {
  /** Whether it has the `status` subresource. */
  hasStatus: boolean;
}

interface Page<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

/** Objects of any kind, as raw JSON. Idle connections do not keep the process alive. */
export class KubeClient {
  /** For an answer that is a stream, as a watch's is. */
  readonly transport: Transport;
  /** The context's namespace, or the pod's. */
  readonly namespace: string | undefined;
  /** The kubeconfig files that led here, or `in-cluster`. */
  readonly source: Connection["source"];
  /** Whether a Go program keeps this connection's credential for as long as it runs. */
  readonly credentialIsKept: boolean;
  readonly #discovered = new Map<string, Promise<ApiResource[]>>();

  /** `env` is what an exec credential plugin runs in. */
  constructor(connection: Connection, env: NodeJS.ProcessEnv) {
    this.transport = new Transport(connection, env);
    this.namespace = connection.namespace;
    this.source = connection.source;
    this.credentialIsKept = Boolean(connection.user.exec || connection.user.readOnce);
  }

  get server(): string {
    return this.transport.server;
  }

  /** The API server's clock, which all its clients share whatever their own clocks say. */
  now(): number {
    return this.transport.now();
  }

  async request<T = KubeObject>(request: KubeRequest): Promise<T> {
    const answer = parseJson(await this.transport.text(request));
    if (answer !== undefined) return answer as T;
    throw new KubeError({ reason: "Unreachable", message: `${this.server} did not answer ${request.path} in JSON` });
  }

  /** `undefined` if there is no such object. */
  async get<T = KubeObject>(ref: ObjectRef, options: ReadOptions = {}): Promise<T | undefined> {
    const path = await this.path(ref, options);
    return this.request<T>({ ...options, path, accept: acceptOf(options) }).catch(ifNotFound);
  }

  /** All pages, as one snapshot. A watch can go on from its `resourceVersion`. */
  async list<T = KubeObject>(
    kind: Kind,
    options: ListOptions<T> = {},
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const { namespace, labelSelector, fieldSelector, pageSize: limit = PAGE } = options;
    const path = await this.path({ ...kindOf(kind), namespace }, options);
    const items: T[] = [];
    let next: string | undefined;
    for (;;) {
      const query = { labelSelector, fieldSelector, limit, continue: next };
      const page = await this.request<Page<T>>({ ...options, path, query, accept: acceptOf(options, "List") });
      for (const item of page.items ?? []) items.push(options.trim?.(item) ?? item);
      next = page.metadata.continue;
      if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  /** `apiVersion` and `kind` come from `kind`, and the namespace from the body. */
  async create<T = KubeObject>(
    kind: Kind,
    body: { metadata: Partial<HasMetadata["metadata"]> & { generateName?: string } } & Record<string, unknown>,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = await this.path({ ...kindOf(kind), namespace: body.metadata.namespace }, options);
    return this.#write("POST", path, { ...body, apiVersion: kind.apiVersion, kind: kind.kind }, options);
  }

  /** Fails with 409 if the body has a `resourceVersion` that is no longer the object's. */
  async replace<T = KubeObject>(ref: ObjectRef, body: object, options: WriteOptions = {}): Promise<T> {
    const typed = { apiVersion: ref.apiVersion, kind: ref.kind, ...body };
    return this.#write("PUT", await this.path(ref, options), typed, options);
  }

  async patch<T = KubeObject>(
    ref: ObjectRef,
    type: keyof typeof PATCH_TYPES,
    body: unknown,
    options: WriteOptions = {},
  ): Promise<T> {
    return this.#write("PATCH", await this.path(ref, options), body, options, PATCH_TYPES[type]);
  }

  /** Says whether there was such an object. */
  async delete(ref: ObjectRef, options: DeleteOptions = {}): Promise<boolean> {
    const { signal, deadline, ...body } = options;
    const path = await this.path(ref, options);
    return (await this.request({ method: "DELETE", path, body, signal, deadline }).catch(ifNotFound)) !== undefined;
  }

  /** The path of an object, or of a collection if there is no name. A namespace is ignored where the kind has none. */
  async path(
    target: Kind & { namespace?: string | undefined; name?: string },
    options: CallOptions = {},
  ): Promise<string> {
    const { apiVersion, namespace, name, plural } = target;
    const resource = plural === undefined ? await this.discover(target, options) : { name: plural, namespaced: true };
    const scope = resource.namespaced && namespace ? ["namespaces", namespace] : [];
    return `${groupPath(apiVersion)}/${[...scope, resource.name, name ?? []].flat().map(segment).join("/")}`;
  }

  /** How the server serves a kind. A kind that it lacked before is looked for again: its CRD may be new. */
  async discover({ apiVersion, kind }: Kind, options: CallOptions = {}): Promise<ServedResource> {
    options.signal?.throwIfAborted();
    const among = (resources: ApiResource[]): ServedResource | undefined => {
      const main = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
      return main && { ...main, hasStatus: resources.some(({ name }) => name === `${main.name}/status`) };
    };
    const known = this.#discovered.get(apiVersion);
    const found = (known && among(await known)) ?? among(await this.#fetchResources(apiVersion));
    if (found) return found;
    const message = `the cluster at ${this.server} does not serve ${kind} in ${apiVersion}`;
    throw new KubeError({ code: 404, reason: "NoSuchKind", message });
  }

  close(): void {
    this.transport.close();
  }

  /** Callers share the answer, so no one caller's signal may abort it. */
  #fetchResources(apiVersion: string): Promise<ApiResource[]> {
    const fetching = this.request<{ resources?: ApiResource[] }>({ path: groupPath(apiVersion) }).then(
      ({ resources = [] }) => resources,
      (error: unknown) => {
        this.#discovered.delete(apiVersion);
        if (hasStatus(error, 404)) return [];
        throw error;
      },
    );
    this.#discovered.set(apiVersion, fetching);
    return fetching;
  }

  #write<T>(
    method: "POST" | "PUT" | "PATCH",
    path: string,
    body: unknown,
    options: WriteOptions,
    contentType = "application/json",
  ): Promise<T> {
    const { dryRun, fieldManager = "holdfast", force, subresource, signal, deadline } = options;
    return this.request<T>({
      ...{ method, body, contentType, signal, deadline, accept: acceptOf(options) },
      path: subresource ? `${path}/${subresource}` : path,
      query: { fieldManager, dryRun: dryRun ? "All" : undefined, force: force || undefined },
    });
  }
}

/**
 * Plain JSON is not offered as a fallback, so a server that cannot return metadata alone fails instead of sending a
 * Secret's data.
 */
export function acceptOf({ metadataOnly }: ReadOptions, suffix: "List" | "" = ""): string | undefined {
  return metadataOnly ? `application/json;as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1` : undefined;
}

function kindOf({ apiVersion, kind, plural }: Kind): Kind {
  return { apiVersion, kind, plural };
}

function groupPath(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion.split("/").map(segment).join("/")}`;
}

function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new UserError(`"${name}" cannot name anything in Kubernetes`);
  return encodeURIComponent(name);
}
