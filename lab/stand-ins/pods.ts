/**
 * A stand-in for the scheduler and the kubelet that runs nothing. It marks the pods of its namespaces by their images'
 * names, and the real controllers do the rest.
 *
 * | The image has | Its pod                                         |
 * | ------------- | ----------------------------------------------- |
 * | `bad`         | is in ImagePullBackOff                          |
 * | `crash`       | is in CrashLoopBackOff, or fails if it is a Job's |
 * | `slow`        | runs, and is never ready or finished            |
 * | anything else | is ready, or succeeds if it is a Job's          |
 */
import { type Cluster, request } from "../cluster.ts";
import { repeat } from "../repeat.ts";

const POLL_MS = 250;

interface Pod {
  metadata: { name: string; namespace: string; deletionTimestamp?: string };
  spec: { restartPolicy: string; containers: { name: string; image: string }[] };
  status: { containerStatuses?: { restartCount: number }[] };
}

/** Returns what stops it. `namespaces` is read at each pass, so a caller may add to it. */
export function runPods(cluster: Cluster, namespaces: readonly string[]): () => Promise<void> {
  const pass = async (): Promise<void> => {
    // One request, however many namespaces there are.
    const { items } = await request<{ items: Pod[] }>(cluster, "/api/v1/pods?fieldSelector=status.phase%3DPending");
    const unmarked = items.filter(
      ({ metadata, status }) =>
        namespaces.includes(metadata.namespace) && !status.containerStatuses && !metadata.deletionTimestamp,
    );
    // A pod may go between the list and the write.
    await Promise.allSettled(unmarked.map((pod) => setStatus(cluster, pod, statusOf(pod))));
  };
  return repeat(POLL_MS, pass);
}

/** Makes the pods of a namespace look as if their containers had just been restarted, and were ready again. */
export async function restartPods(cluster: Cluster, namespace: string): Promise<void> {
  for (const pod of await podsIn(cluster, namespace)) {
    const containerStatuses = pod.status.containerStatuses?.map((container) => ({
      ...container,
      restartCount: container.restartCount + 1,
      lastState: ended(1),
    }));
    await setStatus(cluster, pod, { containerStatuses });
  }
}

async function podsIn(cluster: Cluster, namespace: string): Promise<Pod[]> {
  return (await request<{ items: Pod[] }>(cluster, `/api/v1/namespaces/${namespace}/pods`)).items;
}

function setStatus(cluster: Cluster, { metadata: { namespace, name } }: Pod, status: object): Promise<unknown> {
  return request(cluster, `/api/v1/namespaces/${namespace}/pods/${name}/status`, { method: "PATCH", body: { status } });
}

function statusOf({ spec }: Pod): object {
  const ends = spec.restartPolicy !== "Always";
  const containers = spec.containers.map(({ name, image }) => ({
    ...{ name, image, imageID: "", ready: false, restartCount: 0 },
    ...outcomeOf(image, ends),
  }));
  const has = (phase: string): boolean => containers.some((container) => container.phase === phase);
  const status = containers.every(({ ready }) => ready) ? "True" : "False";
  return {
    phase: ["Pending", "Running", "Failed"].find(has) ?? "Succeeded",
    conditions: [{ type: "Ready", status, lastTransitionTime: new Date().toISOString() }],
    containerStatuses: containers.map(({ phase: _phase, ...container }) => container),
  };
}

function outcomeOf(image: string, ends: boolean): { phase: string; ready?: boolean; [field: string]: unknown } {
  const running = { phase: "Running", state: { running: { startedAt: new Date().toISOString() } } };
  if (image.includes("bad")) {
    const waiting = { reason: "ImagePullBackOff", message: `Back-off pulling image "${image}"` };
    return { phase: "Pending", state: { waiting } };
  }
  if (image.includes("crash")) {
    if (ends) return { phase: "Failed", state: ended(1) };
    return {
      phase: "Running",
      restartCount: 3,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: ended(1),
    };
  }
  if (image.includes("slow")) return running;
  return ends ? { phase: "Succeeded", state: ended(0) } : { ...running, ready: true };
}

function ended(exitCode: number): object {
  const now = new Date().toISOString();
  return { terminated: { exitCode, reason: exitCode ? "Error" : "Completed", startedAt: now, finishedAt: now } };
}
