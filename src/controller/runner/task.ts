import type { Judgement } from "../../ledger/health.ts";
import type { Checkpoint, Goal } from "../api/checkpoint.ts";
import type { Status, Terraform } from "../api/terraform.ts";
import type { Warning } from "../module/prepare.ts";
import type { Archive } from "../source/archive.ts";
import type { HeldArtifact } from "../source/store.ts";
import type { Failure } from "../status/failure.ts";

/** One run of one object. Plain JSON, so that it can travel to a Job. */
export interface Task {
  id: string;
  object: Terraform;
  goal: Goal;
  revision: string;
  /** The id of the plan content that a person has approved. */
  approved?: string | undefined;
  engine?: string | undefined;
  /** The other objects of its namespace whose resources it has to keep off. A message of format 1 names none. */
  neighbours?: string[];
  /** Where a Job gets an artifact that is too large to travel with it. */
  archive?: Archive | undefined;
}

/** How far a run got. Plain JSON, with no secret in it. */
export interface Report {
  /** The id of the task. */
  id: string;
  /** The run was for `spec.destroy`, whatever the spec says by now. */
  destroy?: boolean | undefined;
  /** The id of a state lock that was broken. */
  unlocked?: string;
  /** A drift check's plan was not empty. */
  drift?: { plan: string; findings: string[] };
  /** Absent after a drift check that leads to no apply. */
  plan?: { verdict: "empty" | "apply" } | { verdict: "wait"; approval: string; objections: string[] };
  /** The neighbours that have what a waiting plan would take or delete. */
  rivals?: string[] | undefined;
  /** How many rounds were applied before the latest plan. */
  rounds?: number;
  applied?: boolean;
  outputs?: { names: string[]; secret?: { keys: string[]; changed: boolean } };
  inventory?: Status["inventory"];
  /** Of what has been applied. `none`: it has no Kubernetes objects. Absent if the run did not get to look. */
  health?: (Judgement & Pick<Checkpoint, "awaited">) | "none";
  failure?: Failure;
  warnings: Warning[];
}

export interface Following {
  signal: AbortSignal;
  /** The engine has begun to apply. */
  onApply(): void;
}

/** Where tasks run. `undefined` in place of a report means that this controller will not learn the result. */
export interface Runners {
  run(task: Task, archive: HeldArtifact, following: Following): Promise<Report | undefined>;
  /** Picks up the task that an earlier controller started. */
  collect(object: Terraform["metadata"], id: string, following: Following): Promise<Report | undefined>;
  /** Removes what is left of an object's latest task, once its report is recorded. */
  tidy(object: Terraform["metadata"]): Promise<void>;
}

export function failedReport(id: string, failure: Failure): Report {
  return { id, failure, warnings: [] };
}
