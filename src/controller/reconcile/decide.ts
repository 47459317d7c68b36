import { backoff } from "../../base/backoff.ts";
import type { Basis, Checkpoint, Goal } from "../api/checkpoint.ts";
import { milliseconds } from "../api/fields.ts";
import type { Spec } from "../api/spec.ts";
import { APPROVE, DISPOSABLE, GUARDS, PROTECT, REQUESTED_AT, type Terraform } from "../api/terraform.ts";
import type { Neighbours } from "../context.ts";

const SHORTEST_WAIT_MS = 1000;
const MOST_ECHOES = 5;
/** kubectl is mostly in a person's hands, but a script may loop through it too. */
const MOST_ECHOES_WITH_EDITS = 29;
/** Long enough for another object's run to answer this one's. */
const ECHO_MS = 300_000;

/** What is known about an object before its artifact is downloaded. */
export interface Facts {
  revision: string;
  seen: string;
  now: number;
  /** The output Secret that the last run left has been deleted. */
  outputsGone: boolean;
  /** The latest write to the referenced data was kubectl's. */
  byKubectl: boolean;
  /** The other objects of its namespace, if its plan is held because of any. */
  neighbours?: Neighbours | undefined;
}

export type Step =
  | { do: "rest"; until: number | undefined }
  | { do: "give up" }
  /** Its runs keep changing what it reads. */
  | { do: "stop" }
  /** Run only if the fingerprint has changed. Otherwise just record the new revision. */
  | { do: "compare"; goal: Goal }
  | { do: "run"; goal: Goal };

/** What an object needs next. */
export function decide(object: Terraform, checkpoint: Checkpoint, facts: Facts): Step {
  const { spec, status = {}, metadata } = object;
  const { last } = checkpoint;
  const goal = metadata.deletionTimestamp ? "delete" : spec.approvePlan === "disable" ? "check" : "plan";
  const basis = basisOf(object, goal, facts);
  const failures = failuresSoFar(object, checkpoint, basis);
  if (goal !== "delete" && isExhausted(spec, failures)) return { do: "give up" };

  const edited = last?.generation !== metadata.generation || last.consent !== approvalAnnotationsOf(object);
  if (edited || checkpoint.flight) return { do: "run", goal };
  const hasPendingPlan = last.outcome === "waiting" || last.outcome === "held";
  // `tfctl replan` requests a new plan by clearing these status fields.
  if (!status.lastAttemptedRevision || (hasPendingPlan && !status.plan?.pending)) return { do: "run", goal };
  const requested =
    (metadata.annotations?.[REQUESTED_AT] || status.lastHandledReconcileAt) !== status.lastHandledReconcileAt;
  const { echoes = 0, echoesAtEdit = 0 } = echoesOf(checkpoint, basis, facts);
  const loops =
    checkpoint.looping === facts.seen || echoes - echoesAtEdit > MOST_ECHOES || echoes > MOST_ECHOES_WITH_EDITS;
  if (loops && !requested && goal !== "delete" && last.revision === facts.revision) return { do: "stop" };
  if (mayHaveLetGo(last.rivals, facts.neighbours)) return { do: "run", goal };
  if (last.revision !== facts.revision || last.seen !== facts.seen || checkpoint.blocked) {
    return { do: goal !== "delete" && (hasPendingPlan || last.outcome === "converged") ? "compare" : "run", goal };
  }

  const until = dueAt(spec, last, failures);
  const due = until !== undefined && until <= facts.now;
  if (!requested && !due && !facts.outputsGone) return { do: "rest", until };
  const settled = last.outcome === "converged" || (last.goal === "check" && !hasPendingPlan);
  const checks = goal === "plan" && settled && !spec.destroy && !spec.disableDriftDetection;
  return { do: "run", goal: checks ? "check" : goal };
}

export function basisOf(object: Terraform, goal: Goal, { revision, seen }: Pick<Facts, "revision" | "seen">): Basis {
  const { generation, annotations } = object.metadata;
  return {
    goal,
    generation,
    revision,
    seen,
    consent: approvalAnnotationsOf(object),
    requestedAt: annotations?.[REQUESTED_AT],
  };
}

/** Whatever ends a stop starts the count again. Data that changes while nothing runs is someone else's work. */
export function echoesOf(
  { last, looping }: Checkpoint,
  basis: Basis,
  { now, byKubectl }: Facts,
): Pick<Basis, "echoes" | "echoesAtEdit"> {
  const same = last?.generation === basis.generation && last.revision === basis.revision && looping === undefined;
  const isEcho = same && last.outcome === "converged" && last.seen !== basis.seen && now - last.at < ECHO_MS;
  if (!isEcho) return {};
  const echoes = (last.echoes ?? 0) + 1;
  return { echoes, echoesAtEdit: byKubectl ? echoes : last.echoesAtEdit };
}

/** Whether a rival is gone, or has finished an apply, since the held plan was made. */
function mayHaveLetGo(rivals: Record<string, string> = {}, neighbours: Neighbours | undefined): boolean {
  return Object.entries(rivals).some(([name, lastApply]) => {
    const rival = neighbours?.get(name);
    return !rival || (!rival.isApplying && rival.lastApply !== lastApply);
  });
}

/** A change to the spec, the source or referenced data starts the count again. */
export function failuresSoFar({ status }: Pick<Terraform, "status">, { last }: Checkpoint, basis: Basis): number {
  const same = last?.generation === basis.generation && last.revision === basis.revision && last.seen === basis.seen;
  return same ? (status?.reconciliationFailures ?? 0) : 0;
}

export function isExhausted({ remediation }: Spec, failures: number): boolean {
  const retries = remediation ? (remediation.retries ?? 0) : -1;
  return retries >= 0 && failures >= retries;
}

function dueAt(spec: Spec, last: NonNullable<Checkpoint["last"]>, failures: number): number | undefined {
  switch (last.outcome) {
    case "converged":
    case "held":
      return last.at + Math.max(milliseconds(spec.interval), SHORTEST_WAIT_MS);
    case "drifted":
    case "failed":
      return last.at + retryDelay(spec, failures);
    case "waiting":
    case "stalled":
      return undefined;
  }
}

export function retryDelay(spec: Partial<Spec>, failures: number): number {
  const first = Math.max(milliseconds(spec.retryInterval ?? "15s"), SHORTEST_WAIT_MS);
  if (spec.retryStrategy !== "ExponentialBackoff") return first;
  const longest = Math.max(milliseconds(spec.maxRetryInterval ?? "24h"), SHORTEST_WAIT_MS);
  // As in tofu-controller, the wait after one failure is twice `retryInterval` already.
  return backoff({ first, longest }, failures + 1);
}

function approvalAnnotationsOf({ metadata: { annotations = {} } }: Terraform): string {
  const lists = [PROTECT, DISPOSABLE].flatMap((name) => (annotations[name] ? `${name}=${annotations[name]}` : []));
  return [annotations[APPROVE] ?? "", annotations[GUARDS] ?? "", ...lists].join(" ").trim();
}
