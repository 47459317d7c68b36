export const MOST_FINDINGS = 200;
const MOST_HEALED = 400;

/** What the ledger stores about drift. */
export interface DriftRecord {
  /** Absent until a check has got through. */
  checkedAt?: string;
  /** The latest check failed. The rest is from the one before. */
  failed?: true;
  findings: Finding[];
  /** How many findings were left out for size. */
  omitted?: number;
  /** Why some causes could not be looked for. */
  notes?: string[];
  witness?: Witness;
  /** Recent heals, so that what returns after one is left alone. */
  healed?: { key: string; at: string }[];
  /** A heal by apply that has not got through yet. Whichever run takes it up is limited to the same `targets`. */
  healing?: { keys: string[]; targets?: string[] } & Partial<PutBack>;
}

/** The findings that a person has asked to have put back by an apply. */
export interface PutBack {
  /** The `shownKey` of each. The apply may undo no other live change. */
  agreed: string[];
  /** Their resources. */
  targets: string[];
}

export type Cause =
  "admission" | "controller" | "manual" | "deleted" | "conflict" | "normalized" | "unstable" | "unknown";

/** One field or object that differs from git. */
export interface Finding {
  address: string;
  /** The resource type. */
  type: string;
  /**
   * The attribute as an `ignore_changes` entry would spell it. Empty for a whole object. For `kubernetes_manifest`,
   * what follows `manifest.` is the `computed_fields` entry. For `kubectl_manifest`, it is the `ignore_fields` entry. For
   * `helm_release`, it is the object's field.
   */
  path: string;
  cause: Cause;
  /** The field manager, policy or webhook configuration. */
  actor?: string;
  /** For `admission`, what the actor is. */
  mutator?: "policy" | "webhook";
  object?: { apiVersion: string; kind: string; namespace?: string; name: string };
  /** The Kubernetes field, such as `.spec.template.spec.dnsConfig`. */
  field?: string;
  /** JSON text or `(sensitive)`. Absent where that side has no value: with no `wanted`, the field was added. */
  wanted?: string;
  found?: string;
  changedAt?: string;
  evidence: string;
  firstSeen: string;
  /** For an object of a chart, the Helm revision whose manifest it was compared with, and a later one that changed it. */
  release?: { namespace: string; name: string; revision: number; madeBy?: number };
  /** For `unstable`, the `file:line` of the expression. */
  at?: string;
  /** For a `conflict`, set if the plan does not write the field yet. */
  latent?: true;
  /** For a `conflict`, set if the owner is a person's tool. Holdfast takes a field from no other. */
  byHand?: true;
  /** For `admission`, set if it acts on creation alone. */
  createOnly?: true;
  /** Set where applying the resource would also apply something that a heal must leave alone. */
  entangled?: true;
  /** Its provider does not read the value, so no plan shows it. */
  unread?: true;
  /** When a heal last put it back. It has returned since, and is left alone. */
  returnedAfter?: string;
}

/** A finding that is known to have changed since the last apply, with what a plan would do to it. */
export interface LiveChange extends Finding {
  /** `overwritten`: the commit changes that field too. `left`: the apply does not touch it. */
  fate: "undone" | "overwritten" | "left";
  /** The key, element or line that was changed live, in a field of which the commit changes another. It has no values if it is not known. */
  part?: { at: string } & Pick<Finding, "wanted" | "found">;
  /** Its resource sets `force_conflicts`. */
  forced?: true;
  /** Git's value is known only after apply. */
  deferred?: true;
  /** Undoing it would run a Job again. */
  reruns?: true;
}

/** What a stack's objects looked like to its latest plan. */
export interface Witness {
  /** A hash of the applied fingerprint, the consumed outputs and the drift settings. It holds for no others. */
  basis: string;
  /** Whether that plan had no changes, and every Helm release matched its manifest. */
  clean: boolean;
  clusters: WitnessedCluster[];
  /** What the plan depends on besides these objects. With any, the witness cannot vouch for the stack. */
  gaps: string[];
}

export interface WitnessedCluster {
  /** A hash of the API server's address. */
  server: string;
  /** The provider's arguments, where they only choose a kubeconfig and context. Paths are relative to the fleet. */
  provider?: {
    helm: boolean;
    kubectl?: true;
    directory: string;
    given: Record<string, unknown>;
    /** Those with which Terragrunt has made that choice. */
    variables?: Record<string, string>;
  };
  objects: ObjectStamp[];
}

/** One object's metadata, as hashes. */
export interface ObjectStamp {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  /** Absent if the object did not exist. */
  uid?: string;
  /** Its `resourceVersion`. */
  version?: string;
  /** Of all that a status update leaves alone. Absent if any new version must count as a move. */
  shape?: string;
  /** Of who last wrote the status, and when. */
  status?: string;
}

/** Equal for the same finding in two checks. */
export function findingKey({
  address,
  path,
  field,
  object,
}: Pick<Finding, "address" | "path" | "field" | "object">): string {
  return JSON.stringify([address, path, field, object?.kind, object?.namespace, object?.name]);
}

/** Whether an attribute is `outer` or a part of it. A conflict can be about a whole list, where a plan names an element. */
export function liesWithin(path: string, outer: string): boolean {
  return path === outer || path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);
}

/**
 * What is left of a drift record once the stack has been applied. Its old witness is out of date, and so are its findings,
 * but for those outside the `targets` of a heal.
 */
export function driftAfterApply(
  record: DriftRecord | undefined,
  at: string,
  { witness, targets }: { witness?: Witness | undefined; targets?: string[] | undefined },
): DriftRecord | undefined {
  const { checkedAt, healed = [] } = record ? rememberHealed(record, record.healing?.keys ?? [], at) : {};
  if (witness) return { checkedAt: at, findings: [], witness, ...(healed.length > 0 && { healed }) };
  const findings = record?.findings.filter(({ address }) => targets && !targets.includes(address)) ?? [];
  return healed.length + findings.length > 0
    ? { checkedAt, findings, ...(healed.length > 0 && { healed }) }
    : undefined;
}

export function rememberHealed(record: DriftRecord, keys: readonly string[], at: string): DriftRecord {
  return { ...record, healed: [...(record.healed ?? []), ...keys.map((key) => ({ key, at }))].slice(-MOST_HEALED) };
}
