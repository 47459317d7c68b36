import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import type { Kubelet } from "../../lab/kubelet.ts";
import type { PodProcess } from "../../lab/kubelet-pod.ts";
import { sha256 } from "../../src/base/digest.ts";
import { connect } from "../../src/kube/connect.ts";
import type { JobWatch } from "../../src/kube/job/follow.ts";
import { JOB_FORMATS } from "../../src/kube/job/job-status.ts";
import { JobPool, type JobRequest } from "../../src/kube/job/pool.ts";
import { createNamespace, eventually, kubectl, temporaryDirectory, uniqueName } from "../support/index.ts";
import { runPods } from "./kubelet.ts";
import type { Script } from "./scripted-runner.ts";

const client = connect(process.env);
let namespace: string;
let kubelet: Kubelet;

beforeAll(async () => {
  namespace = await createNamespace("jobs");
  await kubectl(["label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"]);
  const create = (...args: string[]): Promise<string> => kubectl(["-n", namespace, "create", ...args]);
  await create("serviceaccount", "runner");
  await create("role", "runner", "--verb=get,patch", "--resource=secrets");
  await create("rolebinding", "runner", "--role=runner", `--serviceaccount=${namespace}:runner`);
  const script = fileURLToPath(new URL("scripted-runner.ts", import.meta.url));
  kubelet = await runPods(
    [namespace],
    [process.execPath, "--import", createRequire(import.meta.url).resolve("tsx"), script],
  );
});

function request(payload: Script, rest: Partial<JobRequest> = {}): JobRequest {
  const pod = { image: "holdfast", serviceAccount: "runner", graceMs: 60_000 };
  return {
    namespace,
    key: uniqueName("Stacks/é"),
    work: "one",
    handler: "stack",
    payload,
    pod,
    deadlineMs: 600_000,
    ...rest,
  };
}

function watching(onAbort: JobWatch["onAbort"] = "detach"): JobWatch & { events: unknown[]; abort(): void } {
  const controller = new AbortController();
  const events: unknown[] = [];
  return {
    signal: controller.signal,
    onAbort,
    events,
    onEvent: (event) => events.push(event),
    abort: () => controller.abort(),
  };
}

function gate(): { until: string; open(): void } {
  const until = join(temporaryDirectory(), "go");
  return { until, open: () => writeFileSync(until, "") };
}

const latestPod = (): PodProcess => kubelet.pods.at(-1) as PodProcess;
const leftovers = (): Promise<string> => kubectl(["-n", namespace, "get", "jobs,secrets", "-oname"]);

test("carries files larger than a Secret and a pod template there, the result back, and leaves nothing", async () => {
  const files = randomBytes(2_500_000);
  const spec = { image: "custom", env: [{ name: "REGION", value: "north" }], nodeSelector: { pool: "ci" } };
  const order = request({ events: 20_000 }, { files });
  order.pod.template = { metadata: { labels: { team: "a" } }, spec };
  let missed = 0;
  const watch = { ...watching(), onGap: (amount: number) => (missed += amount) };
  const outcome = await new JobPool(client, 1).run(order, watch);
  expect(outcome).toEqual({ kind: "done", result: { stopped: false, files: sha256(files), region: "north" } });
  expect([missed + watch.events.length, watch.events.at(-1)]).toEqual([20_000, "event 19999"]);
  expect(latestPod().pod).toMatchObject({
    metadata: { labels: { team: "a" } },
    spec: { serviceAccountName: "runner", nodeSelector: { pool: "ci" }, containers: [{ image: "custom" }] },
  });
  expect(await leftovers()).toBe("");
});

test.each([
  [1, '"kind":"done"'],
  [JOB_FORMATS.stack + 1, "but its image reads format"],
])("a pod takes work in the format of release 0.1, and none in a later one: %i", async (format, outcome) => {
  const own = JOB_FORMATS.stack;
  onTestFinished(() => void Object.assign(JOB_FORMATS, { stack: own }));
  JOB_FORMATS.stack = format;
  expect(JSON.stringify(await new JobPool(client, 1).run(request({}), watching()))).toContain(outcome);
});

test("picks up a Job that its starter left, and keeps the result until it is removed", async () => {
  const { until, open } = gate();
  const order = request({ until });
  const before = kubelet.pods.length;
  const first = watching();
  const running = new JobPool(client, 1).run(order, first);
  await eventually(() => first.events.length > 0);
  first.abort();
  expect(await running).toEqual({ kind: "detached" });
  open();
  const successor = new JobPool(client, 1);
  const done = { kind: "done", result: { stopped: false } };
  expect(await successor.run(order, { ...watching(), keep: true })).toEqual(done);
  expect(await successor.attach(order, { ...watching(), keep: true })).toEqual(done);
  await successor.remove(order);
  expect(await successor.attach(order, watching())).toBeUndefined();
  expect(kubelet.pods.length - before).toBe(1);
});

