/**
 * A stand-in for the scheduler and the kubelet, where there is no container engine. It runs each pod of its namespaces
 * under the pod's service account token, probes it, and reports as a kubelet would, so the real controllers do the
 * rest. It pulls no image, limits no resources and restarts no container.
 */
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { microTime } from "../src/kube/objects.ts";
import { ApiError, apply, type Cluster, ifNotFound, request } from "./cluster.ts";
import type { Pod } from "./kubelet-container.ts";
import { PodProcess } from "./kubelet-pod.ts";
import type { Runtime } from "./kubelet-runtimes.ts";
import { repeat } from "./repeat.ts";

const POLL_MS = 200;
const HEARTBEAT_MS = 10_000;

export interface KubeletOptions {
  namespaces: string[];
  /** An empty directory for the pods' files. */
  directory: string;
  runtime: Runtime;
}

export interface Kubelet {
  /** Every pod that it has started, oldest first. */
  readonly pods: PodProcess[];
  stop(): Promise<void>;
}

export async function startKubelet(cluster: Cluster, options: KubeletOptions): Promise<Kubelet> {
  const node = await registerNode(cluster);
  const pods: PodProcess[] = [];

  async function tend(pod: Pod): Promise<void> {
    const { uid, namespace, name, deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const known = pods.find((other) => other.pod.metadata.uid === uid);
    if (deletionTimestamp && pod.spec.nodeName === node) {
      known?.terminate(deletionGracePeriodSeconds * 1000);
      if (known?.running) return;
      await request(cluster, `${path}?gracePeriodSeconds=0`, { method: "DELETE" });
    } else if (!known && !deletionTimestamp && !pod.spec.nodeName) {
      const body = { apiVersion: "v1", kind: "Binding", metadata: { name }, target: { kind: "Node", name: node } };
      await request(cluster, `${path}/binding`, { method: "POST", body });
      pods.push(new PodProcess(cluster, pod, options.runtime, join(options.directory, uid)));
    }
  }

  async function pass(namespace: string): Promise<void> {
    const { items } = await request<{ items: Pod[] }>(cluster, `/api/v1/namespaces/${namespace}/pods`);
    for (const pod of items) await tend(pod);
    for (const known of pods) {
      const { metadata } = known.pod;
      if (metadata.namespace === namespace && !items.some((pod) => pod.metadata.uid === metadata.uid)) known.kill();
    }
  }

  // A pod may change or go between the list and the write, and a test may have stopped the API server.
  const report = (error: unknown): void => {
    if (error instanceof ApiError && ![404, 409].includes(error.status)) console.error(error.message);
  };
  const loops = [
    repeat(HEARTBEAT_MS, () => heartbeat(cluster, node).catch(report)),
    repeat(POLL_MS, () => Promise.all(options.namespaces.map(pass)).catch(report)),
  ];
  return {
    pods,
    async stop() {
      await Promise.all(loops.map((stop) => stop()));
      await Promise.all(pods.map((pod) => pod.kill()));
      await request(cluster, `/api/v1/nodes/${node}`, { method: "DELETE" }).catch(ifNotFound);
    },
  };
}

/** Only a pod on a node gets a grace period. The taint keeps the DaemonSets of other tests off it. */
async function registerNode(cluster: Cluster): Promise<string> {
  const name = `stand-in-${randomBytes(4).toString("hex")}`;
  const spec = { taints: [{ key: "holdfast.dev/stand-in", effect: "NoSchedule" }] };
  const status = { conditions: [{ type: "Ready", status: "True" }] };
  await request(cluster, "/api/v1/nodes", { method: "POST", body: { metadata: { name }, spec, status } });
  return name;
}

function heartbeat(cluster: Cluster, node: string): Promise<unknown> {
  return apply(cluster, `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${node}`, "kubelet", {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    spec: { holderIdentity: node, leaseDurationSeconds: 40, renewTime: microTime() },
  });
}
