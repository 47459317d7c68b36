import { expect, test } from "vitest";
import { keelUpdate } from "../../lab/stand-ins/keel.ts";
import { vaultRequest } from "../../lab/vault.ts";
import { planComment } from "../../src/forge/plan-comment.ts";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { BACKEND, configMap, deployment, drift, edit, pathOf } from "../drift/fixtures.ts";
import { api, createNamespace, createRepository, ifNotFound, kubectl, lab, uniqueName } from "../support/index.ts";
import { engine, imageOf, job, sync, unrelated } from "./fleet.ts";

test("holds a commit that would undo live changes, says who made them, and lets an approval undo them", async () => {
  const namespace = await createNamespace("live");
  const repo = createRepository({
    "app/main.tf": BACKEND + deployment("web", '"web"', `"${namespace}"`) + configMap("settings", namespace),
  });
  await sync(repo);
  await keelUpdate(lab.cluster, namespace, "web", "2");
  await kubectl(["-n", namespace, "scale", "deployment/web", "--replicas=0"]);
  await edit("kubectl-patch", pathOf(namespace, "configmaps", "settings"), { data: { color: "red" } });
  repo.commit({ "app/main.tf": repo.read("app/main.tf").replace('"live"', '"quiet"') });

  const held = await sync(repo);
  expect(held.state).toBe("held");
  expect(held.hold?.objections.map(({ guard, finding }) => [guard, finding?.cause, finding?.actor])).toEqual([
    ["revert", "manual", "kubectl-patch"],
    ["revert", "manual", undefined],
    ["revert", "controller", "keel"],
  ]);
  expect(held.reasons[2]).toMatch(
    /image of Deployment \S+\/web is "nginx:2" \(set by keel, .* UTC\), git has "nginx:1"/,
  );
  expect(held.plan?.asked).toMatchObject([{ attributes: [{ before: '"live"', after: '"quiet"' }] }]);
  expect(planComment({ revision: "r", stacks: [held] }, 60_000)).toMatch(
    /# asked for by git\n.*"quiet"\n# changed outside git, and the plan would undo it\n! manual /s,
  );

  // A refresh writes the live values into the state, so that the engine no longer knows of any drift.
  await engine(repo, "app", "apply", "-refresh-only", "-auto-approve");
  const { stdout } = await repo.holdfast(["plan"]);
  expect(stdout).toMatch(/asked for by git:\n.*"quiet"\n +changed outside git, and the plan would undo it:\n/s);
  expect(stdout).toContain("keep it: holdfast fix --keep app");
  expect(stdout).toContain(`holdfast approve ${held.approval}`);
  expect(await imageOf(namespace, "web")).toBe("nginx:2");

  await repo.holdfast(["approve", held.approval as string]);
  expect((await sync(repo)).state).toBe("converged");
  expect(await imageOf(namespace, "web")).toBe("nginx:1");

  // The commit changes the field itself, and the rest is what the controller added.
  await keelUpdate(lab.cluster, namespace, "web", "3");
  repo.commit({ "app/main.tf": repo.read("app/main.tf").replace("nginx:1", "nginx:4") });
  const applied = await sync(repo);
  expect(applied.state).toBe("converged");
  expect(applied.plan?.live?.filter(({ fate }) => fate === "overwritten")).toMatchObject([{ found: '"nginx:3"' }]);
  expect(await imageOf(namespace, "web")).toBe("nginx:4");
});

