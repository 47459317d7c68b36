import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Cluster, kubeconfigText, request } from "./cluster.ts";
import { type Daemon, startDaemon } from "./daemon.ts";
import { freePort } from "./ports.ts";

export interface ControlPlane {
  cluster: Cluster;
  /** Kills the API server. Its objects stay in etcd. */
  stopApiServer(): Promise<void>;
  /** Starts it again, at the same address. */
  startApiServer(): Promise<void>;
  stop(): Promise<void>;
}

interface Site {
  directory: string;
  env: NodeJS.ProcessEnv;
}

/** Starts etcd, kube-apiserver and kube-controller-manager on loopback, with all their files in `directory`. */
export async function startControlPlane(site: Site, { controllers = true } = {}): Promise<ControlPlane> {
  const token = await writeCredentials(site.directory);
  const [etcdPort, port] = [await freePort(), await freePort()];
  const reach = (): Cluster => ({
    server: `https://127.0.0.1:${port}`,
    ca: readFileSync(join(site.directory, "apiserver.crt"), "utf8"),
    token,
    kubeconfig: join(site.directory, "kubeconfig"),
  });

  const daemons: Partial<Record<"etcd" | "apiServer" | "controllers", Daemon>> = {};
  const plane = {
    stopApiServer: async (): Promise<void> => daemons.apiServer?.stop(),
    startApiServer: async (): Promise<void> => {
      daemons.apiServer = await startApiServer(site, { port, etcdPort }, reach);
    },
    stop: async (): Promise<void> => {
      await Promise.all(Object.values(daemons).map((daemon) => daemon.stop()));
    },
  };
  try {
    daemons.etcd = await startEtcd(site, etcdPort);
    await plane.startApiServer();
    const cluster = reach();
    await writeFile(cluster.kubeconfig, kubeconfigText(cluster), { mode: 0o600 });
    if (controllers) daemons.controllers = await startControllers(site, cluster);
    return { cluster, ...plane };
  } catch (error) {
    await plane.stop();
    throw error;
  }
}

async function writeCredentials(directory: string): Promise<string> {
  const token = randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await writeFile(join(directory, "tokens.csv"), `${token},admin,admin,system:masters\n`);
  await writeFile(join(directory, "accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
  return token;
}

async function startEtcd({ directory, env }: Site, port: number): Promise<Daemon> {
  const [client, peer] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${await freePort()}`];
  const args = [
    "--data-dir=etcd",
    "--unsafe-no-fsync",
    `--listen-client-urls=${client}`,
    `--advertise-client-urls=${client}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
  ];
  const ready = async (): Promise<boolean> => (await fetch(`${client}/health`)).ok;
  return startDaemon("etcd", args, { env, cwd: directory, log: join(directory, "etcd.log"), ready });
}

function startApiServer(site: Site, ports: { port: number; etcdPort: number }, reach: () => Cluster): Promise<Daemon> {
  const args = [
    `--etcd-servers=http://127.0.0.1:${ports.etcdPort}`,
    `--secure-port=${ports.port}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--cert-dir=.",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=accounts.key",
    "--service-account-signing-key-file=accounts.key",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
  ];
  return startDaemon("kube-apiserver", args, {
    env: site.env,
    cwd: site.directory,
    log: join(site.directory, "apiserver.log"),
    ready: () => request(reach(), "/readyz"),
  });
}

function startControllers({ directory, env }: Site, cluster: Cluster): Promise<Daemon> {
  const args = [
    "--kubeconfig=kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    "--service-account-private-key-file=accounts.key",
    "--root-ca-file=apiserver.crt",
    "--flex-volume-plugin-dir=volume-plugins",
    "--kube-api-qps=200",
    "--kube-api-burst=400",
  ];
  return startDaemon("kube-controller-manager", args, {
    env,
    cwd: directory,
    log: join(directory, "controller-manager.log"),
    ready: () => request(cluster, "/api/v1/namespaces/default/serviceaccounts/default"),
  });
}
