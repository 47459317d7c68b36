/** One metadata watch for each kind in each cluster, however many stacks share it. */
import type { KubeClient } from "../../kube/client.ts";
import { type HasMetadata, type Kind, namespacedName, type ObjectRef } from "../../kube/objects.ts";
import { type WatchEvent, watch } from "../../kube/watch.ts";

interface Scope {
  client: KubeClient;
  kind: Kind;
  /** Absent for all namespaces. */
  namespace?: string | undefined;
}

export class KindWatches<Watch extends Scope> {
  readonly #hear: (one: Watch, event: WatchEvent<HasMetadata>) => void;
  readonly #trim: (item: HasMetadata) => HasMetadata;
  #running = new Map<Watch, AbortController>();

  constructor(hear: (one: Watch, event: WatchEvent<HasMetadata>) => void, trim = identityOf) {
    this.#hear = hear;
    this.#trim = trim;
  }

  get all(): Watch[] {
    return [...this.#running.keys()];
  }

  /** Starts and stops watches until these are the ones that run. One that goes on keeps the keys that `wanted` lacks. */
  cover(wanted: Watch[]): void {
    const before = this.#running;
    this.#running = new Map();
    for (const one of wanted) {
      const [running, stop] = [...before].find(([other]) => isSame(other, one)) ?? [one, this.#start(one)];
      before.delete(running);
      this.#running.set(Object.assign(running, one), stop);
    }
    for (const stop of before.values()) stop.abort();
  }

  #start(one: Watch): AbortController {
    const stop = new AbortController();
    const options = { namespace: one.namespace, metadataOnly: true, trim: this.#trim, signal: stop.signal };
    const follow = async (): Promise<void> => {
      for await (const event of watch<HasMetadata>(one.client, one.kind, options)) this.#hear(one, event);
    };
    void follow();
    return stop;
  }
}

export interface StackObject {
  stack: string;
  client: KubeClient;
  object: ObjectRef;
}

export interface ObjectsOfKind extends Scope {
  /** By `namespace/name`, the stacks that have the object. */
  stacks: Map<string, string[]>;
}

/** Stacks may have credentials of their own for one cluster. A watch takes those of the first. */
export function byKind(objects: StackObject[]): ObjectsOfKind[] {
  const kinds = new Map<string, ObjectsOfKind>();
  for (const { stack, client, object } of objects) {
    const { apiVersion, kind, namespace } = object;
    const key = [client.server, apiVersion, kind].join(" ");
    const ofKind: ObjectsOfKind = kinds.get(key) ?? {
      client,
      kind: { apiVersion, kind },
      namespace,
      stacks: new Map(),
    };
    kinds.set(key, ofKind);
    // Rights in one namespace are enough where all the objects are in one.
    if (ofKind.namespace !== namespace) ofKind.namespace = undefined;
    const stacks = ofKind.stacks.get(namespacedName(object)) ?? [];
    stacks.push(stack);
    ofKind.stacks.set(namespacedName(object), stacks);
  }
  return [...kinds.values()];
}

function isSame(a: Scope, b: Scope): boolean {
  const sameKind = a.kind.apiVersion === b.kind.apiVersion && a.kind.kind === b.kind.kind;
  return sameKind && a.client === b.client && a.namespace === b.namespace;
}

function identityOf({ metadata: { name, namespace, deletionTimestamp } }: HasMetadata): HasMetadata {
  return { metadata: { name, namespace, deletionTimestamp } };
}