test("holds for another provider's attribute, also where the state has fallen behind git or taken the live value in", async () => {
  const name = uniqueName("tunnel");
  const source = (origin: string) =>
    `${BACKEND}resource "vault_policy" "tunnel" {\n  name   = "${name}"\n  policy = "# ${origin}"\n}\n`;
  const setLive = (origin: string) => vaultRequest(lab.vault, `sys/policies/acl/${name}`, { policy: `# ${origin}` });
  const live = async () =>
    (await vaultRequest<{ data: { policy: string } }>(lab.vault, `sys/policies/acl/${name}`)).data.policy;
  const repo = createRepository({ "app/main.tf": source("one") });
  await sync(repo);

  // Git catches up by hand. The plan is empty, so the state still has "one".
  await setLive("two");
  repo.commit({ "app/main.tf": source("two") });
  expect((await sync(repo)).state).toBe("converged");

  await setLive("three");
  repo.commit(unrelated(1));
  expect((await sync(repo)).reasons).toEqual([
    'the plan would undo a live change: policy of vault_policy.tunnel is "# three", git has "# two"',
  ]);
  await engine(repo, "app", "apply", "-auto-approve", "-refresh-only");
  expect((await sync(repo)).state).toBe("held");
  expect(await live()).toBe("# three");

  expect((await sync(repo, "--force")).state).toBe("converged");
  expect(await live()).toBe("# two");

  await setLive("four");
  repo.commit({ ...unrelated(2), "holdfast.yaml": "stacks:\n  - match: app\n    onDrift: revert\n" });
  expect((await sync(repo)).state).toBe("converged");
  expect(await live()).toBe("# two");
});

test("runs no finished Job again, by a commit or by a heal, until git asks for other work", async () => {
  const namespace = await createNamespace("live");
  const path = `/apis/batch/v1/namespaces/${namespace}/jobs/migrate`;
  const exists = async () => (await api(path).catch(ifNotFound)) !== undefined;
  const repo = createRepository({
    "holdfast.yaml": "stacks:\n  - match: app\n    heal: true\n",
    "app/main.tf": BACKEND + job(namespace, "migrate:1") + configMap("settings", namespace),
  });
  await sync(repo);
  await api(`${path}?propagationPolicy=Background`, { method: "DELETE" });
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "settings"), { data: { color: "red" } });

  expect(await sync(repo)).toMatchObject({ state: "drifted", reasons: ["healed 1 finding", "drift: deleted"] });
  expect(await exists()).toBe(false);

  repo.commit(unrelated(1));
  const { json } = await repo.holdfast<FleetStatus>(["status", "--json"]);
  expect(json.stacks).toMatchObject([{ state: "pending", findings: [{ cause: "deleted" }] }]);
  await engine(repo, "app", "apply", "-auto-approve", "-refresh-only");
  expect((await sync(repo)).reasons).toEqual([
    `the plan would run Job ${namespace}/migrate (kubernetes_job_v1.migrate) again: it is gone`,
  ]);
  expect(await exists()).toBe(false);

  repo.commit({ "app/main.tf": repo.read("app/main.tf").replace("migrate:1", "migrate:2") });
  expect((await sync(repo)).state).toBe("converged");
  expect(await exists()).toBe(true);
});

