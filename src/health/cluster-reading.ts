/** Reads one cluster for one look. Requests grow with kinds and namespaces, and not with objects. */

import { UserError, unlessBug } from "../base/errors.ts";
import { groupBy } from "../base/group-by.ts";
import type { KubeClient, ListOptions } from "../kube/client.ts";
import { hasStatus } from "../kube/errors.ts";
import { EVENT, POD } from "../kube/kinds.ts";
import { type Kind, type KubeObject, namespacedName, type ObjectRef } from "../kube/objects.ts";
import { textAt } from "../provider/values.ts";
import { groupKindOf, hasStatusToJudge, isCustom, type LiveObject, liveObjectOf } from "./live-object.ts";
import type { ClusterEvent } from "./verdict.ts";

const REPLICA_SET: Kind = { apiVersion: "apps/v1", kind: "ReplicaSet", plural: "replicasets" };
/** Beyond this many namespaces, one list of the whole cluster is tried first. */
const MOST_NAMESPACES = 8;
/** Up to this many objects of a kind are asked for by name, which is cheaper than a list and needs fewer rights. */
const MOST_BY_NAME = 2;
const RUNS_PODS = /^(apps\/|batch\/Job$|\/ReplicationController$)/;

export class ClusterReading {
  readonly #client: KubeClient;
  readonly #signal: AbortSignal;
  /** By kind and name. An error stands for what could not be read. */
  readonly #objects = new Map<string, LiveObject | UserError>();
  readonly #owned = new Map<string, LiveObject[]>();
  readonly #events = new Map<string, ClusterEvent[]>();

  constructor(client: KubeClient, signal: AbortSignal) {
    this.#client = client;
    this.#signal = signal;
  }

  /** `undefined` if there is no such object. */
  find(ref: ObjectRef): LiveObject | UserError | undefined {
    return this.#objects.get(keyOf(ref, ref));
  }

  ownedBy(uid: string): LiveObject[] {
    return this.#owned.get(uid) ?? [];
  }

  /** The latest first. */
  eventsIn(namespace = ""): ClusterEvent[] {
    return this.#events.get(namespace) ?? [];
  }

