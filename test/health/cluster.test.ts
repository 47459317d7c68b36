/** Looks at objects that the real controllers tend, with no engine. */
import { describe, expect, test, vi } from "vitest";
import { runPods } from "../../lab/stand-ins/pods.ts";
import { Secrets } from "../../src/base/secrets.ts";
import { judgeSubjects } from "../../src/health/look.ts";
import { clientChooser } from "../../src/health/targets.ts";
import { wordingFor } from "../../src/health/wording.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { findConnection } from "../../src/kube/kubeconfig.ts";
import type { ObjectRef } from "../../src/kube/objects.ts";
import type { Judgement } from "../../src/ledger/health.ts";
import { deploymentOf } from "../drift/kubectl-fixtures.ts";
import { afterFile, createNamespace, engineEnv, eventually, kubectl, lab, uniqueName } from "../support/index.ts";

const namespaces: string[] = [];
afterFile(runPods(lab.cluster, namespaces));
const connect = (): KubeClient => new KubeClient(findConnection(engineEnv()), engineEnv());
const admin = connect();
const appliedAt = Date.now();

async function namespaceWithPods(): Promise<string> {
  const namespace = await createNamespace("health");
  namespaces.push(namespace);
  return namespace;
}

async function create<Body extends { apiVersion: string; kind: string; metadata: { name: string } }>(
  body: Body,
): Promise<ObjectRef> {
  await admin.create(body, body);
  return { apiVersion: body.apiVersion, kind: body.kind, ...body.metadata };
}

async function look(objects: ObjectRef[], jobs?: Judgement["jobs"], client = admin): Promise<Judgement> {
  const targets = objects.map((object) => ({ client, object }));
  const subject = { targets, gaps: [], appliedAt, jobs, wording: wordingFor("messages", new Secrets()) };
  return (await judgeSubjects([subject], undefined))[0] as Judgement;
}

const becomes = (objects: ObjectRef[], status: string, ...reasons: unknown[]) =>
  eventually(async () => expect(await look(objects)).toMatchObject({ status, reasons }), { interval: 500 });

function job(namespace: string, name: string, image: string, more = {}) {
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } };
  return create({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace },
    spec: { backoffLimit: 0, template, ...more },
  });
}

function statefulSet(namespace: string, image: string) {
  return create({ ...deploymentOf("db", namespace, { image }), kind: "StatefulSet" });
}

