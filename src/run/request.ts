/** What goes into a run, and what comes out. */
import type { EngineErrorKind, StateLock } from "../engine/errors.ts";
import type { Settings } from "../fleet/settings/schema.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import type { Tree } from "../git/tree.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Blame, Intent, Phase, PlanFlags, Revision, RunRecord } from "../ledger/records.ts";
import type { StateOwner } from "./recovery/kept-state.ts";
import { newId } from "./run-id.ts";

/** All that a runner is told about one run. Plain JSON, so that it can travel to a Kubernetes Job. */
export interface RunRequest {
  id: string;
  /** Runs with the same `sync` share one destroy budget. */
  sync: string;
  intent: Intent;
  stack: Stack;
  revision: Revision;
  settings: Settings;
  /** Why the stack was selected. */
  reasons: string[];
  /** For an apply, the commits that it brings. */
  blame?: Blame;
  /** Its fingerprint differs from the applied one only because this release counts more inputs. */
  onlyUpgraded?: boolean | undefined;
  /** Run even if the stack turns out to be converged once the claim is ours. */
  force: boolean;
  /** A person has asked for git to win over live changes. */
  revert?: boolean;
  /** By upstream stack, a hash of the outputs that this one consumes. */
  consumed: Record<string, string>;
  /** The fleet's removed stacks: this one may be one of them, renamed. */
  removed: string[];
  /** The stacks that have work left: one of them may be about to take an object over from this one. */
  pending: string[];
  /** Only take the stack's inventory. The intent is `preview`. */
  inventoryOnly?: boolean;
  /** The addresses that a heal, or a Terraform object's spec, limits each plan to. */
  targets?: string[];
  flags?: PlanFlags;
  /** For a drift check: plan only if someone else has written the state. */
  stateOnly?: boolean;
  /** Whether the run puts back drift. */
  heal?: boolean;
  /** Apply the plan only if it has been approved, whatever the stack's `apply` mode. */
  approvedOnly?: boolean;
  /** Hold any plan but the one with this id. */
  expectedPlan?: string;
  /** For a drift check: the `shownKey` of each finding that a person wants patched back. */
  patch?: string[];
  /** The time of the `SyncRequest` that this run answers. */
  answers?: string;
}

export function newRequest(
  given: Pick<RunRequest, "intent" | "stack" | "revision" | "settings"> & Partial<RunRequest>,
): RunRequest {
  const id = newId();
  return { id, sync: id, reasons: [], force: false, consumed: {}, removed: [], pending: [], ...given };
}

/** What is at hand where a run takes place. */
export interface RunEnvironment {
  /** The absolute path of the fleet's files. */
  root: string;
  /** A directory of Holdfast's own, outside the work tree, for engine data and run files. */
  home: string;
  ledger: Ledger;
  env: NodeJS.ProcessEnv;
  /** Aborting interrupts each engine once, and starts nothing new. */
  signal: AbortSignal;
  report(event: RunEvent): void;
  /** The stack's fingerprint as its files are now. Left out where they cannot change under a run. */
  refingerprint?(stack: Stack): string;
  /** The fleet around the stack. Left out for the controller's objects, which have none. */
  readFleet?(): Promise<{ fleet: Fleet; tree: Tree; env: NodeJS.ProcessEnv }>;
  /** Set in a Job, whose files all go when the run ends. */
  inPod?: boolean;
  /** Keeps that Job from being ended at its deadline. */
  liftDeadline?: () => void;
  /** Set where `root` is in a spare checkout: the top of that checkout, which must not get into state. */
  spare?: string;
  /** Set where `root` is in a copy of the work tree that is thrown away. */
  inCopy?: boolean;
  /** Further values to mask. */
  secrets?: string[];
  /** Further arguments for `init`. */
  initArgs?: string[];
  /** The name under which an unsaved state is kept, where the stack's id is not the one to use. */
  stateOwner?: StateOwner;
}

export type RunEvent = { stack: string; run: string } & (
  | { type: "phase"; phase: Phase; detail?: string }
  | { type: "log"; line: string }
  | { type: "end"; record: RunRecord }
);

/**
 * Why a run left its work to a later one: the stack was `paused` before its apply, the work cannot be done in a `spare`
 * checkout, or the run was `skipped` before it began. None is a failure, and none enters the history.
 */
export type Deferral = "paused" | "spare" | "skipped";

export interface RunResult {
  record: RunRecord;
  /** Whether an engine was started. */
  ran: boolean;
  deferred?: Deferral;
  /** Present if a step threw. */
  failure?: Failure;
}

export interface Failure {
  phase: Phase;
  kind?: EngineErrorKind;
  lock?: StateLock;
}
