/** The JSON API, shared by the daemon and the dashboard. Types only; times are ISO 8601. */
import type { DriftGroup } from "../drift/report.ts";
import type { Dependency, Input, Widening } from "../fleet/stack.ts";
import type { Uses } from "../fleet/uses.ts";
import type { ForgeSite } from "../forge/links.ts";
import type { ApprovedHold } from "../ledger/approvals.ts";
import type { Finding } from "../ledger/drift-records.ts";
import type { Health } from "../ledger/health.ts";
import type { InputView } from "../ledger/outside-inputs.ts";
import type { PlanSummary } from "../ledger/plan-records.ts";
import type { Applied, Hold, Intent, Pause, Phase, Revision, RunRecord, RunSummary } from "../ledger/records.ts";
import type { Objects } from "../reconcile/objects.ts";
import type { ResourceHistory } from "../reconcile/resource-history.ts";
import type { FleetStatus, StackState } from "../reconcile/status.ts";

/** What each `GET` takes as its query and answers. A stack's path goes in the query, because `.` is one. */
export interface Reads {
  "/api/session": { query: Nothing; answer: Session };
  /** As `holdfast status --json`, with the daemon's problems if it has any. */
  "/api/stacks": { query: Nothing; answer: FleetStatus & { problems?: Problem[] } };
  "/api/fleet": { query: Nothing; answer: FleetView };
  "/api/stack": { query: { path: string }; answer: StackDetail };
  /** `stack` may be a glob. */
  "/api/runs": { query: Paging & { stack?: string }; answer: { runs: RunSummary[]; next?: string } };
  /** As `holdfast history --resource --json`. */
  "/api/resource": { query: { address: string; stack?: string; limit?: number }; answer: ResourceHistory };
  /** With `stack`, a run of any other is not found. */
  "/api/run": { query: { id: string; stack?: string }; answer: { run: RunRecord; log: string } };
  "/api/drift": { query: Nothing; answer: DriftView };
  /** `rules` are the ids of those to make the patch for, with commas between them. */
  "/api/drift/fix": { query: { rules?: string }; answer: DriftFix };
  "/api/objects": { query: ObjectQuery; answer: ObjectPage };
  /** `name` is an input's whole name. */
  "/api/outside-inputs": {
    query: { query?: string; name?: string; limit?: number };
    answer: { inputs: SharedInput[]; total: number };
  };
  "/api/rollout": { query: Nothing; answer: RolloutView };
  /** What `fix --from-holds` would write for a stack, as one patch. */
  "/api/holds/fix": { query: { stack: string }; answer: { patch: string; unresolved: string[] } };
  "/api/uses": { query: { query: string }; answer: Uses };
  /** `approval` is the `key` of one. */
  "/api/audit": { query: Paging & { approval?: string }; answer: { entries: AuditEntry[]; next?: string } };
}

export type Paging = {
  limit?: number;
  /** The `next` of the page before, which an answer has only if there is more. */
  before?: string;
  /** Words that all have to occur, in any case. */
  query?: string;
};

/**
 * What each `POST` takes as JSON and answers. With a session cookie, send `Session.csrf` as `X-CSRF-Token`.
 * All but the first two need the approver role.
 */
export interface Actions {
  "/api/session": { body: { token: string }; answer: Session };
  "/api/session/end": { body: Nothing; answer: Session };
  "/api/approve": { body: { id: string }; answer: Accepted & { approved: ApprovedHold } };
  /**
   * Fetches, then syncs at once, whatever the backoff. Naming a stack applies it even if it is `manual`; a glob does not.
   * It is refused if a named stack waits for one that is failed, locked, held or paused.
   */
  "/api/sync": { body: { stacks?: string[]; force?: boolean }; answer: Accepted };
  "/api/pause": { body: Stacks & { reason?: string }; answer: Accepted };
  "/api/resume": { body: Stacks & { reason?: string }; answer: Accepted };
  /** Plans a stack, and applies nothing. The result is its `StackDetail.preview`. */
  "/api/plan": { body: { stack: string }; answer: Accepted };
  /** Applies the plan of the preview `run`. If the stack then gives any other plan, that is held. */
  "/api/apply": { body: { stack: string; run: string }; answer: Accepted };
  /** Undoes these findings and no other live change. Each `key` is from a `ShownFinding`. */
  "/api/drift/put-back": { body: { findings: { stack: string; key: string }[] }; answer: Accepted };
  /** Plans these stacks, or all, for drift. */
  "/api/drift/check": { body: { stacks?: string[] }; answer: Accepted };
  /** Opens as much of `DriftFix` as plans bear out as a pull request, or updates the one that is open. */
  "/api/drift/pull-request": { body: { rules?: string[] }; answer: Opened };
  /** The same for `fix --keep`, in these stacks or in all that have findings or a hold on a live change. */
  "/api/keep/pull-request": { body: { stacks?: string[]; group?: string }; answer: Opened };
  /** The same for `fix --from-holds`. */
  "/api/holds/pull-request": { body: { stacks?: string[] }; answer: Opened };
  /** The same for `restore`, from the accepted revision. */
  "/api/restore/pull-request": { body: Nothing; answer: Opened };
  /** Plans a removed stack's destroy. The plan is held, and `/api/approve` has it applied. */
  "/api/destroy": { body: { stack: string }; answer: Accepted };
  /** These two take only a removed stack too, and answer once they are done. */
  "/api/forget": { body: { stack: string }; answer: Accepted };
  "/api/move": { body: { stack: string; to: string }; answer: Accepted };
}

