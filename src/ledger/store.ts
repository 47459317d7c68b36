/**
 * `history` is a stack's list of recent runs; `run` is one of them in full, with its log; `archive` has the stack's older
 * applies, and `plan` is that of its apply in flight. `index` leads to `inventory`. `approvals` wait for a daemon.
 */
export type EntryKind =
  | "fleet"
  | "stack"
  | "history"
  | "archive"
  | "plan"
  | "run"
  | "claim"
  | "inventory"
  | "index"
  | "baseline"
  | "approvals";

/** The key of the one entry of kind `fleet`, and of kind `approvals`. */
export const FLEET_KEY = "fleet";

export interface Entry {
  key: string;
  /** Changes with every write, and is never used again. */
  version: string;
  /** JSON text. */
  text: string;
}

/** All that differs between ledgers: where entries are kept. Each write is atomic, and no read creates anything. */
export interface Store {
  /** For messages: `the ledger at …`. */
  readonly place: string;
  /** What a person can do about an entry that cannot be read. */
  remedy(kind: EntryKind, key: string): string;

  get(kind: EntryKind, key: string): Promise<Entry | undefined>;
  list(kind: EntryKind): Promise<Entry[]>;
  /** Writes if the entry is still at `version`, or is absent where that is `undefined`. Gives the new version. */
  swap(kind: EntryKind, key: string, version: string | undefined, text: string): Promise<string | undefined>;
  /** With `version`, only if the entry is still at it. False if it was not, or was gone already. */
  remove(kind: EntryKind, key: string, version?: string): Promise<boolean>;

  /** Where a store keeps the bytes of what was overwritten or removed, this drops them. */
  compact?(): void;

  /** Milliseconds on a clock that all who use the store share. It is exact only after a read. */
  now(): number;
  close(): void;
}
