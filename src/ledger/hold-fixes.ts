/** The edits that settle a hold, as the ledger stores them. */

/** A `moved`, `removed` or `import` block for a stack. Addresses are those of instances, with their keys. */
export type HoldFix = { stack: string } & (
  | { block: "moved"; from: string; to: string }
  /** The stack is to let go of the object, and leave it as it is. */
  | { block: "removed"; from: string }
  | { block: "import"; to: string; id: string }
);

/** An argument that a `helm_release` needs before its plan shows a change. `fix --from-holds` writes it. */
export type ArgumentFix = { address: string } & (
  | { name: "reset_values" }
  /** A checksum of its chart, without the files whose paths match a regular expression in `skip`. */
  | { name: "description"; form: "directory" | "archive"; inRepository: boolean; skip: string[] }
);