export interface Opened {
  number: number;
  url: string;
}

/** A pull request that the daemon has opened. */
export interface Offered extends Opened {
  kind: "rules" | "keep" | "holds" | "repair";
  /** The ids of its rules, its stacks, or the revision that it restores. */
  subjects: string[];
  /** The one group of drift that it keeps. */
  group?: string | undefined;
}

/** Ids or globs, in at least one of the two. */
export interface Stacks {
  stack?: string;
  stacks?: string[];
}

type Nothing = Record<string, never>;

/** The outcome follows as live events. */
export interface Accepted {
  message: string;
}

/** The body of every answer with a status of 400 or more. 401 means: sign in. */
export interface ApiError {
  error: string;
  hint?: string;
}

export type Role = "viewer" | "approver";

/**
 * To sign in with OIDC, navigate to `/auth/login?next=PATH`; a refusal comes back to PATH with `signin=SignInRefusal`.
 * The link that `serve` prints ends in `#token=…`, for the page to post and to drop from its address.
 */
export type Session = { signedIn: false; oidc: boolean } | { signedIn: true; user: string; role: Role; csrf: string };

export type SignInRefusal = "no-role" | "denied" | "expired" | "failed";

export interface FleetView {
  daemon: DaemonView;
  /** In dependency order, then the removed ones. */
  stacks: StackRow[];
}

export interface DaemonView {
  version: string;
  /** Without credentials. */
  repository: string;
  branch?: string;
  /** The revision in force. Absent until there has been a good one. */
  revision?: Revision;
  /** The branch's tip, while that is not in force. */
  incoming?: Revision;
  fetchedAt?: string;
  activity: "starting" | "idle" | "syncing";
  problems: Problem[];
  /** A collapse, which holds every stack. */
  hold?: Hold;
  /** Whether a forge is set up, so that a pull request can be opened. */
  forge: boolean;
  /** Those of its own that are still open. */
  pullRequests?: Offered[];
  /** Where commits can be read, if the forge is known. It needs no token. */
  site?: ForgeSite;
}

/** Something that keeps the daemon from part of its work. It goes away by itself once its cause has. */
export interface Problem {
  source: "remote" | "revision" | "sync" | "drift" | "watch" | "outside" | "health" | "forge" | "notify" | "audit";
  message: string;
  hint?: string;
  since: string;
}

/** A stack in a list or a graph. It holds nothing that grows with the stack's size. */
export interface StackRow {
  path: string;
  directory: string;
  state: StackState;
  /** The first few. */
  reasons: string[];
  health: Health;
  /** In a row the first few, and in a `StackDetail` all. */
  healthReasons: string[];
  /** When `health` became what it is. */
  healthSince?: string;
  /** Why `health` is `unknown`, where no look has failed. */
  unjudged?:
    | "gone from git"
    | "never applied"
    | "no Kubernetes objects"
    | "an apply has not finished"
    | "not looked at yet";
  /** It waits at a halt, or for an earlier wave. */
  gated?: true;
  dependsOn: string[];
  approval?: string;
  paused?: Pause;
  /** A sync that a person has asked for, and that no run has answered yet. */
  requested?: { by: string; at: string };
  /** How many findings `/api/drift` has of it. */
  findings: number;
  appliedAt?: string;
  appliedRevision?: Revision;
  /** How many of its outside inputs have changed, and how many could not be probed. Absent if none has either. */
  outside?: { changed: number; unchecked: number };
  /** The counts of a plan that waits. */
  counts?: PlanSummary["counts"];
  /** The daemon's run in flight. A drift check leaves `state` as it is. */
  running?: Running;
  /** A person has asked for a plan, which has not begun yet. */
  planning?: true;
  /** When the daemon will next try, after a failure or outside a sync window. */
  waiting?: { for: "retry" | "window"; until?: string };
}

export interface Running {
  run: string;
  intent?: Intent;
  phase: Phase;
  startedAt: string;
}

