import { messageOf } from "../../base/errors.ts";
import { kindsToWatch, type WatchedKind, type Witnessed, withoutLastApplied } from "../../drift/witness/compare.ts";
import { hasMoved } from "../../drift/witness/object-stamp.ts";
import { ClientPool } from "../../kube/client-pool.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type HasMetadata, namespacedName, type ObjectMeta } from "../../kube/objects.ts";
import type { WatchEvent } from "../../kube/watch.ts";
import { KindWatches } from "./kind-watches.ts";

interface Watch extends WatchedKind {
  /** Set where the kind may not be watched across the cluster. `objects` are then those of this namespace. */
  namespace?: string | undefined;
  /** By stack, the names of its objects of this kind. */
  names: Map<string, string[]>;
  /** Every object of the kind, since a witness may name one after its last change. Absent while the watch is down. */
  live?: Map<string, ObjectMeta> | undefined;
  error?: string | undefined;
}

interface Listener {
  moved(stack: string, object: string): void;
  /** Why watches are down. Empty when none is. */
  troubled(reasons: string[]): void;
}

/** Says which stacks have an object that differs from their witness. */
export class DriftWatches {
  readonly #listener: Listener;
  readonly #pool = new ClientPool();
  readonly #watches = new KindWatches<Watch>((one, event) => this.#hear(one, event), withoutLastApplied);
  #kinds: WatchedKind[] = [];
  /** The `keyOf` each kind whose watch across the cluster was forbidden. */
  readonly #confined = new Set<string>();

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  /** Makes these the witnesses that objects are compared with. Those of the `fresh` stacks are compared at once. */
  cover(witnessed: Witnessed[], root: string, fresh: ReadonlySet<string>): void {
    this.#kinds = kindsToWatch(witnessed, root, this.#pool).kinds;
    this.#arrange();
    for (const one of this.#watches.all) this.#announce(one, one.objects.keys(), (stack) => fresh.has(stack));
    this.#tellTrouble();
  }

  /** Whether any object of a stack differs from its witness now. */
  hasMoved(stack: string): boolean {
    return this.#watches.all.some(
      (one) => movedIn(one, one.names.get(stack) ?? [], (other) => other === stack).length > 0,
    );
  }

  close(): void {
    this.#kinds = [];
    this.#arrange();
    this.#pool.close();
  }

  #arrange(): void {
    const parts = this.#kinds.flatMap((whole) => (this.#confined.has(keyOf(whole)) ? byNamespace(whole) : [whole]));
    this.#watches.cover(parts.map((part) => ({ ...part, names: namesByStack(part) })));
  }

  #hear(one: Watch, event: WatchEvent<HasMetadata>): void {
    if (event.type === "error") {
      one.live = undefined;
      one.error = `cannot watch ${one.kind.kind}: ${messageOf(event.error)}`;
      if (one.namespace === undefined && hasStatus(event.error, 403)) {
        this.#confined.add(keyOf(one));
        this.#arrange();
      }
      this.#tellTrouble();
    } else if (event.type === "listed") {
      one.live = new Map(event.items.map(({ metadata }) => [namespacedName(metadata), metadata]));
      one.error = undefined;
      this.#tellTrouble();
      this.#announce(one, one.objects.keys());
    } else {
      const { metadata } = event.object;
      if (event.type === "deleted") one.live?.delete(namespacedName(metadata));
      else one.live?.set(namespacedName(metadata), metadata);
      this.#announce(one, [namespacedName(metadata)]);
    }
  }

  #announce(one: Watch, names: Iterable<string>, among?: (stack: string) => boolean): void {
    for (const { stack, name } of movedIn(one, names, among)) {
      this.#listener.moved(stack, `${one.kind.kind} ${name}`);
    }
  }

  #tellTrouble(): void {
    this.#listener.troubled(this.#watches.all.flatMap(({ error }) => error ?? []));
  }
}

function keyOf({ client, kind }: WatchedKind): string {
  return [client.server, kind.apiVersion, kind.kind].join(" ");
}

/** A kind whose objects are in no namespace stays whole. */
function byNamespace(whole: WatchedKind): Omit<Watch, "names">[] {
  const parts = new Map<string | undefined, Omit<Watch, "names">>();
  for (const [name, watchers] of whole.objects) {
    const namespace = name.split("/")[0] || undefined;
    const part = parts.get(namespace) ?? { ...whole, namespace, objects: new Map() };
    part.objects.set(name, watchers);
    parts.set(namespace, part);
  }
  return [...parts.values()];
}

function namesByStack({ objects }: WatchedKind): Map<string, string[]> {
  const names = new Map<string, string[]>();
  for (const [name, watchers] of objects) {
    for (const { stack } of watchers) {
      const own = names.get(stack) ?? [];
      own.push(name);
      names.set(stack, own);
    }
  }
  return names;
}

function movedIn(
  { objects, live }: Watch,
  names: Iterable<string>,
  among: (stack: string) => boolean = () => true,
): { stack: string; name: string }[] {
  if (!live) return [];
  return [...names].flatMap((name) =>
    (objects.get(name) ?? [])
      .filter(({ stack, stamp }) => among(stack) && hasMoved(stamp, live.get(name)))
      .map(({ stack }) => ({ stack, name })),
  );
}