test("lets other work under the same key finish first, and gives each its own result", async () => {
  const { until, open } = gate();
  const order = request({ until });
  const first = watching();
  const running = new JobPool(client, 1).run(order, first);
  await eventually(() => first.events.length > 0);
  const other = { ...order, work: "two", payload: { fail: "the second one ran" } };
  expect(await new JobPool(client, 1).run({ ...other, patienceMs: 0 }, watching())).toMatchObject({ kind: "busy" });
  const waiting = new JobPool(client, 1).run(other, { ...watching(), onWait: open });
  expect(await running).toMatchObject({ kind: "done" });
  expect(await waiting).toEqual({ kind: "failed", reason: "the second one ran" });
});

test("starts no more Jobs than its limit, and a stopped runner still gives its result", async () => {
  const pool = new JobPool(client, 1);
  const [first, abandoned, last] = [watching("stop"), watching("stop"), watching()];
  const outcomes = [pool.run(request(gate()), first), pool.run(request({}), abandoned), pool.run(request({}), last)];
  await eventually(() => first.events.length > 0);
  abandoned.abort();
  expect(await outcomes[1]).toEqual({ kind: "detached" });
  expect((await leftovers()).match(/^job/gm)).toHaveLength(1);
  first.abort();
  expect(await outcomes[0]).toEqual({ kind: "done", result: { stopped: true } });
  expect(await outcomes[2]).toEqual({ kind: "done", result: { stopped: false } });
});

test.each<[string, (pod: PodProcess) => Promise<unknown>, RegExp]>([
  ["is killed", (pod) => pod.kill(), /lost its pod: Error, exit code 137/],
  [
    "goes with its node",
    ({ pod }) => kubectl(["-n", namespace, "delete", "pod", pod.metadata.name, "--force", "--wait=false"]),
    /lost its pod/,
  ],
])("reports a runner that %s as lost", async (_how, end, reason) => {
  const watch = watching();
  const running = new JobPool(client, 1).run(request(gate()), watch);
  await eventually(() => watch.events.length > 0);
  await end(latestPod());
  expect(await running).toEqual({ kind: "lost", reason: expect.stringMatching(reason) });
  expect(await leftovers()).toBe("");
});

test("has Kubernetes stop a runner at its deadline, with nobody watching", async () => {
  const order = request(gate(), { deadlineMs: 600_000 });
  const [pool, watch] = [new JobPool(client, 1), watching()];
  const running = pool.run(order, watch);
  await eventually(() => watch.events.length > 0);
  watch.abort();
  await running;
  const job = (await leftovers()).split("\n")[0] ?? "";
  expect(await kubectl(["-n", namespace, "get", job, "-ojsonpath={.spec.activeDeadlineSeconds}"])).toBe("1200");
  await kubectl(["-n", namespace, "patch", job, "-p", '{"spec":{"activeDeadlineSeconds":1}}']);
  expect(await pool.attach(order, watching())).toEqual({ kind: "done", result: { stopped: true } });
});

test("takes the deadline from a Job whose pod has the only copy of a state", async () => {
  const { until, open } = gate();
  const watch = watching();
  const running = new JobPool(client, 1).run(request({ until, stays: true }), watch);
  await eventually(() => watch.events.length > 0);
  const deadlines = ["-n", namespace, "get", "jobs", "-ojsonpath={.items[*].spec.activeDeadlineSeconds}"];
  await expect.poll(() => kubectl(deadlines), { interval: 500 }).toBe("");
  open();
  expect(await running).toEqual({ kind: "done", result: { stopped: false } });
});

test("says why a pod never starts", async () => {
  const pool = new JobPool(client, 2);
  const unknown = request({});
  unknown.pod.serviceAccount = "nobody";
  expect(await pool.run(unknown, watching())).toEqual({
    kind: "failed",
    reason: `the service account ${namespace}/nobody does not exist`,
  });
  const refused = request({}, { startTimeoutMs: 8000 });
  refused.pod.template = { spec: { securityContext: { privileged: true } } };
  expect(await pool.run(refused, watching())).toEqual({
    kind: "failed",
    reason: expect.stringMatching(/did not start within 8s: .*violates PodSecurity/),
  });
  expect(await leftovers()).toBe("");
});

test("refuses files past the limit before it creates anything", async () => {
  const order = request({}, { files: Buffer.alloc(33 * 2 ** 20) });
  await expect(new JobPool(client, 1).run(order, watching())).rejects.toThrow("larger than the 32 MiB");
});