test("holds an update that would drop a field which the provider does not read, or put back a removed element", async () => {
  const namespace = await createNamespace("live");
  const repo = createRepository({ "app/main.tf": BACKEND + deployment("web", '"web"', `"${namespace}"`) });
  await sync(repo);
  await kubectl(["-n", namespace, "rollout", "pause", "deployment/web"]);
  // The provider reads these back and sends them again.
  await kubectl(["-n", namespace, "set", "resources", "deployment/web", "--requests=cpu=1"]);
  expect((await drift(repo)).stack("app").findings).toContainEqual(
    expect.objectContaining({ field: ".spec.paused", cause: "manual", unread: true }),
  );
  repo.commit({ "app/main.tf": repo.read("app/main.tf").replace("nginx:1", "nginx:2") });
  expect((await sync(repo)).reasons).toEqual([
    expect.stringMatching(/paused of Deployment \S+ is true \(set by kubectl-rollout/),
  ]);
  await kubectl(["-n", namespace, "rollout", "resume", "deployment/web"]);
  expect((await sync(repo)).state).toBe("converged");
  expect(await imageOf(namespace, "web")).toBe("nginx:2");

  // Both elements are missing from the live list, and only one of them is the commit's.
  await kubectl(["-n", namespace, "set", "env", "deployment/web", "MODE-"]);
  repo.commit({
    "app/main.tf": repo.read("app/main.tf").replace("env {", 'env {\n name = "NEW"\n value = "1"\n}\nenv {'),
  });
  expect((await sync(repo)).reasons).toEqual([
    expect.stringMatching(/env\[name="MODE"\] of Deployment \S+ was removed/),
  ]);
});

test("holds an update that would write over a rotated Vault secret, which no plan shows", async () => {
  const name = uniqueName("rotated");
  const source = (versions: number, host = "db-1", password = "first-password") => ({
    "app/main.tf": `${BACKEND}resource "vault_kv_secret_v2" "db" {
  mount     = "secret"
  name      = "${name}"
  data_json = jsonencode({ host = "${host}", password = "${password}" })
  custom_metadata { max_versions = ${versions} }
}\n`,
  });
  const repo = createRepository(source(5));
  await sync(repo);
  repo.commit(source(6));
  expect((await sync(repo)).state).toBe("converged");
  await vaultRequest(lab.vault, `secret/data/${name}`, { data: { host: "db-1", password: "rotated" } });
  repo.commit(unrelated(1));
  expect((await sync(repo)).state).toBe("converged");
  expect((await drift(repo)).stack("app").findings).toMatchObject([
    { address: "vault_kv_secret_v2.db", found: '"version 3"', evidence: expect.stringContaining("in password") },
  ]);
  repo.commit(source(6, "db-2"));
  expect((await sync(repo)).reasons).toEqual([
    expect.stringContaining('data_json (password) of vault_kv_secret_v2.db is "version 3"'),
  ]);
  expect(await vaultRequest(lab.vault, `secret/data/${name}`)).toMatchObject({
    data: { data: { password: "rotated" } },
  });
  repo.commit(source(6, "db-2", "rotated"));
  expect((await sync(repo)).state).toBe("converged");
});

test("does not take the work of its own failed apply for a live change", async () => {
  const namespace = await createNamespace("live");
  const good = BACKEND + configMap("settings", namespace) + configMap("old", namespace);
  const repo = createRepository({ "app/main.tf": good });
  await sync(repo);
  const failing = `resource "terraform_data" "fails" {
  depends_on = [kubernetes_config_map.settings]
  provisioner "local-exec" { command = "exit 1" }
}\n`;
  repo.commit({ "app/main.tf": BACKEND + configMap("settings", namespace, '{ color = "red" }') + failing });
  expect((await sync(repo)).state).toBe("failed");
  repo.commit({ "app/main.tf": good });
  expect((await sync(repo)).state).toBe("converged");
  expect((await api(pathOf(namespace, "configmaps", "settings"))).data).toEqual({ color: "blue" });
});

test("at first contact, drift names causes, and a sync records, applies or holds each stack", async () => {
  const namespace = await createNamespace("live");
  const names = ["absorbed", "clean", "edited", "unapplied"];
  const repo = createRepository(
    Object.fromEntries(names.map((name) => [`${name}/main.tf`, BACKEND + configMap(name, namespace)])),
  );
  for (const name of names) {
    await engine(repo, name, "apply", "-auto-approve");
  }
  for (const name of ["absorbed", "edited"])
    await edit("kubectl-edit", pathOf(namespace, "configmaps", name), { data: { color: "red" } });
  await engine(repo, "absorbed", "apply", "-auto-approve", "-refresh-only");
  repo.commit({
    "unapplied/main.tf": BACKEND + configMap("unapplied", namespace, '{ color = "green" }'),
    "new/main.tf": BACKEND + configMap("new", namespace),
  });

  const scan = await drift(repo);
  expect(scan.groups).toMatchObject([{ cause: "manual", actor: "kubectl-edit", stacks: ["absorbed", "edited"] }]);
  const { json } = await repo.holdfast<FleetStatus>(["sync", "--json"]);
  expect(json.stacks.map(({ path, state }) => `${path} ${state}`)).toEqual([
    "absorbed held",
    "clean converged",
    "edited held",
    "new converged",
    "unapplied converged",
  ]);
  const colors = await Promise.all(names.map(async (name) => (await api(pathOf(namespace, "configmaps", name))).data));
  expect(colors).toEqual(["red", "blue", "red", "green"].map((color) => ({ color })));
});
