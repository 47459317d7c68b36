/** What the ledger stores. All of it is plain JSON, free of secrets; times are ISO 8601. */

import type { ProcessId } from "../base/process-id.ts";
import type { EngineRecord } from "../engine/versions/choose.ts";
import type { DestroyRequest, Destroys } from "./destroy-records.ts";
import type { DriftRecord, Finding, PutBack } from "./drift-records.ts";
import type { HealthBasis, HealthRecord } from "./health.ts";
import type { ArgumentFix, HoldFix } from "./hold-fixes.ts";
import type { ClusterId } from "./inventory.ts";
import type { OutsideRecord } from "./outside-inputs.ts";
import type { PlanSummary } from "./plan-records.ts";
import type { Breakage, RolloutApproval } from "./rollout-records.ts";
import type { StrictnessRecord } from "./strictness.ts";

export interface Revision {
  /** A commit id, or a Flux source's revision. */
  id: string;
  /** The commit's time, which orders revisions where a shallow clone hides their ancestry. */
  time?: string;
  subject?: string;
}

export interface FleetRecord {
  /** The newest revision that passed the collapse guard. */
  accepted?: AcceptedRevision;
  /** A collapse, which holds every stack. */
  hold?: Hold;
  approval?: Approval;
  /** Moves to a rebuilt cluster, each approved once for all stacks. */
  clusterApprovals?: Approval[];
  /** The latest approvals of halts and waves. */
  rolloutApprovals?: RolloutApproval[];
  /** By a hash of how a provider names its cluster, the clusters that it has reached, the latest last. */
  routes?: Record<string, ClusterId[]>;
  /** The revision of the latest sync, with the ids of those known to come before it, newest first. */
  latest?: Revision & { earlier: string[] };
  strictness?: StrictnessRecord;
  /** Paths and globs in the settings that match nothing only because their stacks were deleted. */
  leftoverEntries?: string[];
  /** The roots of the fleets below this one, as of the latest sync. */
  innerFleets?: string[];
  /** The modules that declare a backend, and those that have lost their last caller and have not been applied. */
  backendModules?: string[] | undefined;
  /** As of the latest sync. */
  remoteCopies?: RemoteCopies | undefined;
  /** When another ledger copied this one, which must not happen again after that one is reset. */
  takenOver?: string | undefined;
  /** By stack, since when git has been ahead of it, in milliseconds. Kept by the commands that push metrics. */
  pendingSince?: Record<string, number>;
  /** What notification receivers have been told. */
  notified?: unknown;
  /** Resources destroyed so far by each recent sync, for the fleet-wide budget. */
  destroyed?: { sync: string; count: number }[];
}

/** By directory, the committed copies that Terragrunt has generated from a remote source: hashes of that, and of their files. */
export type RemoteCopies = Record<string, { source: string; files: string }>;

export interface AcceptedRevision extends Revision {
  /** Enough of it to judge a collapse in a clone that does not have it. */
  census?: unknown;
}

export interface StackRecord {
  path: string;
  applied?: Applied;
  /** The latest apply that was started since, which may have done part of its work. */
  attempted?: Pick<Applied, "revision" | "kind"> & {
    fingerprint?: string;
    /** A hash of the new outputs and outside inputs that it set out to take. */
    beyondGit?: string | undefined;
    /** Hashes of the addresses that the applies of parts of the stack have set out to destroy since. */
    destroyed?: string[];
  };
  /** How the latest run ended, if not in convergence. */
  lastAttempt?: LastAttempt;
  /** The run in flight. If it is still here when the claim is free, that run has died. */
  journal?: JournalEntry;
  /** Dead runs whose lock or orphans have not been settled yet. */
  interrupted?: JournalEntry[];
  approval?: Approval;
  paused?: Pause;
  requested?: SyncRequest;
  /** The `shownKey` of each finding that a person has asked to have patched back, until a drift check has done so. */
  toPatch?: string[];
  destroyRequest?: DestroyRequest;
  /** The root of the fleet that has taken the stack over. */
  cededTo?: string;
  drift?: DriftRecord;
  /** Read it with `healthOf`: it may be of an earlier apply. */
  health?: HealthRecord;
  ownChanges?: OwnChanges;
  breakage?: Breakage;
}

export interface Pause {
  by: string;
  at: string;
  reason?: string;
}

