import { pause } from "../src/base/pause.ts";
import { type Container, POD_IP, type Probe } from "./kubelet-container.ts";

/** Tests would otherwise wait out a whole period for a pod that has just started. */
const UNTIL_READY_MS = 300;

interface Verdicts {
  ready(ready: boolean): Promise<void>;
  dead(): void;
}

/** Runs a container's HTTP probes until `ended`. With no readiness probe it is ready at once. */
export async function runProbes(container: Container, verdicts: Verdicts, ended: AbortSignal): Promise<void> {
  const { readinessProbe, livenessProbe } = container;

  async function readiness(probe: Probe): Promise<void> {
    let [ready, failures] = [false, 0];
    while (!ended.aborted) {
      failures = (await passes(container, probe, ended)) ? 0 : failures + 1;
      const now: boolean = failures === 0 || (ready && failures < probe.failureThreshold);
      if (now !== ready) await verdicts.ready(now);
      ready = now;
      await pause(ready ? probe.periodSeconds * 1000 : UNTIL_READY_MS, ended);
    }
  }

  async function liveness(probe: Probe): Promise<void> {
    for (let failures = 0; !ended.aborted; await pause(probe.periodSeconds * 1000, ended)) {
      failures = (await passes(container, probe, ended)) ? 0 : failures + 1;
      if (failures >= probe.failureThreshold) verdicts.dead();
    }
  }

  await verdicts.ready(!readinessProbe);
  await Promise.all([readinessProbe && readiness(readinessProbe), livenessProbe && liveness(livenessProbe)]);
}

async function passes({ ports }: Container, { httpGet, timeoutSeconds }: Probe, ended: AbortSignal): Promise<boolean> {
  if (!httpGet) return false;
  const port = ports?.find(({ name }) => name === httpGet.port)?.containerPort ?? httpGet.port;
  const signal = AbortSignal.any([ended, AbortSignal.timeout(timeoutSeconds * 1000)]);
  const response = await fetch(`http://${POD_IP}:${port}${httpGet.path}`, { signal }).catch(() => undefined);
  await response?.arrayBuffer().catch(() => undefined);
  return response?.ok ?? false;
}