describe.concurrent("on the lab", () => {
  test("a quota's refusal is the reason, from a condition or from an Event", async () => {
    const namespace = await namespaceWithPods();
    const quota = await create({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "small", namespace },
      spec: { hard: { pods: "0" } },
    });
    await eventually(async () => expect(await admin.get(quota)).toHaveProperty("status.used"));
    const refusal = "0 of 1 ready, exceeded quota: small, requested: pods=1, used: pods=0, limited: pods=0";
    await becomes(
      [await create(deploymentOf("web", namespace)), await statefulSet(namespace, "db:1")],
      "unhealthy",
      `Deployment ${namespace}/web: ${refusal}`,
      `StatefulSet ${namespace}/db: ${refusal}`,
    );
  });

  test("a StatefulSet's pods explain it", async () => {
    const namespace = await namespaceWithPods();
    const reason = `StatefulSet ${namespace}/db: 0 of 1 ready, CrashLoopBackOff on db:crash (exit code 1)`;
    await becomes([await statefulSet(namespace, "db:crash")], "unhealthy", reason);
  });

  test("a failed Job is unhealthy, also once its TTL has removed it, and one that succeeded is not", async () => {
    const namespace = await namespaceWithPods();
    const failed = await job(namespace, "failed", "app:crash");
    const [good, bad] = [
      await job(namespace, "good", "app:1", { ttlSecondsAfterFinished: 0 }),
      await job(namespace, "bad", "app:crash", { ttlSecondsAfterFinished: 0 }),
    ];
    await becomes(
      [failed],
      "unhealthy",
      `Job ${namespace}/failed: failed with BackoffLimitExceeded, app:crash ended with exit code 1`,
    );
    await eventually(async () => !(await admin.get(good)) && !(await admin.get(bad)));
    await becomes([good], "healthy");
    await becomes([bad], "unhealthy", `Job ${namespace}/bad: failed, and is gone`);
    expect(await look([good], { [`${namespace}/good`]: "kept" })).toMatchObject({ status: "unhealthy" });
    const running = { [`${namespace}/good`]: "expires", [`${namespace}/traceless`]: "expires" } as const;
    expect(await look([good, { ...good, name: "traceless" }], running)).toMatchObject({
      status: "unknown",
      reasons: [`Job ${namespace}/traceless: is gone, and no Event tells how it ended`],
    });
  });

  test("a Job that is deleted while it runs has not finished, although no look has seen it", async () => {
    const namespace = await createNamespace();
    const stopped = await job(namespace, "stopped", "app:1", { ttlSecondsAfterFinished: 0 });
    await eventually(async () => expect(await admin.get(stopped)).toHaveProperty("status.active"));
    await kubectl(["-n", namespace, "delete", "job", "stopped"]);
    await becomes([stopped], "unhealthy", `Job ${namespace}/stopped: was deleted before it finished`);
  });

  test("a claim that waits for its first consumer is healthy, and one that has no volume is not yet", async () => {
    const namespace = await namespaceWithPods();
    const name = uniqueName("late");
    await create({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name },
      provisioner: "example.com/none",
      volumeBindingMode: "WaitForFirstConsumer",
    });
    const claim = (storageClassName: string) => {
      const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
      return create({
        apiVersion: "v1",
        kind: "PersistentVolumeClaim",
        metadata: { name: storageClassName, namespace },
        spec,
      });
    };
    await becomes([await claim(name)], "healthy");
    await becomes(
      [await claim("absent")],
      "progressing",
      expect.stringMatching(/not bound, storageclass.* "absent" not found/),
    );
  });

  test("requests do not grow with objects, and a kind that is not served is unknown", async () => {
    const namespace = await namespaceWithPods();
    const maps = await Promise.all(
      Array.from({ length: 20 }, (_, at) =>
        create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: `map-${at}`, namespace } }),
      ),
    );
    const client = connect();
    const requests = vi.spyOn(client, "request");
    expect(await look(maps, undefined, client)).toMatchObject({ status: "healthy" });
    expect(requests.mock.calls.map(([{ path }]) => path)).toEqual([
      "/api/v1",
      `/api/v1/namespaces/${namespace}/configmaps`,
    ]);
    await becomes(
      [...maps, { apiVersion: "none.example.com/v1", kind: "Nothing", name: "x" }],
      "unknown",
      expect.stringContaining("does not serve Nothing"),
    );
  });
});

test("of two credentials for one cluster, each namespace is read with the one that may read it", async () => {
  const own = async () => {
    const namespace = await createNamespace("alias");
    await kubectl(["-n", namespace, "create", "serviceaccount", "own"]);
    const binding = ["rolebinding", "own", "--clusterrole=cluster-admin", `--serviceaccount=${namespace}:own`];
    await kubectl(["-n", namespace, "create", ...binding]);
    const token = (await kubectl(["-n", namespace, "create", "token", "own"])).trim();
    const client = new KubeClient({ ...findConnection(engineEnv()), user: { token } }, engineEnv());
    afterFile(() => client.close());
    return { client, object: { apiVersion: "v1", kind: "ServiceAccount", namespace, name: "own" } };
  };
  const both = await Promise.all([own(), own()]);
  const clients = both.map(({ client }) => client);
  await eventually(() => Promise.all(both.map(({ client, object }) => client.get(object))));
  const choose = clientChooser(undefined);
  for (const { client, object } of both) expect(await choose(clients, object)).toBe(client);
  expect(await choose(clients, { apiVersion: "v1", kind: "Namespace", name: "default" })).toBeUndefined();
});
