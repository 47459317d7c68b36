/** Judges one object, by the conventions of kstatus. All of it is pure. */
import type { Kind } from "../kube/objects.ts";
import type { JobFate } from "../ledger/health.ts";
import { type Condition, conditionOf, groupKindOf, isCustom, type LiveObject } from "./live-object.ts";
import { recoveriesOf } from "./pods.ts";
import { after, GRACE_MS, HEALTHY, PATIENCE_MS, type Surroundings, type Verdict, warningOf } from "./verdict.ts";
import {
  judgeDaemonSet,
  judgeDeployment,
  judgeJob,
  judgePod,
  judgeReplicaSet,
  judgeStatefulSet,
  podsOf,
} from "./workloads.ts";

const JUDGES: Partial<Record<string, (object: LiveObject, around: Surroundings) => Verdict>> = {
  "apps/Deployment": judgeDeployment,
  "apps/StatefulSet": judgeStatefulSet,
  "apps/DaemonSet": judgeDaemonSet,
  "apps/ReplicaSet": judgeReplicaSet,
  "/ReplicationController": judgeReplicaSet,
  "batch/Job": judgeJob,
  "/Pod": judgePod,
  "/PersistentVolumeClaim": judgeClaim,
  "/Service": judgeService,
};
const UNSEEN: Verdict = { status: "progressing", reason: "its controller has not seen the change yet" };
export const DELETED: Verdict = { status: "unhealthy", reason: "has been deleted" };
/** Kubernetes combines and then drops the Events of an object that has this many, so the last one may be missing. */
const THROTTLED_EVENTS = 10;
/** For a custom resource with no `Ready`, in this order. */
const LIKE_READY = ["Ready", "Available", "Healthy", "Programmed"];

export function judgeObject(kind: Kind, object: LiveObject, around: Surroundings): Verdict {
  if (object.deleting) return { status: "unhealthy", reason: "is being deleted" };
  const { observedGeneration } = object.counts;
  if (observedGeneration !== undefined && observedGeneration < (object.generation ?? 0)) return UNSEEN;
  return (isCustom(kind) ? judgeByConditions : JUDGES[groupKindOf(kind)])?.(object, around) ?? HEALTHY;
}

export function fateOf(job: LiveObject): JobFate {
  if (conditionOf(job, "Failed", "True")) return "failed";
  if (!job.expires) return "kept";
  return conditionOf(job, "Complete", "True") ? "expired" : "expires";
}

/** A Job with a TTL can come and go between two looks. Only its Events then tell how it ended. */
export function fateOfMissing(name: string, known: JobFate | undefined, { events, appliedAt }: Surroundings): JobFate {
  if (known !== undefined && known !== "expires" && known !== "unfinished") return known;
  const recent = events.filter(
    ({ about, lastAt }) => about.kind === "Job" && about.name === name && Date.parse(lastAt) >= appliedAt - GRACE_MS,
  );
  // An earlier Job may have had the name.
  const reasons = recent.filter(({ about }) => about.uid === recent[0]?.about.uid).map(({ reason }) => reason);
  if (reasons.some((reason) => /Exceeded$|^PodFailurePolicy$/.test(reason))) return "failed";
  if (reasons.includes("Completed") || reasons.length >= THROTTLED_EVENTS) return "expired";
  // A look follows each apply, so a Job with no trace that none has seen is from before the apply.
  return reasons.length > 0 ? "unfinished" : (known ?? "expired");
}

export function judgeMissingJob(fate: JobFate): Verdict {
  if (fate === "failed") return { status: "unhealthy", reason: "failed, and is gone" };
  if (fate === "unfinished") return { status: "unhealthy", reason: "was deleted before it finished" };
  if (fate === "expires") return { status: "unknown", reason: "is gone, and no Event tells how it ended" };
  return fate === "kept" ? DELETED : HEALTHY;
}

/** The times at which an object or its pods last came up. Any that is later than a look shows a break since. */
export function readyTimesOf(object: LiveObject, around: Surroundings): number[] {
  const conditions = object.conditions.filter(({ type, status }) => status === "True" && LIKE_READY.includes(type));
  const pods = [object, ...podsOf(object, around)].flatMap(recoveriesOf);
  return [object.createdAt, ...conditions.map(({ at }) => at), ...pods].flatMap((at) => Date.parse(at ?? "") || []);
}

function judgeClaim(claim: LiveObject, around: Surroundings): Verdict {
  if (claim.phase === "Bound") return HEALTHY;
  if (claim.phase === "Lost") return { status: "unhealthy", reason: "has lost its volume" };
  const last = around.events.find(({ about }) => about.uid === claim.uid);
  if (last?.reason === "WaitForFirstConsumer" && !claim.hasConsumer) return HEALTHY;
  if (!last) return { status: "progressing", reason: "not bound" };
  const reason = `not bound, ${around.wording.message(last.message)}`;
  return { status: after(PATIENCE_MS, last.firstAt, around), reason };
}

/** kstatus asks only for a cluster IP, which every Service has at once. */
function judgeService(service: LiveObject, around: Surroundings): Verdict {
  if (!service.lacksAddress) return HEALTHY;
  const warning = warningOf(service.uid, around);
  const reason = "its load balancer has no address";
  if (!warning) return { status: "progressing", reason };
  const status = after(PATIENCE_MS, warning.firstAt, around);
  return { status, reason: `${reason}, ${around.wording.message(warning.message)}` };
}

function judgeByConditions(object: LiveObject, around: Surroundings): Verdict {
  const { conditions, counts, generation = 0, unansweredAt } = object;
  const { wording, now } = around;
  const stalled = conditionOf(object, "Stalled", "True");
  const reconciling = conditionOf(object, "Reconciling", "True");
  const [ready] = LIKE_READY.flatMap((type) => conditions.filter((condition) => condition.type === type));
  const observed = (stalled ?? ready)?.observedGeneration ?? counts.observedGeneration;
  if (observed !== undefined && observed < generation) return UNSEEN;
  // Where no generation tells, the conditions may be those of the spec before. kstatus would call it current.
  if (observed === undefined && now - Date.parse(unansweredAt ?? "") < GRACE_MS) return UNSEEN;

  const describe = (state: string, { reason, message }: Condition): string =>
    [state, reason && wording.reason(reason), message && wording.message(message)].filter(Boolean).join(", ");
  if (stalled) return { status: "unhealthy", reason: describe("stalled", stalled) };
  // Flux keeps `Reconciling` while it retries a failure.
  if (ready?.status === "False")
    return { status: after(PATIENCE_MS, ready.at, around), reason: describe("not ready", ready) };
  if (reconciling) return { status: "progressing", reason: describe("reconciling", reconciling) };
  return ready?.status === "Unknown" ? { status: "progressing", reason: describe("not ready", ready) } : HEALTHY;
}