/** Inputs that the stack's own runs seem to change, and how many runs in a row that has called for. */
export interface OwnChanges {
  inputs: string[];
  runs: number;
  /** When the latest run ended, hooks and all. It has `inputs` if they are not those of `applied`. */
  lastRun: Pick<Applied, "at" | "inputs">;
}

/** A sync that a person has asked a daemon for. It stays until a run has answered it. */
export interface SyncRequest {
  by: string;
  at: string;
  force: boolean;
  /** The stack's, as it was asked for. */
  fingerprint: string;
  /** The id of the plan that the person has seen. Any other is held. */
  plan?: string;
  putBack?: PutBack;
}

/** What later runs need to know of a state's secrets, and the engine does not tell them. */
export interface Secrecy {
  /** By name, a hash of each output that has no secret in it. Absent in what release 0.1 wrote. */
  plainOutputs?: Record<string, string>;
  /** The names of the outputs that are marked sensitive. */
  sensitiveOutputs?: string[];
  /** Salted hashes of the strings in the state that hold a secret from outside the stack. */
  secretCopies?: string[];
}

/** The reason of a stack that has no `Applied`. */
export const NEVER_APPLIED = "never applied";

export interface Applied extends Secrecy {
  at: string;
  run: string;
  revision: Revision;
  kind: "terraform" | "terragrunt";
  /** Absent in what release 0.1 wrote, and for an engine that the settings name by its path. */
  engine?: EngineRecord | undefined;
  fingerprint: string;
  /** Short hashes by input name, to say which changed. Left out where there are too many to store. */
  inputs?: Record<string, string>;
  /** In their place then, a hash for each directory. */
  directories?: Record<string, string>;
  /** By source, the versions of its remote modules. */
  remoteModules?: Record<string, string>;
  /** By upstream stack, a hash of the outputs consumed from it. */
  consumed: Record<string, string>;
  /** Salted hashes by output name. */
  outputs: Record<string, string>;
  /** A hash of the state's lineage. */
  lineage?: string;
  /** A hash of where the state lies, if the stack's files told. */
  state?: string;
  /** The state's serial. A lower one has been restored from a backup. */
  serial?: number;
  /** Whether the inventory has the stack, or else when it last could not be taken. Absent in what release 0.1 wrote. */
  inventory?: true | { failedAt: string };
  resources: number;
  /** Whether any of them is in a Kubernetes cluster. */
  kubernetes?: boolean;
  /** Absent in what release 0.1 wrote. */
  health?: HealthBasis;
  /** Short hashes of its resources' names, by which the stack is known again under another path. */
  signature?: string[];
  /** What the run read from beyond git. Absent in what release 0.1 wrote, and for the controller. */
  outside?: OutsideRecord;
  /** The apply to go back to if this one turns out unhealthy. Absent where no commit lies between them. */
  replaced?: Since;
  /** Its inputs have since been different at a commit that this ledger has not synced. */
  changedBack?: true;
  /** `move` has brought this record from that stack, and no run has converged since. */
  movedFrom?: string;
}

export interface LastAttempt {
  state: "failed" | "locked" | "held" | "pending" | "blocked";
  at: string;
  run: string;
  /** The fingerprint that the run worked from. */
  fingerprint: string;
  reasons: string[];
  hold?: Hold;
  /** For a failure, the blocks that would settle it. */
  fixes?: HoldFix[];
  /** Runs in a row that failed, or ended with the stack still pending. */
  failures: number;
  /** For a run whose apply finished but was never recorded, the basis that it worked from. */
  appliedBasis?: string;
  /** The run was a destroy. */
  destroy?: true;
  /** It applied only what a person had targeted. */
  targeted?: true;
}

/** The addresses that a person has given to `--target` and `--replace`. */
export interface PlanFlags {
  target: string[];
  replace: string[];
}

export interface Hold {
  /** The id for `approve`. Absent where no approval can release the hold. */
  approval?: string;
  objections: Objection[];
  /** The blocks that settle it without an approval. `fix --from-holds` writes them. */
  fixes?: HoldFix[];
  /** Set where the approval is the fleet's, for a move out of this cluster. */
  leaves?: ClusterId;
  /** Those of the held plan. Once it is approved, the next run makes that plan again. */
  flags?: PlanFlags;
  destroys?: Destroys;
}