export interface StackDetail extends Omit<StackRow, "findings"> {
  /** Absent for a removed stack. */
  definition?: {
    kind: "terraform" | "terragrunt";
    apply: "auto" | "approve" | "manual";
    heal: boolean;
    fingerprint: string;
    dependencies: Dependency[];
    /** `changed`: it differs from what was last applied. */
    inputs: (Input & { changed: boolean })[];
    widenings: Widening[];
    error?: string;
  };
  dependents: string[];
  /** For a removed stack, the stacks that it may have been renamed to, the likeliest first. */
  heirs?: string[];
  /** The commands that its reasons name, where no hold has them. */
  commands: string[];
  applied?: Pick<Applied, "at" | "run" | "revision" | "resources">;
  outsideInputs: InputView[];
  /** What else it reads from beyond git that no probe vouches for, each with why. */
  outsideUnchecked: string[];
  hold?: Hold;
  findings: ShownFinding[];
  /** For a failed or unhealthy stack, the `git revert` that takes it back. */
  revert?: string;
  /** The run that its state comes from, or else its latest, with the whole plan. */
  run?: ShownRun;
  /** Its latest plan that applied nothing, if nothing has been applied or tried since. */
  preview?: ShownRun;
}

export interface ShownRun extends RunRecord {
  /** Whether it is of the stack as that is now. Otherwise it is an earlier one. */
  current: boolean;
}

export interface ShownFinding extends Finding {
  /** Set where it can be put back now. An `apply` also undoes whatever else has changed in its resource. */
  putBack?: { key: string; by: "apply" | "patch" };
}

/** `stack` is an id. With none of `stack`, `limit` and `offset`, the answer is that of `holdfast objects --json`. */
export type ObjectQuery = { query?: string; unmanaged?: boolean; stack?: string; limit?: number; offset?: number };

export interface ObjectPage extends Objects {
  /** How many match, on all pages. */
  total?: number;
  /** For unmanaged objects, when the cluster was listed. */
  listedAt?: string;
}

/** An outside input, with the stacks that read it. */
export interface SharedInput extends Pick<InputView, "name" | "kind"> {
  /** A hash of the address at which it was read. */
  server?: string;
  /** Stacks that stand alike are in one entry. */
  readers: (Pick<InputView, "read" | "change" | "unchecked"> & { stacks: string[] })[];
}

export interface RolloutView {
  maxFailures: number;
  /** `inputs` have changed, and the change has failed in `broken`. */
  halts: (GateView & { inputs: string[]; broken: string[] })[];
  /** Empty if the settings have none. */
  waves: WaveView[];
}

export interface WaveView {
  /** Absent for the last wave, of all other stacks. */
  match?: string[];
  /** In milliseconds. */
  soak?: number;
  parallelism?: number;
  stacks: string[];
  /** `awaited` is the index of an earlier wave. */
  waits: (GateView & { awaited: number; soakEndsAt?: string })[];
}

/** Stacks that wait for one reason, and the approval that lets them go. */
export interface GateView {
  approval: string;
  reason: string;
  stacks: string[];
}

export interface DriftView {
  /** The largest first, each with at most 200 of its findings. */
  groups: (Omit<DriftGroup, "findings"> & { findings: (ShownFinding & { stack: string })[] })[];
  /** How many stacks have been checked as they are now. */
  checked: number;
  /** The others. Their findings are from an earlier check, or from a held plan. */
  unchecked: { why: string; stacks: string[] }[];
  /** The latest check of any stack. */
  checkedAt?: string;
}

/** What `fix --from-drift` would try, before any plan. With nothing to propose, both lists are empty. */
export interface DriftFix {
  /**
   * `yaml` is the entry for `rules:`; `groups` are the ids of the groups that it settles. An `optional` one is in the patch
   * only if it is asked for.
   */
  rules: { id: string; yaml: string; groups: string[]; optional: boolean }[];
  /** Unified diffs. */
  files: { path: string; patch: string }[];
  /** How many files were left out for size. */
  omitted: number;
}

export interface AuditEntry {
  at: string;
  user: string;
  action:
    | "sign-in"
    | "sign-out"
    | "approve"
    | "sync"
    | "pause"
    | "resume"
    | "drift-check"
    | "destroy"
    | "forget"
    | "move"
    | "plan"
    | "apply"
    | "put-back"
    | "pull-request";
  target?: string;
  reason?: string;
  outcome: "done" | "refused";
  detail?: string;
  address?: string;
  /** What an approval has let go. Absent in what release 0.1 wrote. */
  approved?: ApprovedHold;
  /** It was made with `holdfast approve`, so `user` is whom the command named. */
  via?: "cli";
}

/**
 * `GET /api/events[?stack=PATH]` is a stream of server-sent events with no names; each `data` is one of these.
 * Every connection starts with `fleet`, so a reconnect loses nothing.
 */
export type LiveEvent =
  | ({ type: "fleet" } & FleetView)
  | { type: "daemon"; daemon: DaemonView }
  /** The rows that differ, a few times a second at most. `gone` are no longer listed. */
  | { type: "stacks"; changed: StackRow[]; gone: string[] }
  /** A run ended: its stack's detail and history are stale, and so may the drift be. */
  | { type: "run"; stack: string; run: string; outcome: RunRecord["outcome"] }
  /** The audit trail has a new entry. */
  | { type: "audit" }
  /** The stream's session has ended. It is the last event. */
  | { type: "signed-out" }
  /** Only for the `stack` of the query. `reset` replaces what was shown: on connecting, and at each new run. */
  | { type: "log"; stack: string; run: string; lines: string[]; reset: boolean };
