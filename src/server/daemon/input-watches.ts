/** Watches the Kubernetes objects that stacks read. */
import { type HasMetadata, namespacedName } from "../../kube/objects.ts";
import type { WatchEvent } from "../../kube/watch.ts";
import type { ClusterServer } from "../../outside/adapters/kubernetes.ts";
import type { Prober } from "../../outside/prober.ts";
import type { StackProbe } from "../../reconcile/look-outside.ts";
import { byKind, KindWatches, type ObjectsOfKind, type StackObject } from "./kind-watches.ts";

export class InputWatches {
  readonly #onWritten: () => void;
  readonly #watches = new KindWatches<ObjectsOfKind>((one, event) => this.#hear(one, event));
  /** As `kind namespace/name`. */
  #written = new Set<string>();
  /** By stack, the run whose inputs are covered. */
  #runs = new Map<string, string>();

  constructor(onWritten: () => void) {
    this.#onWritten = onWritten;
  }

  /** A watch that is refused is no problem, since the polls go on. */
  async cover(probes: StackProbe[], prober: Prober): Promise<void> {
    const objects: StackObject[] = [];
    const runs = new Map<string, string>();
    for (const probe of probes) {
      if (probe.source.kind !== "kubernetes" || probe.source.objects.name === undefined) continue;
      const { apiVersion, kind, namespace, name } = probe.source.objects;
      const { client } = ((await prober.serverOf(probe).catch(() => undefined)) ?? {}) as Partial<ClusterServer>;
      if (!client) continue;
      objects.push({ stack: probe.stack, client, object: { apiVersion, kind, namespace, name } });
      // A write just after a run has read the object was heard of before that run was on record.
      if (this.#runs.get(probe.stack) !== probe.run) this.#written.add(objectOf(probe));
      runs.set(probe.stack, probe.run);
    }
    this.#runs = runs;
    this.#watches.cover(byKind(objects));
  }

  /** The probes whose objects have been written since the last call. */
  takeWritten(probes: StackProbe[]): StackProbe[] {
    const written = this.#written;
    this.#written = new Set();
    return probes.filter((probe) => written.has(objectOf(probe)));
  }

  close(): void {
    this.#watches.cover([]);
  }

  #hear({ kind, stacks }: ObjectsOfKind, event: WatchEvent<HasMetadata>): void {
    if (event.type === "error") return;
    const names = event.type === "listed" ? [...stacks.keys()] : [namespacedName(event.object.metadata)];
    const read = names.filter((name) => stacks.has(name));
    for (const name of read) this.#written.add(`${kind.kind} ${name}`);
    if (read.length > 0) this.#onWritten();
  }
}

function objectOf({ source }: StackProbe): string {
  if (source.kind !== "kubernetes") return "";
  const { kind, namespace, name = "" } = source.objects;
  return `${kind} ${namespacedName({ namespace, name })}`;
}