export interface Objection {
  guard:
    | "collapse"
    | "protected"
    | "max-destroy"
    | "empties"
    | "budget"
    | "state"
    | "policy"
    | "former-policy"
    | "approve"
    | "conflict"
    | "orphan"
    | "rename"
    | "environment"
    | "ownership"
    | "cluster"
    | "recreate"
    | "tainted"
    | "revert"
    | "release"
    | "chart"
    | "rollout"
    | "destroy";
  reason: string;
  /** The other stack that it is about. */
  party?: string;
  /** It only waits for that stack's run, which will show whether there is anything to object to. */
  awaitsParty?: true;
  /** Commands that settle it other than by approval. */
  commands?: string[];
  /** The conflict or live change that it is about. */
  finding?: Finding;
  argument?: ArgumentFix;
}

export interface Approval {
  id: string;
  by: string;
  at: string;
}

export type Intent = "apply" | "preview" | "drift" | "destroy" | "exec";
export type Phase = "waiting" | "hooks" | "init" | "recover" | "plan" | "judge" | "apply" | "record";

export interface JournalEntry {
  run: string;
  intent: Intent;
  revision: Revision;
  startedAt: string;
  /** `user@host`, as the engine writes it into a state lock. */
  who: string;
  /** Who else may run an engine under that host name, where that is not simply whoever is on the machine. */
  others?: "none" | "unseen";
  /** A hash of the fingerprint and the upstream outputs that it works from. */
  basis: string;
  /** The latest engine command that could lock or change state. */
  step?: Step;
  /** What its apply meant to create. Written before the apply starts. */
  creates?: Creation[];
  /** Its apply is of a part of the stack, and so cannot converge it. `destroys` has hashes of addresses. */
  part?: { destroys: string[] };
  /** For a dead run, a time by which its engine had ended. */
  endedBy?: string;
  /** For the history, should the run die. */
  blame?: Blame;
  /** Who approved its apply. */
  approvedBy?: string;
}

export interface Step {
  command: string;
  startedAt: string;
  /** Where its output and exit code go, on the machine that ran it. */
  files: string;
  process?: ProcessId;
  /** A time by which the engine was seen to have its state lock. */
  lockedBy?: string;
  /** At that time another engine on its host may have been waiting for the lock. */
  contended?: true;
  /** The id of its lock, where that could be learned. */
  lockId?: string;
  /** The engine ended by itself and reported no trouble with its backend, so it has left no lock. */
  unlocked?: true;
}

export interface Creation {
  address: string;
  type: string;
  /** The create failed, and the engine died before it said why. What has its name may well be someone else's. */
  errored?: true;
  /** The Kubernetes object or Helm release, where the plan knew its name. */
  object?: { apiVersion: string; kind: string; namespace?: string; name: string };
}

/** The plan of a stack's apply in flight, for the history should its run die. Empty if there is none. */
export interface StartedPlan {
  run?: string;
  plan?: PlanSummary;
}

export interface CommitRecord {
  id: string;
  author: string;
  email: string;
  time: string;
  subject: string;
}

/** The commits since a stack's last apply that have touched its inputs. Absent in what release 0.1 wrote. */
export interface Blame {
  /** Newest first. */
  commits?: CommitRecord[];
  /** How many were left out for size. */
  omittedCommits?: number;
  /** Why there may be others, as in a shallow clone. */
  commitsIncomplete?: string;
}

/** An apply to look back to. */
export interface Since {
  revision: Revision;
  fingerprint: string;
  /** The inputs that have changed since, where they are known. */
  changed?: string[];
}

/** A run in a list. Its plan has counts, and no `changes`. */
export type RunSummary = Omit<RunRecord, "plan"> & { plan?: Omit<PlanSummary, "changes"> };

export interface RunRecord extends Blame {
  /** Ids sort by start time. */
  id: string;
  stack: string;
  intent: Intent;
  revision: Revision;
  startedAt: string;
  endedAt: string;
  outcome: "applied" | "unchanged" | "planned" | "destroyed" | "interrupted" | "failed" | "locked" | "held" | "blocked";
  reasons: string[];
  plan?: PlanSummary;
  hold?: Hold;
  approvedBy?: string;
  /** How many rounds were applied before `plan`. Each has a record of its own. */
  earlierRounds?: number;
  /** The dead run whose finished apply it has recorded. The plan is that run's. */
  collected?: string;
  /** For a preview of the whole stack: a hash of what it worked from, and the id of its plan if it made one. */
  preview?: { basis: string; plan?: string };
  /** How many runs in a row ended this way, if more than one. The entry is the latest's. */
  repeats?: number;
  /** The first of those before it, and the latest few. */
  earlier?: Pick<RunRecord, "id" | "startedAt" | "endedAt">[];
}
