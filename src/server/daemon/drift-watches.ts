import { messageOf } from "../../base/errors.ts";
import { kindsToWatch, type WatchedKind, type Witnessed, withoutLastApplied } from "../../drift/witness/compare.ts";
import { hasMoved } from "../../drift/witness/object-stamp.ts";
import { ClientPool } from "../../kube/client-pool.ts";
import { type HasMetadata, namespacedName, type ObjectMeta } from "../../kube/objects.ts";
import type { WatchEvent } from "../../kube/watch.ts";
import { KindWatches } from "./kind-watches.ts";

interface Watch extends WatchedKind {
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

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  /** Makes these the witnesses that objects are compared with. Those of the `fresh` stacks are compared at once. */
  cover(witnessed: Witnessed[], root: string, fresh: ReadonlySet<string>): void {
    const { kinds } = kindsToWatch(witnessed, root, this.#pool);
    this.#watches.cover(kinds.map((watched) => ({ ...watched, names: namesByStack(watched) })));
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
    this.#watches.cover([]);
    this.#pool.close();
  }

  #hear(one: Watch, event: WatchEvent<HasMetadata>): void {
    if (event.type === "error") {
      one.live = undefined;
      one.error = `cannot watch ${one.kind.kind}: ${messageOf(event.error)}`;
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