  /** Reads these objects, and then the pods of those that have any. */
  async readObjects(refs: ObjectRef[]): Promise<void> {
    const kinds = groupBy(refs, ({ apiVersion, kind }) => `${apiVersion} ${kind}`);
    await Promise.all([...kinds.values()].map((ofKind) => this.#readKind(ofKind)));
    const workloads = refs.filter((ref) => RUNS_PODS.test(groupKindOf(ref)) && hasStatusToJudge(ref));
    const deployments = workloads.filter(({ kind }) => kind === "Deployment");
    const owned = await Promise.all([
      this.#listIfAllowed(POD, workloads, {}, (pod) => liveObjectOf(POD, pod)),
      this.#listIfAllowed(REPLICA_SET, deployments, { metadataOnly: true }, (set) => liveObjectOf(REPLICA_SET, set)),
    ]);
    for (const [owner, objects] of groupBy(owned.flat(), ({ owner = "" }) => owner)) this.#owned.set(owner, objects);
  }

  /** Reads what may explain these objects: warnings, and all that is said of claims. */
  async readEvents(refs: ObjectRef[]): Promise<void> {
    const explained = refs.filter((ref) => ref.namespace && hasStatusToJudge(ref) && !isCustom(ref));
    const normal = (kind: string, among: ObjectRef[]) =>
      this.#listIfAllowed(
        EVENT,
        among.filter((ref) => ref.kind === kind),
        { fieldSelector: `type=Normal,involvedObject.kind=${kind}` },
        eventOf,
      );
    const gone = explained.filter((ref) => !this.find(ref));
    const lists = await Promise.all([
      this.#listIfAllowed(EVENT, explained, { fieldSelector: "type=Warning" }, eventOf),
      normal("PersistentVolumeClaim", explained),
      normal("Job", gone),
    ]);
    const events = lists.flat().sort((a, b) => Date.parse(b.lastAt) - Date.parse(a.lastAt));
    for (const [namespace, own] of groupBy(events, ({ about }) => about.namespace)) this.#events.set(namespace, own);
  }

  async #readKind(refs: [ObjectRef, ...ObjectRef[]]): Promise<void> {
    const kind = { apiVersion: refs[0].apiVersion, kind: refs[0].kind };
    const options = { metadataOnly: !hasStatusToJudge(kind), signal: this.#signal };
    const failed = (error: unknown, among: ObjectRef[]): [] => {
      if (!(error instanceof UserError)) throw error;
      for (const ref of among) this.#objects.set(keyOf(kind, ref), error);
      return [];
    };
    const served = await this.#client.discover(kind, options).catch((error: unknown) => void failed(error, refs));
    if (!served) return;
    // A kind with no status of its own has no controller to wait for.
    const cut = (object: KubeObject): LiveObject => ({
      ...liveObjectOf(kind, object),
      ...(!served.hasStatus && { unansweredAt: undefined }),
    });
    const byName = async (ref: ObjectRef): Promise<LiveObject[]> => {
      const object = await this.#client.get(ref, options).catch((error: unknown) => void failed(error, [ref]));
      return object ? [cut(object)] : [];
    };
    const inScope = served.namespaced ? refs : refs.map((ref) => ({ ...ref, namespace: undefined }));
    const found =
      refs.length <= MOST_BY_NAME
        ? (await Promise.all(refs.map(byName))).flat()
        : await this.#list(kind, inScope, options, cut, failed);
    const live = new Map(found.map((object) => [namespacedName(object), object]));
    for (const ref of refs) {
      // A manifest may give a namespace to a kind that has none.
      const object = live.get(namespacedName(served.namespaced ? ref : { name: ref.name }));
      if (object) this.#objects.set(keyOf(kind, ref), object);
    }
  }

  /** Pods and Events only explain, so an object is still judged where they may not be read. */
  #listIfAllowed<T>(kind: Kind, near: ObjectRef[], options: ListOptions, cut: (object: KubeObject) => T): Promise<T[]> {
    return this.#list(kind, near, options, cut, (error) => (hasStatus(error, 403) ? [] : Promise.reject(error)));
  }

  /** Lists a kind in the namespaces of `near`. */
  async #list<T>(
    kind: Kind,
    near: ObjectRef[],
    options: ListOptions,
    cut: (object: KubeObject) => T,
    failed: (error: unknown, among: ObjectRef[]) => [] | Promise<never>,
  ): Promise<T[]> {
    const list = async (namespace: string | undefined): Promise<T[]> => {
      const trim = (item: unknown): unknown => cut(item as KubeObject);
      return (await this.#client.list<unknown>(kind, { ...options, namespace, trim, signal: this.#signal }))
        .items as T[];
    };
    const namespaces = groupBy(near, ({ namespace = "" }) => namespace);
    const whole = namespaces.size > MOST_NAMESPACES ? await list(undefined).catch(unlessBug) : undefined;
    if (whole) return whole;
    const lists = [...namespaces].map(([namespace, refs]) => list(namespace).catch((error) => failed(error, refs)));
    return (await Promise.all(lists)).flat();
  }
}

function keyOf({ apiVersion, kind }: Kind, ref: ObjectRef): string {
  return `${apiVersion} ${kind} ${namespacedName(ref)}`;
}

function eventOf(event: KubeObject): ClusterEvent {
  const [kind = "", namespace = "", name = "", uid = ""] = ["kind", "namespace", "name", "uid"].map((key) =>
    textAt(event, "involvedObject", key),
  );
  const firstAt = textAt(event, "firstTimestamp") ?? event.metadata.creationTimestamp ?? "";
  return {
    about: { kind, namespace, name, uid },
    warning: event.type === "Warning",
    reason: textAt(event, "reason") ?? "",
    message: textAt(event, "message") ?? "",
    firstAt,
    lastAt: textAt(event, "series", "lastObservedTime") ?? textAt(event, "lastTimestamp") ?? firstAt,
  };
}
