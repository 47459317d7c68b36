/** What the ledger stores of a plan. */
import type { Action } from "../engine/formats/plan.ts";
import type { Contents } from "./destroy-records.ts";
import type { LiveChange } from "./drift-records.ts";

/** A plan for people to read, with sensitive values masked. */
export interface PlanSummary {
  counts: Partial<Record<Action, number>>;
  changes: PlannedChange[];
  /** What has changed outside git in the resources of `changes`, if anything has. */
  live?: LiveChange[];
  /** Beside `live`: the part of `changes` that git asks for. */
  asked?: PlannedChange[];
  /** For a run that did not end well, how many changes it made. Absent if that is not known. */
  done?: number;
  /** Names of the outputs that change. */
  outputs: string[];
  /** How many changes were left out of `changes` for size. */
  omitted?: number;
  /** For a round: what is not in this plan because it cannot be planned yet, and why. */
  waits?: string[];
}

export interface PlannedChange {
  address: string;
  action: Action;
  /** Of the real thing that is deleted, replaced or forgotten, as `Namespace mail`. */
  name?: string;
  contents?: Contents;
  attributes: AttributeChange[];
  /** Its attributes were left out for size. */
  valuesOmitted?: true;
  /** For a run that did not end well, what became of the change. Absent if that is not known. */
  result?: "done" | "failed" | "unfinished" | "not started";
}

export interface AttributeChange {
  /** As an `ignore_changes` entry would spell it. */
  path: string;
  /** JSON text, `(sensitive)` or `(known after apply)`. Absent where there is no value. */
  before?: string;
  after?: string;
  forcesReplacement?: boolean;
}
