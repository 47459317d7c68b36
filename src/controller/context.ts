import type { Policy } from "./reconcile/validate-spec.ts";
import type { Runners } from "./runner/task.ts";
import type { Sources } from "./source/content.ts";
import type { RecordEvent } from "./status/events.ts";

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
  /** The names of the other objects in its namespace that mean to keep their resources. */
  neighboursOf(key: string): string[];
  onRun(run: { key: string; goal: string; outcome: string; seconds: number }): void;
}
