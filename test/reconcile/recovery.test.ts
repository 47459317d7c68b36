import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { killTree } from "../../lab/chaos/kill.ts";
import { whoAmI } from "../../src/base/process-id.ts";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import {
  api,
  createNamespace,
  createRepository,
  eventually,
  kubectl,
  temporaryDirectory,
  uniqueName,
} from "../support/index.ts";
import { ask, data, gate, inCluster, inputsIn, LOCAL, runs, sync } from "./fleets.ts";

const configMap = (name: string, namespace: string, more = "") =>
  `resource "kubernetes_config_map_v1" "${name}" {\n  metadata {\n    name = "${name}"\n    namespace = "${namespace}"\n  }\n  data = { a = "b" }\n  ${more}\n}\n`;
const leaseIn = (namespace: string) =>
  `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/lock-tfstate-default-state`;
const holderOf = async (namespace: string) =>
  (await api<{ spec: { holderIdentity?: string } }>(leaseIn(namespace))).spec.holderIdentity;

test("waits for the engine that a killed sync left running, and finishes the stacks that it left pending", async () => {
  const { command, reached, arrivals, open } = gate();
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: b, dependsOn: a }]",
    "a/main.tf": LOCAL + runs(command) + data("${timestamp()}"),
    "b/main.tf": LOCAL + data("b"),
  });
  const killed = repo.spawn(["sync"], { detached: true });
  await reached();
  const [stack = ""] = readdirSync(repo.path(".git/holdfast/stacks"));
  const files = readdirSync(repo.path(".git/holdfast/stacks", stack, "runs"), { recursive: true, encoding: "utf8" });
  const modes = files
    .filter((name) => name.includes("/"))
    .map((name) => statSync(repo.path(".git/holdfast/stacks", stack, "runs", name)).mode & 0o777);
  expect(new Set(modes)).toEqual(new Set([0o600]));
  process.kill(-killed.pid, "SIGKILL");
  await killed.done;
  expect((await ask(repo, ["status"])).states).toEqual({ a: "running", b: "pending" });

  const next = repo.spawn<FleetStatus>(["sync", "--json"]);
  await eventually(() => next.output.stderr.includes("waiting for the engine"));
  open();
  const { code, json, stderr } = await next.done;
  expect([code, arrivals()]).toEqual([0, 1]);
  expect(json.stacks[0]?.reasons[0]).toMatch(/^collected the apply/);
  expect(stderr).not.toMatch(/^apply +a/m);
  expect(inputsIn(repo, "b")).toEqual({ main: "b" });
  expect(readdirSync(repo.path(".git/holdfast/stacks", stack, "runs"))).toEqual([]);
});

