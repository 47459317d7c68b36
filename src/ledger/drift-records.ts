/** What the ledger stores about drift. */
export interface DriftRecord {
  checkedAt: string;
  findings: Finding[];
}

export type Cause =
  "admission" | "controller" | "manual" | "deleted" | "conflict" | "normalized" | "unstable" | "unknown";

/** One field or object that differs from git. */
export interface Finding {
  address: string;
  /** The resource type. */
  type: string;
  /** The attribute as an `ignore_changes` entry would spell it. Empty for a whole object. */
  path: string;
  cause: Cause;
  /** The field manager, policy or webhook configuration. */
  actor?: string;
  object?: { apiVersion: string; kind: string; namespace?: string; name: string };
  /** The Kubernetes field, such as `.spec.template.spec.dnsConfig`. */
  field?: string;
  /** JSON text or `(sensitive)`. Absent where that side has no value. */
  wanted?: string;
  found?: string;
  changedAt?: string;
  evidence: string;
  firstSeen: string;
}
