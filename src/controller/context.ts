import type { Policy } from "./reconcile/validate-spec.ts";
import type { Runners } from "./runner/task.ts";
import type { Sources } from "./source/content.ts";
import type { RecordEvent } from "./status/events.ts";

export interface Neighbour {
  /** False if it is being deleted or destroyed, or only plans against another's state. */
  keepsResources: boolean;
  isApplying: boolean;
  /** A hash that changes as an apply begins and as it ends. */
  lastApply: string;
}

/** By name. */
export type Neighbours = ReadonlyMap<string, Neighbour>;

/** What reconciling an object needs. There is one for each term as leader. */
export interface Context extends Sources {
  policy: Policy;
  engine: string | undefined;
  runners: Runners;
  recordEvent: RecordEvent;
  /** The dependencies of any object, as the watch last saw them. */
  dependenciesAt(key: string): string[];
  /** The objects that carry this one's finalizer, also those that its `dependsOn` no longer names. */
  heldBy(key: string): string[];
  /** The other objects in its namespace, as the watch last saw them. */
  neighboursOf(key: string): Neighbours;
  onRun(run: { key: string; goal: string; outcome: string; seconds: number }): void;
}
