/** What the steps of a run are given. */

import type { Engine } from "../engine/engine.ts";
import type { EngineEnvironment } from "../engine/environment.ts";
import type { Programs } from "../fleet/programs.ts";
import type { ClientPool } from "../kube/client-pool.ts";
import type { StackRecord } from "../ledger/records.ts";
import type { Read } from "../outside/reads/read.ts";
import type { Journal } from "./journal.ts";
import type { Outcome } from "./outcome.ts";
import type { RunEnvironment, RunRequest } from "./request.ts";
import type { RunLog } from "./run-log.ts";

/** A run from its first moment. */
export interface RunContext extends RunEnvironment {
  request: RunRequest;
  log: RunLog;
}

/** A run that has its stack to itself, and has dealt with any dead run before it. */
export interface ClaimedRun extends RunContext {
  /** As it stood once the claim was ours, or after the latest round. */
  record: StackRecord;
  /** Absent for a run that takes no state lock and changes nothing. */
  journal: Journal | undefined;
}

/** A run that is ready for its engine: its environment is made, and its `before` hooks have run. */
export interface Run extends ClaimedRun {
  /** The stack's directory, absolute. */
  directory: string;
  /** The environment of its hooks, which its engine's extends. */
  env: NodeJS.ProcessEnv;
  programs: Programs;
  engine: Engine;
  engineEnvironment: EngineEnvironment;
  /** Its steps share their connections to clusters, so a credential plugin runs once. */
  pool: ClientPool;
  /** The stack's fingerprint once its `before` hooks had run. */
  fingerprint: string;
  /** The files that those hooks, or so far a unit's own, have written, and that its plan reads. */
  hookFiles(): string[];
  /** How much of the destroy budget its earlier tries have taken. */
  budgetSpent: number;
  rounds: Rounds;
  /** The git refs that its unit was generated from. */
  sources: Read[];
}

/** What a run's rounds have done so far. */
export interface Rounds {
  applied: number;
  endedAt?: string;
  /** The resources that they have targeted. */
  tried: Set<string>;
  /** The kinds and objects that have turned up after a wait. */
  awaited: Set<string>;
}

/** One try at a run's work, from `init` on. */
export type Steps = (run: Run) => Promise<Outcome>;