test("after a kill, any command deletes the plan, and a sync puts back a state file that the engine had emptied", async () => {
  const { command, reached, open } = gate();
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") });
  await sync(repo);
  const { lineage } = JSON.parse(repo.read("a/terraform.tfstate"));
  repo.commit({ "a/main.tf": LOCAL + data("one") + runs(command) });
  const killed = repo.spawn(["sync"]);
  await reached();
  killTree(killed.pid);
  await killed.done;
  open();
  // The moment between the engine's emptying of the file and its write is too short to aim a kill at.
  repo.write({ "a/terraform.tfstate": "", "a/terraform.tfstate.backup": null });
  const left = (pattern: RegExp) =>
    readdirSync(repo.path(".git/holdfast"), { recursive: true, encoding: "utf8" }).filter((name) => pattern.test(name));
  expect(left(/tfplan$/)).toHaveLength(1);
  await ask(repo, ["status"]);
  expect([left(/tfplan$/).length, left(/apply\.out$/).length]).toEqual([0, 1]);

  expect((await sync(repo)).of("a")).toMatchObject({ state: "converged", plan: { counts: { create: 1 } } });
  expect(JSON.parse(repo.read("a/terraform.tfstate")).lineage).toBe(lineage);
  expect(left(/^state-copies\//)).toEqual([]);
});

test("a finished apply is not collected as success if its state has gone since", async () => {
  const { command, reached, open } = gate();
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") + runs(command) });
  const killed = repo.spawn(["sync"]);
  await reached();
  await killed.kill("SIGKILL");
  open();
  await eventually(async () => (await ask(repo, ["status"])).states.a === "pending");
  repo.write({ "a/terraform.tfstate": null });
  expect((await sync(repo)).code).toBe(0);
  expect(inputsIn(repo, "a").main).toBe("one");
});

test.each([
  [
    "directly",
    {
      "a/backend.tf": LOCAL,
      // Holdfast cannot look for this, and must not hold the stack over what the engine never began.
      "a/later.tf": `resource "vault_policy" "later" {\n  name = "${uniqueName()}"\n  policy = "# nothing"\n  depends_on = [terraform_data.script]\n}`,
    },
  ],
  [
    "through Terragrunt",
    {
      "a/backend.tf": LOCAL,
      "a/terragrunt.hcl":
        'terraform {\n  extra_arguments "state" {\n    commands = ["init"]\n    arguments = ["-backend-config=path=${get_terragrunt_dir()}/terraform.tfstate"]\n  }\n}',
    },
  ],
])("on SIGTERM an engine that runs %s saves its state, and nothing new starts", async (_how, files) => {
  const { command, reached, open } = gate();
  const repo = createRepository({
    ...files,
    "a/main.tf": data("saved") + runs(command, { after: "terraform_data.main" }),
    "b/main.tf": LOCAL,
  });
  const running = repo.spawn<FleetStatus>(["sync", "--json", "--parallelism", "1"]);
  await reached();
  running.child.kill("SIGTERM");
  const { code, json } = await running.kill("SIGINT");
  expect(code).toBe(1);
  expect(json.stacks).toMatchObject([
    { state: "pending", ran: true },
    { state: "pending", ran: false },
  ]);
  expect(inputsIn(repo, "a").main).toBe("saved");
  open();
  expect((await sync(repo)).code).toBe(0);
});

test("an apply and a hook that pass their deadlines are stopped", async () => {
  const repo = createRepository({
    "holdfast.yaml": "timeouts: { apply: 2s, hook: 1s }\nstacks: [{ match: hook, hooks: { before: sleep 600 } }]",
    "apply/main.tf": LOCAL + runs(gate().command),
    "hook/main.tf": LOCAL,
  });
  const result = await sync(repo);
  expect(result.states).toEqual({ apply: "failed", hook: "failed" });
  for (const stack of ["apply", "hook"]) expect(result.of(stack).why).toContain("passed its deadline");
});

test.each([
  ["init", "default"],
  ["workspace", "prod"],
])("releases the lock of an engine that was killed in `%s` while it created the state", async (step, workspace) => {
  const { command, reached, open } = gate();
  const [namespace, stack] = [await createNamespace(), uniqueName()];
  const repo = createRepository({
    "holdfast.yaml": `engine: ./slow\nstacks: [{ match: ${stack}, workspace: ${workspace} }]`,
    slow: `#!/bin/sh\nif [ "$1" = ${step} ]; then ${command}; fi\nexec tofu "$@"`,
    [`${stack}/main.tf`]: inCluster(namespace) + data("one"),
  });
  const killed = repo.spawn(["sync"]);
  await reached();
  // The moment between the backend's two writes is too short to hit, so this writes the first as the engine does.
  const info = { ID: randomUUID(), Operation: "init", Who: whoAmI(), Created: new Date().toISOString() };
  const metadata = {
    name: `lock-tfstate-${workspace}-state`,
    annotations: { "app.terraform.io/lock-info": JSON.stringify(info) },
  };
  await api(dirname(leaseIn(namespace)), { method: "POST", body: { metadata, spec: { holderIdentity: info.ID } } });
  killTree(killed.pid);
  await killed.done;
  open();

  expect(await sync(repo)).toMatchObject({ code: 0, stderr: expect.stringContaining("releasing the state lock") });
});

test("after a lost pod, releases its own lock and adopts its own objects, but not one that someone else made", async () => {
  const { command, reached, open } = gate();
  const namespace = await createNamespace();
  const origin = createRepository({
    "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }`,
    "a/main.tf":
      inCluster(namespace) +
      configMap("ours", namespace) +
      runs(command, { after: "kubernetes_config_map_v1.ours" }) +
      configMap("theirs", namespace, "depends_on = [terraform_data.script]") +
      configMap("unowned", namespace, "depends_on = [terraform_data.script]"),
  });
  const pod = origin.clone();
  const killed = pod.spawn(["sync"]);
  await reached();
  killTree(killed.pid);
  await killed.done;
  pod.write({ ".git/holdfast": null });
  open();
  const { uid } = (await api(`/api/v1/namespaces/${namespace}/configmaps/ours`)).metadata;
  expect(await holderOf(namespace)).toBeTruthy();
  await kubectl(["create", "configmap", "theirs", "-n", namespace, "--from-literal=a=b"]);
  const configMaps = `/api/v1/namespaces/${namespace}/configmaps`;
  await api(configMaps, { method: "POST", body: { metadata: { name: "unowned" } } });

  const repo = origin.clone("--depth=1");
  const held = (await sync(repo)).of("a");
  expect(held).toMatchObject({
    state: "held",
    why: expect.stringMatching(/theirs exists, but the interrupted run did not create it.*\n.*unowned exists, but/),
  });
  await api(`${configMaps}/unowned`, { method: "DELETE" });
  expect(await holderOf(namespace)).toBeFalsy();
  const [, ...words] = held.hold?.objections[0]?.commands?.[0]?.split(" ") ?? [];
  expect((await repo.holdfast(words)).code).toBe(0);
  expect((await sync(repo)).code).toBe(0);
  expect((await api(`/api/v1/namespaces/${namespace}/configmaps/ours`)).metadata.uid).toBe(uid);
});

test("takes no look-alike in another namespace for the orphan of an object whose own namespace does not exist", async () => {
  const { command, reached, open } = gate();
  const namespace = await createNamespace();
  const own = `resource "kubernetes_namespace_v1" "own" {\n  metadata { name = "${uniqueName()}" }\n  depends_on = [terraform_data.script]\n}\n`;
  const repo = createRepository({
    "a/main.tf": LOCAL + runs(command) + own + configMap("twin", "${kubernetes_namespace_v1.own.id}"),
  });
  const killed = repo.spawn(["sync"]);
  await reached();
  killTree(killed.pid);
  await killed.done;
  repo.write({ ".git/holdfast/stacks": null });
  open();
  const twin = { metadata: { name: "twin" }, data: { a: "b" } };
  await api(`/api/v1/namespaces/${namespace}/configmaps?fieldManager=HashiCorp`, { method: "POST", body: twin });
  expect((await sync(repo)).states).toEqual({ a: "converged" });
});

test("holds a stack whose killed apply may have created another provider's resource, or left a Helm release pending", async () => {
  const namespace = await createNamespace();
  const policy = uniqueName();
  const repo = createRepository({
    "a/main.tf": `${LOCAL}resource "vault_policy" "main" {\n  name = "${policy}"\n  policy = "# nothing"\n}
resource "helm_release" "main" {\n  name = "stuck"\n  namespace = "${namespace}"\n  chart = "./chart"\n  depends_on = [vault_policy.main]\n}\n`,
    "a/chart/Chart.yaml": "apiVersion: v2\nname: stuck\nversion: 1.0.0",
    // No pod can start on the lab, so Helm waits for this hook.
    "a/chart/templates/hook.yaml": JSON.stringify({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "hook", annotations: { "helm.sh/hook": "pre-install" } },
      spec: { containers: [{ name: "hook", image: "hook" }] },
    }),
  });
  const killed = repo.spawn(["sync"]);
  await eventually(() => api(`/api/v1/namespaces/${namespace}/pods/hook`));
  killTree(killed.pid);
  await killed.done;

  const { state, hold } = (await sync(repo)).of("a");
  expect(state).toBe("held");
  expect(hold?.objections.flatMap(({ commands }) => commands).sort()).toEqual([
    `helm uninstall stuck --namespace ${namespace}`,
    "holdfast exec a -- import vault_policy.main ID",
  ]);
});

test("someone else's lock is waited for, reported with its holder and never broken, also after a kill", async () => {
  const { command, reached, open } = gate();
  const namespace = await createNamespace();
  const repo = createRepository({
    "holdfast.yaml": "lockTimeout: 1s",
    "a/main.tf": inCluster(namespace) + runs(command),
  });
  const killed = repo.spawn(["sync"]);
  await reached();
  killTree(killed.pid);
  await killed.done;
  open();

  // The same user on the same host has broken the dead run's lock by hand, and is applying.
  const key = "app.terraform.io/lock-info";
  const dead = JSON.parse((await api(leaseIn(namespace))).metadata.annotations?.[key] ?? "");
  const theirs = JSON.stringify({ ...dead, ID: "theirs", Created: new Date().toISOString() });
  await api(leaseIn(namespace), {
    method: "PATCH",
    body: { metadata: { annotations: { [key]: theirs } }, spec: { holderIdentity: "theirs" } },
  });
  const result = await sync(repo);
  expect(result).toMatchObject({ code: 2, states: { a: "locked" } });
  expect(result.of("a").why).toContain(`locked by ${dead.Who}`);
  expect(await holderOf(namespace)).toBe("theirs");

  repo.commit({ "holdfast.yaml": "lockTimeout: 5m" });
  const patient = repo.spawn(["sync"]);
  await eventually(() => patient.output.stderr.includes("the state is locked"));
  await api(leaseIn(namespace), { method: "PATCH", body: { spec: { holderIdentity: null } } });
  expect((await patient.done).code).toBe(0);
});

test("a lock that init meets is reported like any other", async () => {
  const namespace = await createNamespace();
  const info = JSON.stringify({ ID: "theirs", Operation: "init", Who: "someone@elsewhere", Created: new Date() });
  const metadata = { name: "lock-tfstate-default-state", annotations: { "app.terraform.io/lock-info": info } };
  await api(dirname(leaseIn(namespace)), { method: "POST", body: { metadata, spec: { holderIdentity: "theirs" } } });
  const repo = createRepository({ "holdfast.yaml": "lockTimeout: 0s", "a/main.tf": inCluster(namespace) });
  expect((await sync(repo)).of("a")).toMatchObject({
    state: "locked",
    why: expect.stringContaining("someone@elsewhere"),
  });
});

test("retries transient errors and the user's patterns a bounded number of times, and nothing else", async () => {
  const directory = temporaryDirectory();
  const failing = (name: string, times: number) => ({
    [`${name}/main.tf`]:
      LOCAL +
      runs(
        `echo >> ${directory}/${name}; [ $(wc -l < ${directory}/${name}) -gt ${times} ] || { cat error.txt; exit 1; }`,
      ),
  });
  const repo = createRepository({
    "holdfast.yaml": "retry: { attempts: 2, delay: 10ms, patterns: ['gremlins? ate']}",
    ...failing("blip", 1),
    "blip/error.txt": "Code: 503. Errors: Vault is sealed",
    ...failing("own", 1),
    "own/error.txt": "a gremlin ate it",
    ...failing("outage", 9),
    "outage/error.txt": "dial tcp: i/o timeout",
    ...failing("wrong", 9),
    "wrong/error.txt": "permission denied",
  });
  expect((await sync(repo)).states).toEqual({ blip: "converged", own: "converged", outage: "failed", wrong: "failed" });
  expect(["outage", "wrong"].map((name) => statSync(join(directory, name)).size)).toEqual([2, 1]);
});

test("of two syncs at once, the second waits and then finds the stack applied", async () => {
  const { command, reached, arrivals, open } = gate();
  const repo = createRepository({ "a/main.tf": LOCAL + runs(command) });
  const first = sync(repo);
  await reached();
  const second = repo.spawn<FleetStatus>(["sync", "--json"]);
  await eventually(() => second.output.stderr.includes("another Holdfast is running this stack"));
  open();
  expect((await first).code).toBe(0);
  expect((await second.done).json.stacks).toMatchObject([{ state: "converged", ran: false }]);
  expect(arrivals()).toBe(1);
});

test("in clones of depth 1, refuses a restarted old pipeline and lets a revert through", async () => {
  const namespace = await createNamespace();
  const origin = createRepository({
    "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }`,
    "a/main.tf": inCluster(namespace) + data("one"),
  });
  const old = origin.clone("--depth=1");
  expect((await sync(old)).code).toBe(0);
  origin.commit({ "README.md": "a commit that no pipeline ran" });
  origin.commit({ "a/main.tf": inCluster(namespace) + data("two") });
  expect((await sync(origin.clone("--depth=1"))).ran).toEqual(["a"]);

  expect(await sync(old)).toMatchObject({ code: 1, json: { error: expect.stringContaining("is older than") } });
  origin.git("revert", "--no-edit", "HEAD");
  expect(await sync(origin.clone("--depth=1"))).toMatchObject({ code: 0, ran: ["a"] });
  expect((await sync(old, "--allow-older")).code).toBe(0);
  expect(existsSync(old.path(".git/holdfast/ledger.db"))).toBe(false);
});

test("with the ledger lost, every stack is planned again and nothing is applied twice", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") });
  await sync(repo);
  const state = repo.read("a/terraform.tfstate");
  repo.write({ ".git/holdfast": null });
  expect(await repo.holdfast(["plan"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/not yet synced\n +the plan has no changes, so a sync will only record that/),
  });
  expect(await sync(repo)).toMatchObject({ code: 0, ran: ["a"] });
  expect(repo.read("a/terraform.tfstate")).toBe(state);
});
