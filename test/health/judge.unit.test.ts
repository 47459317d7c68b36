import { expect, test } from "vitest";
import { Secrets } from "../../src/base/secrets.ts";
import { fateOfMissing, judgeMissingJob, judgeObject } from "../../src/health/judge.ts";
import { liveObjectOf } from "../../src/health/live-object.ts";
import { wordingFor } from "../../src/health/wording.ts";
import type { JobFate } from "../../src/ledger/health.ts";

const NOW = Date.parse("2030-01-01T12:00:00Z");
const ago = (seconds: number): string => new Date(NOW - seconds * 1000).toISOString();
const KINDS: Record<string, string> = {
  Deployment: "apps/v1",
  StatefulSet: "apps/v1",
  DaemonSet: "apps/v1",
  Job: "batch/v1",
  CronJob: "batch/v1",
  Widget: "example.com/v1",
};

interface Given {
  metadata?: object;
  spec?: object;
  status?: unknown;
}

/** Judges an object of generation 2, which controls `pods`, an hour after its apply. */
function judged(name: string, given: Given, pods: Given[] = []): string {
  const live = (kind: string, { metadata, ...rest }: Given) =>
    liveObjectOf(
      { apiVersion: KINDS[kind] ?? "v1", kind },
      { ...rest, metadata: { name: "x", uid: kind, generation: 2, creationTimestamp: ago(60), ...metadata } },
    );
  const { status, reason } = judgeObject({ apiVersion: KINDS[name] ?? "v1", kind: name }, live(name, given), {
    ...{ now: NOW, appliedAt: NOW - 3_600_000, events: [], wording: wordingFor("none", new Secrets()) },
    ownedBy: (uid) => (uid === name ? pods.map((pod) => live("Pod", pod)) : []),
  });
  return reason ? `${status}: ${reason}` : status;
}

const condition = (type: string, status: string, more = {}) => ({ type, status, lastTransitionTime: ago(60), ...more });
const conditions = (...all: object[]) => ({ status: { conditions: all } });
const ROLLED_OUT = [
  condition("Available", "True"),
  condition("Progressing", "True", { reason: "NewReplicaSetAvailable" }),
];
const FULL = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
const two = (status: object, spec = {}): Given => ({
  spec: { replicas: 2, ...spec },
  status: { ...FULL, conditions: ROLLED_OUT, ...status },
});
const pod = (container: object, revision = "new"): Given => ({
  metadata: { labels: { "controller-revision-hash": revision } },
  status: { phase: "Pending", containerStatuses: [{ name: "main", image: "app:1.3", ...container }] },
});
const waiting = (reason: string, message?: string) => ({ state: { waiting: { reason, message } } });
const STUCK = two({ readyReplicas: 0, updateRevision: "new" });
const crashed = (ran: number) => ({
  restartCount: 9,
  lastState: { terminated: { reason: "OOMKilled", startedAt: ago(ran + 5), finishedAt: ago(5) } },
});
const unschedulable = (age: number): Given => ({
  metadata: { creationTimestamp: ago(age) },
  status: {
    phase: "Pending",
    conditions: [condition("PodScheduled", "False", { reason: "Unschedulable", message: "no room" })],
  },
});
const UNSEEN = "progressing: its controller has not seen the change yet";

