import type { KubeClient } from "../kube/client.ts";
import type { ApprovalNote } from "./approvals.ts";
import type { Baseline } from "./baseline.ts";
import type { RunFilter, RunSearch } from "./history.ts";
import type { Inventory } from "./inventory.ts";
import type { FleetRecord, RunRecord, RunSummary, StackRecord, StartedPlan } from "./records.ts";

/** Each stack's record, by its path. */
export type Records = ReadonlyMap<string, StackRecord>;

/** Enough to open the same ledger in another process. */
export type LedgerAddress = { kind: "embedded"; file: string } | KubernetesAddress;

export interface KubernetesAddress {
  kind: "kubernetes";
  namespace: string;
  name: string;
  context?: string;
}

export interface Ledger {
  readonly address: LedgerAddress;
  /** For a Kubernetes ledger, the cluster that it is in. */
  readonly cluster?: KubeClient;

  fleet(): Promise<FleetRecord>;
  /** Compare-and-swap: `change` runs again if another writer came first, so it must be pure. */
  updateFleet(change: (record: FleetRecord) => FleetRecord): Promise<FleetRecord>;

  stacks(): Promise<Map<string, StackRecord>>;
  /** A stack that the ledger does not know has the record `{ path }`. */
  stack(path: string): Promise<StackRecord>;
  updateStack(path: string, change: (record: StackRecord) => StackRecord): Promise<StackRecord>;
  /** Its runs join the history of `heir`, which is the same stack under another id. */
  forgetStack(path: string, heir?: string): Promise<void>;

  readonly inventory: Inventory;

  /** The approvals that no daemon has put in its audit trail yet, oldest first. */
  approvalNotes(): Promise<ApprovalNote[]>;
  updateApprovalNotes(change: (notes: ApprovalNote[]) => ApprovalNote[]): Promise<void>;

  baseline(path: string): Promise<Baseline>;
  /** The caller has the stack's claim. */
  putBaseline(path: string, baseline: Baseline): Promise<void>;

  startedPlan(path: string): Promise<StartedPlan>;
  /** The caller has the stack's claim. */
  putStartedPlan(path: string, started: StartedPlan): Promise<void>;

  /** Stores a run, in place of one with the same id or one that it only repeats. `log` is already masked. */
  putRun(run: RunRecord, log: string): Promise<void>;
  /** Newest first, without the `changes` of their plans. */
  runs(filter?: RunSearch): Promise<RunSummary[]>;
  /** Newest first, with their plans. Each is read as it is needed, and only if it is `wanted`. */
  runsInFull(stack: RunFilter["stack"], wanted?: (run: RunSummary) => boolean): AsyncIterable<RunRecord>;
  /** Those that were destroyed or forgotten too. */
  stacksWithRuns(): Promise<string[]>;
  run(id: string): Promise<{ run: RunRecord; log: string } | undefined>;

  /** Takes the sole right to run a stack, or says who has it. Never waits. */
  claim(path: string, holder: string): Promise<Claim | { heldBy: string }>;
  /** The holders of all live claims, by stack. */
  claims(): Promise<Map<string, string>>;

  /** Drops what is left on disk of earlier versions of its records. */
  compact(): void;
  close(): Promise<void>;
}

/** Renews itself until it is released or its process dies. */
export interface Claim {
  /** Aborts when the claim could not be renewed in time, so that someone else may have it. */
  readonly lost: AbortSignal;
  release(): Promise<void>;
}
