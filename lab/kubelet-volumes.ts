import { chmodSync, chownSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Cluster } from "./cluster.ts";
import { dataOf, type Pod, tokenOf, type Volume } from "./kubelet-container.ts";

const SET_GROUP_ID = 0o2000;

export type Volumes = Record<string, { path: string; readOnly: boolean }>;

/** Makes a directory for each volume, with the owner and modes that a kubelet gives it. A claim's outlasts the pod. */
export async function prepareVolumes(cluster: Cluster, pod: Pod, directory: string): Promise<Volumes> {
  const volumes: Volumes = {};
  for (const volume of pod.spec.volumes ?? []) {
    const claim = volume.persistentVolumeClaim?.claimName;
    const own = claim
      ? join(dirname(directory), "claims", pod.metadata.namespace, claim)
      : join(directory, "volumes", volume.name);
    const fileMode = (volume.secret ?? volume.configMap ?? volume.projected)?.defaultMode;
    volumes[volume.name] = { path: volume.hostPath?.path ?? own, readOnly: fileMode !== undefined };
    if (volume.hostPath) continue;

    mkdirSync(own, { recursive: true });
    setMode(pod, own, claim ? 0o755 : 0o777, SET_GROUP_ID | 0o770);
    if (fileMode === undefined) continue;
    mkdirSync(join(own, "..data"));
    setMode(pod, join(own, "..data"), 0o755, 0);
    for (const [key, text] of Object.entries(await filesOf(cluster, pod, volume))) {
      writeFileSync(join(own, "..data", key), text);
      setMode(pod, join(own, "..data", key), fileMode, 0o440);
      symlinkSync(join("..data", key), join(own, key));
    }
  }
  return volumes;
}

async function filesOf(cluster: Cluster, pod: Pod, volume: Volume): Promise<Record<string, string>> {
  const { secret, configMap, projected } = volume;
  if (!projected) return dataOf(cluster, pod, secret && { name: secret.secretName }, configMap);
  return { token: await tokenOf(cluster, pod), "ca.crt": cluster.ca, namespace: pod.metadata.namespace };
}

/** With an `fsGroup`, the file goes to that group and gains `added`. Only root can give a file away. */
function setMode({ spec }: Pod, path: string, mode: number, added: number): void {
  const group = spec.securityContext?.fsGroup;
  if (group !== undefined && process.getuid?.() === 0) chownSync(path, 0, group);
  chmodSync(path, group === undefined ? mode : mode | added);
}
