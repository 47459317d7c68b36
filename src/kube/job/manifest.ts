import { labelFor, MANAGED_BY_HOLDFAST } from "../names.ts";
import type { HasMetadata, Kind, ObjectRef } from "../objects.ts";

export const JOB: Kind = { apiVersion: "batch/v1", kind: "Job", plural: "jobs" };
/** On a Job, its pod and its Secrets: the name of its status Secret, which no other Job ever has. */
export const JOB_LABEL = "holdfast.dev/job";
export const KEY_NOTE = "holdfast.dev/key";
export const WORK_NOTE = "holdfast.dev/work";
export const START_TIMEOUT_NOTE = "holdfast.dev/start-timeout-ms";

const START_TIMEOUT_MS = 10 * 60_000;
/** Long enough for a controller that was down to come back for the result. */
const KEPT_SECONDS = 24 * 3600;
const CONTAINER_FIELDS = ["image", "imagePullPolicy", "env", "envFrom", "resources", "securityContext", "volumeMounts"];
const SCRATCH = [
  { name: "temp", mountPath: "/tmp" },
  { name: "home", mountPath: "/home/runner" },
];
/** The user and the group in the image. */
const RUNNER = 65532;
const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: RUNNER,
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

export interface JobKey {
  namespace: string;
  /** Any text. There is at most one Job for it at a time. */
  key: string;
}

export interface JobShape extends JobKey {
  /** Names this piece of work, among all that is ever done under `key`. */
  work: string;
  pod: {
    image: string;
    serviceAccount: string;
    template?: PodTemplate | undefined;
    /** How long a runner that is told to stop may take to save state. */
    graceMs: number;
  };
  deadlineMs: number;
  startTimeoutMs?: number | undefined;
  labels?: Record<string, string> | undefined;
}

/** As a `Terraform` resource's `runnerPodTemplate`: the container's fields and the pod's lie side by side in `spec`. */
export interface PodTemplate {
  metadata?:
    | { labels?: Record<string, string> | undefined; annotations?: Record<string, string> | undefined }
    | undefined;
  spec?: object | undefined;
}

export interface Job extends HasMetadata {
  spec: { suspend?: boolean; activeDeadlineSeconds?: number };
  status?: { conditions?: { type: string; status: string; reason?: string; message?: string }[] };
}

/** The name leaves room for the suffixes of its pod and its Secrets. */
export function jobRef({ namespace, key }: JobKey): ObjectRef {
  return { ...JOB, namespace, name: labelFor(`holdfast-${key}`, 52) };
}

export function jobManifest(shape: JobShape, statusName: string): HasMetadata & Record<string, unknown> {
  const { namespace, work, pod, startTimeoutMs = START_TIMEOUT_MS } = shape;
  const labels = {
    ...shape.labels,
    "app.kubernetes.io/name": "tf-runner",
    ...MANAGED_BY_HOLDFAST,
    [JOB_LABEL]: statusName,
  };
  const annotations = {
    [WORK_NOTE]: work,
    [START_TIMEOUT_NOTE]: String(startTimeoutMs),
    [KEY_NOTE]: shape.key,
  };
  return {
    metadata: { namespace, name: jobRef(shape).name, labels, annotations },
    spec: {
      // A second pod would start from an order that may be stale. Whoever follows the Job decides what comes next.
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil((shape.deadlineMs + startTimeoutMs) / 1000),
      ttlSecondsAfterFinished: KEPT_SECONDS,
      template: {
        metadata: {
          labels: { ...labels, ...pod.template?.metadata?.labels, [JOB_LABEL]: statusName },
          annotations: {
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            ...pod.template?.metadata?.annotations,
          },
        },
        spec: podSpec(pod, ["runner", namespace, statusName]),
      },
    },
  };
}

function podSpec({ image, serviceAccount, template, graceMs }: JobShape["pod"], args: string[]): object {
  const fields = Object.entries(template?.spec ?? {}).filter(([, value]) => value !== undefined && value !== "");
  const container = Object.fromEntries(fields.filter(([name]) => CONTAINER_FIELDS.includes(name)));
  const pod = Object.fromEntries(fields.filter(([name]) => !CONTAINER_FIELDS.includes(name)));
  const fromField = (name: string, fieldPath: string): object => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const env = [
    fromField("POD_NAME", "metadata.name"),
    fromField("POD_NAMESPACE", "metadata.namespace"),
    { name: "HOME", value: "/home/runner" },
  ];
  const volumes = SCRATCH.map(({ name }) => ({ name, emptyDir: {} }));
  return {
    serviceAccountName: serviceAccount,
    terminationGracePeriodSeconds: Math.ceil(graceMs / 1000),
    // Else the runner could not write a claim, or read a Secret mounted for its owner alone. A template that chooses the
    // user may be under a policy that refuses this group.
    securityContext: container.securityContext ? {} : { fsGroup: RUNNER, fsGroupChangePolicy: "OnRootMismatch" },
    ...pod,
    restartPolicy: "Never",
    volumes: overlaid(volumes, pod.volumes, "name"),
    containers: [
      {
        image,
        securityContext: RESTRICTED,
        ...container,
        name: "tf-runner",
        // As the first process, holdfast would reap none of the providers and hooks that outlive their engine.
        command: ["tini", "--", "holdfast"],
        args,
        env: overlaid(env, container.env, "name"),
        volumeMounts: overlaid(SCRATCH, container.volumeMounts, "mountPath"),
        terminationMessagePolicy: "FallbackToLogsOnError",
      },
    ],
  };
}

/** The template's items replace ours with the same `key`. What is no list is left for the API server to refuse. */
function overlaid(ours: object[], theirs: unknown, key: string): unknown {
  if (!Array.isArray(theirs)) return theirs ?? ours;
  const keyOf = (item: unknown): unknown => (item as Record<string, unknown> | null)?.[key];
  return [...ours.filter((item) => !theirs.map(keyOf).includes(keyOf(item))), ...theirs];
}
