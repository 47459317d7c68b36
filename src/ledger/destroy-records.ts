/** What the ledger stores about destroying things. */

/** A person has asked a daemon to plan a removed stack's destroy. It stays until a run has answered it. */
export interface DestroyRequest {
  by: string;
  at: string;
  /** Why no run could. */
  refused?: string;
}

/** The first of what a held plan deletes or replaces. `along` says what goes with one. */
export interface Destroys {
  items: { action: "delete" | "replace"; address: string; name?: string; along?: string }[];
  total: number;
}

/** The objects that go with a namespace or a CRD, other than those that the plan names. */
export interface Contents {
  names: string[];
  omitted?: number;
  /** Why there may be others. */
  unlisted?: string;
}
