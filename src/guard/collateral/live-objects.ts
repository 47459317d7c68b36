import { UserError } from "../../base/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Served, type ServedKind, servedBy } from "../../kube/discovery.ts";
import type { KubeObject, ObjectMeta, ObjectRef } from "../../kube/objects.ts";
import { isCustom } from "../disposable.ts";
import type { Doomed } from "../protection.ts";

const LISTS_AT_ONCE = 8;
/** The garbage collector's own, which delete no more than the object owns. */
const COLLECTOR_FINALIZERS = ["foregroundDeletion", "orphan"];
/** These store nothing, and are often down. */
const METRICS = /(^|\.)metrics\.k8s\.io\//;

interface LiveObject {
  object: ObjectRef;
  metadata: ObjectMeta;
}

/** By the uid of their owner. */
type Dependents = Map<string, LiveObject[]>;

/** Reads the metadata of one cluster's objects, and follows owner references. Each namespace is listed once. */
export class LiveObjects {
  readonly client: KubeClient;
  readonly #signal: AbortSignal;
  readonly #dependents = new Map<string | undefined, Promise<Dependents>>();
  #served: Promise<Served> | undefined;

  constructor(client: KubeClient, signal: AbortSignal) {
    this.client = client;
    this.#signal = signal;
  }

  served(): Promise<Served> {
    this.#served ??= servedBy(this.client, this.#signal);
    return this.#served;
  }

  async find(object: ObjectRef): Promise<LiveObject | undefined> {
    const found = await this.client.get(object, { metadataOnly: true, signal: this.#signal });
    return found && { object: { ...object, namespace: found.metadata.namespace }, metadata: found.metadata };
  }

  /** Leaves out those that do not exist. */
  async findAll(objects: ObjectRef[]): Promise<LiveObject[]> {
    const found: LiveObject[] = [];
    for (const object of objects) found.push(...[(await this.find(object)) ?? []].flat());
    return found;
  }

  /** What deleting an object comes to. */
  async doom(live: LiveObject): Promise<Doomed> {
    if (!isCustom(live.object)) return treeOf(live, new Map());
    // A namespaced object can own only what is in its namespace.
    const { namespace } = live.object;
    const dependents = this.#dependents.get(namespace) ?? this.#listDependents(namespace);
    this.#dependents.set(namespace, dependents);
    try {
      return treeOf(live, await dependents);
    } catch (error) {
      if (this.#signal.aborted || !(error instanceof UserError)) throw error;
      return { ...treeOf(live, new Map()), unlisted: error.message };
    }
  }

  async #listDependents(namespace: string | undefined): Promise<Dependents> {
    const { kinds, silent } = await this.served();
    const missing = silent.find(({ apiVersion }) => !METRICS.test(apiVersion));
    if (missing) throw new UserError(`the API ${missing.apiVersion} does not answer`);
    // One version of each kind is enough, and the preferred one comes first.
    const seen = new Set<string>();
    const collectable = kinds.filter(({ kind, group, namespaced, verbs }) => {
      if (kind === "Event" && ["", "events.k8s.io"].includes(group)) return false;
      if ((namespace && !namespaced) || !verbs.includes("list") || !verbs.includes("delete")) return false;
      return !seen.has(`${kind}.${group}`) && seen.add(`${kind}.${group}`);
    });
    const dependents: Dependents = new Map();
    for (let at = 0; at < collectable.length; at += LISTS_AT_ONCE) {
      const batch = collectable.slice(at, at + LISTS_AT_ONCE);
      for (const live of (await Promise.all(batch.map((kind) => this.#list(kind, namespace)))).flat()) {
        for (const { uid } of live.metadata.ownerReferences ?? []) {
          const siblings = dependents.get(uid) ?? [];
          siblings.push(live);
          dependents.set(uid, siblings);
        }
      }
    }
    return dependents;
  }

  async #list({ apiVersion, kind, plural }: ServedKind, namespace: string | undefined): Promise<LiveObject[]> {
    // An annotation can hold a whole Secret, as kubectl's last applied configuration.
    const trim = ({ metadata: { annotations: _a, managedFields: _m, ...metadata } }: KubeObject): KubeObject => ({
      metadata,
    });
    const options = { namespace, metadataOnly: true, trim, signal: this.#signal };
    const { items } = await this.client.list({ apiVersion, kind, plural }, options);
    return items.map(({ metadata }) => ({
      object: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name },
      metadata,
    }));
  }
}

/** `seen` ends a cycle of owners. */
function treeOf({ object, metadata }: LiveObject, dependents: Dependents, seen = new Set<string>()): Doomed {
  const { uid = "", finalizers = [] } = metadata;
  const owned = seen.has(uid) ? [] : (dependents.get(uid) ?? []);
  seen.add(uid);
  return {
    object,
    finalizers: finalizers.filter((finalizer) => !COLLECTOR_FINALIZERS.includes(finalizer)),
    owns: owned.map((dependent) => treeOf(dependent, dependents, seen)),
  };
}
