import type { KubeClient } from "../client.ts";
import { EVENT, POD } from "../kinds.ts";
import type { HasMetadata } from "../objects.ts";
import { JOB_LABEL, type Job } from "./manifest.ts";

interface Explained {
  reason?: string;
  message?: string;
}

interface ContainerStatus {
  state?: { waiting?: Explained; terminated?: Explained & { exitCode: number } };
}

interface Pod extends HasMetadata {
  status?: Explained & {
    phase?: string;
    conditions?: (Explained & { type: string; status: string })[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

/** Whether a pod of the Job may still be at work. One that has outstayed its grace period is on a node that is gone. */
export function hasLivePod(client: KubeClient, job: Job): Promise<boolean> {
  return hasLivePodLabelled(client, job.metadata.namespace, selectorOf(job));
}

export async function hasLivePodLabelled(
  client: KubeClient,
  namespace: string | undefined,
  selector: string,
): Promise<boolean> {
  return (await podsOf(client, namespace, selector)).some(
    ({ metadata: { deletionTimestamp }, status }) =>
      status?.phase !== "Succeeded" &&
      status?.phase !== "Failed" &&
      !(deletionTimestamp && Date.parse(deletionTimestamp) < client.now()),
  );
}

/** What Kubernetes says of why the Job's pod has not started, or has ended. */
export async function troubleOf(client: KubeClient, job: Job): Promise<string | undefined> {
  const [pod] = await podsOf(client, job.metadata.namespace, selectorOf(job));
  if (!pod) return refusalOf(client, job);
  const { status = {} } = pod;
  const states = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].map(
    ({ state }) => state,
  );
  const failure = states.find((state) => state?.terminated?.exitCode)?.terminated;
  const waiting = states.find((state) => state?.waiting)?.waiting;
  const condition = status.conditions?.find(({ type, status }) =>
    status === "True" ? type === "DisruptionTarget" : type === "PodScheduled",
  );
  const exit = failure && { ...failure, reason: `${failure.reason ?? "Error"}, exit code ${failure.exitCode}` };
  return [status, condition, exit, waiting].map(spell).find(Boolean);
}

function selectorOf({ metadata }: Job): string {
  return `${JOB_LABEL}=${metadata.labels?.[JOB_LABEL]}`;
}

async function podsOf(client: KubeClient, namespace: string | undefined, labelSelector: string): Promise<Pod[]> {
  return (await client.list<Pod>(POD, { namespace, labelSelector })).items;
}

/** A pod that admission or a quota refused leaves only an Event. The right to read those is optional. */
async function refusalOf(client: KubeClient, { metadata }: Job): Promise<string | undefined> {
  const options = {
    namespace: metadata.namespace,
    fieldSelector: `involvedObject.uid=${metadata.uid},reason=FailedCreate`,
  };
  const listing = client.list<Explained>(EVENT, options);
  return (await listing.catch(() => undefined))?.items.at(-1)?.message;
}

function spell({ reason, message }: Explained = {}): string {
  return [reason, message?.trim()].filter(Boolean).join(": ");
}