// biome-ignore format: a table
test.each<[string, string, Given, string, Given[]?]>([
  ["Deployment", "that is rolled out", two({}), "healthy"],
  ["Deployment", "with the status of the revision before", two({ observedGeneration: 1 }), UNSEEN],
  ["Deployment", "with no status", { status: {} }, "progressing: not started yet"],
  ["Deployment", "whose old pods serve", two({ replicas: 3, updatedReplicas: 1 }), "progressing: 1 of 2 ready"],
  ["Deployment", "of no replicas", { spec: { replicas: 0 }, status: { observedGeneration: 2 } }, "healthy"],
  ["Deployment", "past its deadline", two({ readyReplicas: 0, conditions: [condition("Progressing", "False", { reason: "ProgressDeadlineExceeded" })] }), "unhealthy: 0 of 2 ready, past its progress deadline"],
  ["Deployment", "that is being deleted", { ...two({}), metadata: { deletionTimestamp: ago(1) } }, "unhealthy: is being deleted"],
  ["StatefulSet", "that is updated up to its partition", two({ updatedReplicas: 1 }, { updateStrategy: { rollingUpdate: { partition: 1 } } }), "healthy"],
  ["StatefulSet", "that is updated on deletion", two({ updatedReplicas: 0 }, { updateStrategy: { type: "OnDelete" } }), "healthy"],
  ["StatefulSet", "whose image is missing", STUCK, "unhealthy: 0 of 2 ready, ImagePullBackOff on app:1.3", [pod(waiting("ErrImagePull"))]],
  ["StatefulSet", "whose broken pod is of the revision before", STUCK, "progressing: 0 of 2 ready, waits for an old pod with ImagePullBackOff on app:1.3", [pod(waiting("ErrImagePull"), "old")]],
  ["StatefulSet", "between two crashes", STUCK, "unhealthy: 0 of 2 ready, CrashLoopBackOff on app:1.3 (OOMKilled)", [pod(crashed(3))]],
  ["StatefulSet", "that restarts after a week", STUCK, "progressing: 0 of 2 ready", [pod(crashed(600_000))]],
  ["StatefulSet", "that lacks a Secret", STUCK, 'unhealthy: 0 of 2 ready, CreateContainerConfigError: secret "db" not found', [pod(waiting("CreateContainerConfigError", 'secret "db" not found'))]],
  ["StatefulSet", "that waits for a new node", STUCK, "progressing: 0 of 2 ready, Unschedulable: no room", [unschedulable(120)]],
  ["StatefulSet", "that has found no node", STUCK, "unhealthy: 0 of 2 ready, Unschedulable: no room", [unschedulable(700)]],
  ["DaemonSet", "for no node", { status: { observedGeneration: 2, desiredNumberScheduled: 0 } }, "healthy"],
  ["DaemonSet", "half updated", { status: { observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2, numberAvailable: 2, updatedNumberScheduled: 1 } }, "progressing: 1 of 2 ready"],
  ["Job", "that runs", { status: { active: 1 } }, "progressing: has not finished"],
  ["Job", "that is suspended", { spec: { suspend: true } }, "healthy"],
  ["CronJob", "that is suspended", { spec: { suspend: true } }, "healthy"],
  ["Service", "that waits for its load balancer", { spec: { type: "LoadBalancer" } }, "progressing: its load balancer has no address"],
  ["Service", "that has one", { spec: { type: "LoadBalancer" }, status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } }, "healthy"],
  ["PersistentVolumeClaim", "that is lost", { status: { phase: "Lost" } }, "unhealthy: has lost its volume"],
  ["Widget", "that is ready", conditions(condition("Ready", "True")), "healthy"],
  ["Widget", "that was ready a generation ago", conditions(condition("Ready", "True", { observedGeneration: 1 })), UNSEEN],
  ["Widget", "that is new and has no conditions", { metadata: { creationTimestamp: ago(2) } }, UNSEEN],
  ["Widget", "that never has any", {}, "healthy"],
  ["Widget", "that is not ready yet", conditions(condition("Ready", "False", { reason: "Issuing" })), "progressing: not ready, Issuing"],
  ["Widget", "that has long not been", conditions(condition("Ready", "False", { reason: "SecretSyncedError", lastTransitionTime: ago(700) })), "unhealthy: not ready, SecretSyncedError"],
  ["Widget", "that is stalled", conditions(condition("Stalled", "True", { message: "no\nsuch\u001b chart" })), "unhealthy: stalled, no such chart"],
  ["Widget", "with a status of another shape", { status: { conditions: { Ready: false }, observedGeneration: "7f9c" } }, "healthy"],
])("a %s %s", (kind, _, given, expected, pods) => {
  expect(judged(kind, given, pods)).toBe(expected);
});

// biome-ignore format: a table
test.each<["none" | "messages", string, string]>([
  ["none", "cannot reach postgres://app:hunter2@db/app", "cannot reach postgres://(sensitive)@db/app"],
  ["none", 'bad config: password=s3cr3t, "apiKey": "k-123"', 'bad config: password=(sensitive), "apiKey": (sensitive)'],
  ["none", "refused tok-from-the-environment", "refused (sensitive)"],
  ["none", "a ".repeat(500), `${"a ".repeat(99)}a…`],
  ["messages", 'admission webhook "policy.example.com" denied the request: value x7Gq-91 is too long', 'admission webhook "policy.example.com" denied the request: value (sensitive) is too long'],
  ["messages", 'Error creating: pods "web-5d-x2" is forbidden: exceeded quota: small, requested: pods=1', "exceeded quota: small, requested: pods=1"],
])("with secrets in %s, the message %#", (secrets, message, shown) => {
  expect(wordingFor(secrets, Secrets.fromEnv({ API_TOKEN: "tok-from-the-environment" })).message(message)).toBe(shown);
});

test.each<[JobFate | undefined, string[], string]>([
  ["expires", [], "unknown"],
  ["expires", ["Completed", "SuccessfulCreate"], "healthy"],
  ["expires", ["BackoffLimitExceeded"], "unhealthy"],
  ["expired", [], "healthy"],
  [undefined, [], "healthy"],
])("a Job that is gone, last seen as %s and with the Events %j, is %s", (known, reasons, status) => {
  const about = { kind: "Job", namespace: "n", name: "x", uid: "1" };
  const events = reasons.map((reason) => ({
    about,
    reason,
    warning: false,
    message: "",
    firstAt: ago(9),
    lastAt: ago(9),
  }));
  const around = {
    now: NOW,
    appliedAt: NOW - 60_000,
    events,
    ownedBy: () => [],
    wording: wordingFor("none", new Secrets()),
  };
  expect(judgeMissingJob(fateOfMissing("x", known, around)).status).toBe(status);
});
