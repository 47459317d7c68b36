import { expect, test } from "vitest";
import { type Cluster, type KubeObject, request } from "../../lab/cluster.ts";
import { prepareHomelab } from "../../lab/homelab.ts";
import { startLab } from "../../lab/lab.ts";
import { runExternalSecrets } from "../../lab/stand-ins/external-secrets.ts";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { afterFile, holdfast, otherVersionEnv, privateControlPlane, session } from "../support/index.ts";

interface CronJob {
  metadata: { name: string };
  spec: { schedule: string; suspend: boolean };
}

/** As a backup of the cluster would. */
async function restoreStates(from: Cluster, to: Cluster): Promise<void> {
  const path = "/api/v1/namespaces/kube-system/secrets";
  const { items } = await request<{ items: KubeObject[] }>(from, `${path}?labelSelector=tfstate=true`);
  for (const { metadata, ...secret } of items) {
    const { name, labels, annotations } = metadata;
    await request(to, path, { method: "POST", body: { ...secret, metadata: { name, labels, annotations } } });
  }
}

// The demo covers Terragrunt 1.0.
test("the homelab converges in one sync from an empty cluster and on a rebuilt one, on Terragrunt 0.85", {
  timeout: 900_000,
}, async () => {
  const { lab, stop } = await startLab(session.prefixes.lab);
  afterFile(stop);
  const homelab = await prepareHomelab(lab);
  afterFile(homelab.stop);

  const env = { ...lab.env, ...otherVersionEnv("oldTerragrunt") };
  const sync = await holdfast<FleetStatus>(["sync", "--json"], { cwd: homelab.repository.dir, env });
  expect(
    sync.json.stacks.map(({ state }) => state),
    sync.stderr,
  ).toEqual(Array(6).fill("converged"));

  const { items } = await request<{ items: CronJob[] }>(lab.cluster, "/apis/batch/v1/namespaces/broker-sync/cronjobs");
  expect(items.map(({ metadata, spec }) => [metadata.name, spec.schedule, spec.suspend])).toEqual([
    ["broker-sync-backup", "15 4 * * *", false],
    ["broker-sync-csv", "0 3 * * *", true],
    ["broker-sync-fidelity", "0 5 20 * *", true],
    ["broker-sync-fx-reconcile", "5 5 7 * *", true],
    ["broker-sync-imap", "30 2 * * *", true],
    ["broker-sync-trading212", "0 2 * * *", false],
    ["broker-sync-version", "0 1 * * *", false],
  ]);

  const logs = await holdfast(["logs", "stacks/servarr"], { cwd: homelab.repository.dir, env });
  expect(logs.stdout).toContain("kubernetes_ingress_v1");
  const printed = sync.stdout + sync.stderr + logs.stdout;
  expect(homelab.secrets.filter((secret) => printed.includes(secret))).toEqual([]);

  const rebuilt = await privateControlPlane({ controllers: true });
  afterFile(runExternalSecrets(rebuilt.cluster, ["servarr", "broker-sync"]));
  await restoreStates(lab.cluster, rebuilt.cluster);
  const there = { cwd: homelab.repository.dir, env: { ...env, ...rebuilt.env } };
  const held = await holdfast<FleetStatus>(["sync", "--json"], there);
  const approval = held.json.stacks.find(({ state }) => state === "held")?.approval ?? held.stdout;
  expect((await holdfast(["approve", approval], there)).stderr).toBe("");
  const again = await holdfast<FleetStatus>(["sync", "--json"], there);
  expect(again.json.stacks.filter(({ state, ran }) => state !== "converged" || !ran)).toEqual([]);
  await request(rebuilt.cluster, "/apis/metallb.io/v1beta1/namespaces/metallb-system/ipaddresspools/default");
  await request(rebuilt.cluster, "/apis/networking.k8s.io/v1/namespaces/servarr/ingresses/prowlarr");
});
