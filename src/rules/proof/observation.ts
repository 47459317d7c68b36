import type { Secrets } from "../../base/secrets.ts";
import type { RawLiveChange } from "../../drift/live/live-changes.ts";
import type { Plan } from "../../engine/formats/plan.ts";

/** What one plan of a stack has shown. Its values are not masked. */
export interface Observation {
  plan: Plan;
  /** The files of each module as the engine has read them, by the names of the calls that lead to it, joined by dots. */
  modules: ReadonlyMap<string, { filename: string; text: string }[]>;
  /** Empty unless they were asked for. */
  live: RawLiveChange[];
  /** By the address of a Helm release that was asked about. */
  charts: Map<string, Chart>;
  /** By the address of a manifest, why a dry run says that its apply would fail. */
  failures: Map<string, string>;
  secrets: Secrets;
  /** The variables that have a `TF_VAR_` in the engine's environment. */
  fromEnvironment: string[];
}

export interface Chart {
  /** The chart's own values. */
  defaults: unknown;
  /** What its latest revision was given, perhaps by hand. It may hold secrets. */
  given?: unknown;
  /** What it renders with the planned values. Absent if it cannot be rendered. */
  objects?: object[] | undefined;
  /** A second rendering, where the first may hold random values. */
  again?: object[] | undefined;
}
