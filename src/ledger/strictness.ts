/** What the ledger keeps of the settings, so that a revision which loosens them can be judged by the old ones too. */

/** The settings that restrict one stack's applies. */
export interface Strictness {
  apply: "auto" | "approve" | "manual";
  maxDestroy: number;
  destroyBudget: number;
  protect: string[];
  disposable: string[];
  /** Policy commands. The settings name one at most, but the stricter of two settings has both. */
  policies: string[];
  /** The settings have one, and the stricter of two has both. */
  rollouts?: RolloutRules[];
}

export interface RolloutRules {
  maxFailures: number;
  waves: { match: string[]; soak: number; parallelism?: number | undefined }[];
}

/** The same for every stack of a fleet, and for any that is yet to be added. */
export interface FleetStrictness extends Omit<Strictness, "apply"> {
  /** The `stacks:` entries that set `apply`, in order. One with a `deployment` sets it for that name alone. */
  modes: { match: string[]; deployment?: string; apply: Strictness["apply"] }[];
}

export interface StrictnessRecord {
  /** As of the latest sync. */
  latest: FleetStrictness;
  /** Stricter settings that still count, each with its stacks and the fingerprint that each has to converge on. */
  kept: { strictness: Strictness; stacks: Record<string, string> }[];
}
