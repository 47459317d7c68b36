/** Says which stacks' objects have changed. It keeps no objects. */
import { hasStatusToJudge } from "../../health/live-object.ts";
import type { Targets } from "../../health/targets.ts";
import { type HasMetadata, namespacedName } from "../../kube/objects.ts";
import type { WatchEvent } from "../../kube/watch.ts";
import { byKind, KindWatches, type ObjectsOfKind } from "./kind-watches.ts";

type Watch = ObjectsOfKind & { up?: boolean };

export class HealthWatches {
  readonly #onChanged: (stacks: string[]) => void;
  readonly #watches = new KindWatches<Watch>((one, event) => this.#hear(one, event));

  constructor(onChanged: (stacks: string[]) => void) {
    this.#onChanged = onChanged;
  }

  cover(targets: ReadonlyMap<string, Targets>): void {
    const objects = [...targets].flatMap(([stack, own]) => own.targets.map((target) => ({ ...target, stack })));
    this.#watches.cover(byKind(objects));
  }

  /** The stacks that have to be polled, because a watch is refused or down. */
  unwatched(): Set<string> {
    return new Set(this.#watches.all.flatMap(({ up, stacks }) => (up ? [] : [...stacks.values()].flat())));
  }

  #hear(one: Watch, event: WatchEvent<HasMetadata>): void {
    if (event.type === "error" || event.type === "listed") {
      // Anything may have happened while the watch was down, and a look tells whether the cluster still answers.
      if (one.up || event.type === "listed") this.#onChanged([...one.stacks.values()].flat());
      one.up = event.type === "listed";
      return;
    }
    const { metadata } = event.object;
    if (event.type === "modified" && !metadata.deletionTimestamp && !hasStatusToJudge(one.kind)) return;
    const stacks = one.stacks.get(namespacedName(metadata));
    if (stacks) this.#onChanged(stacks);
  }
}
