import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { drift, metadata, pathOf } from "../drift/fixtures.ts";
import {
  api,
  createNamespace,
  createRepository,
  lab,
  startPg,
  succeed,
  type TestRepository,
} from "../support/index.ts";
import { BACKEND, report, startVaultDoor, tokenFor, type VaultDoor, writeSecret } from "./fixtures.ts";

let repository: TestRepository;
let namespace: string;
let door: VaultDoor;
let env: NodeJS.ProcessEnv;
let shared: string;

const passwordOf = async (name: string): Promise<string> =>
  atob((await api<{ data: { password: string } }>(pathOf(namespace, "secrets", name))).data.password);

beforeAll(async () => {
  namespace = await createNamespace("vault");
  shared = `${namespace}/platform`;
  const pg = await startPg();
  door = await startVaultDoor();
  await writeSecret(shared, { password: "first-shared-value" });
  await writeSecret(`${namespace}/mail`, { password: "mail-only-value" });
  const stack = (name: string, read: string, value: string): string => `terraform {
  ${pg.block(name)}
}
${read}
resource "kubernetes_secret_v1" "login" {
  ${metadata(name, namespace)}
  data = { password = ${value} }
}
`;
  const kv = (name: string): string =>
    `data "vault_kv_secret_v2" "it" {\n  mount = "secret"\n  name  = "${namespace}/${name}"\n}`;
  repository = createRepository({
    "mail/main.tf": stack("mail", kv("mail"), "data.vault_kv_secret_v2.it.data.password"),
    "shop/main.tf": stack("shop", kv("platform"), "data.vault_kv_secret_v2.it.data.password"),
    "wiki/main.tf": stack(
      "wiki",
      `data "vault_generic_secret" "it" { path = "secret/${shared}" }`,
      "data.vault_generic_secret.it.data.password",
    ),
  });
  // The usual token of a reader: it may not read metadata of the secret that two stacks share.
  const token = await tokenFor(namespace, {
    [`secret/data/${namespace}/*`]: ["read"],
    [`secret/metadata/${namespace}/mail`]: ["read"],
  });
  env = { ...pg.env, VAULT_ADDR: door.address, VAULT_TOKEN: token };
  expect(await report(repository, ["sync"], env)).toMatchObject({ code: 0, ran: ["mail", "shop", "wiki"] });
});

test("starts no engine for a quiet fleet, also in its first drift check, and asks once for each secret", async () => {
  door.asked = [];
  expect(await report(repository, ["sync"], env)).toMatchObject({ code: 0, ran: [] });
  expect(door.asked.sort()).toEqual([
    `secret/data/${shared}`,
    `secret/metadata/${namespace}/mail`,
    `secret/metadata/${shared}`,
  ]);
  const check = await drift(repository, [], env);
  expect(check).toMatchObject({ code: 0, planned: [] });
  expect(check.stacks.map(({ uncovered }) => uncovered)).toEqual([undefined, undefined, undefined]);
});

test("runs exactly the readers of a rotated secret, and says why", async () => {
  await writeSecret(shared, { password: "second-shared-value" });
  const reasons = [`secret/${shared} went from version 1 to 2`];
  door.asked = [];
  const { stdout } = await repository.holdfast(["status", "shop"], { env });
  expect(stdout).toMatch(new RegExp(`^converged +shop\\n +reads secret/${shared} \\(version 1\\)\\n`));
  expect(door.asked).toEqual([]);

  expect((await drift(repository, [], env)).stack("shop")).toMatchObject({ state: "pending", reasons });
  expect((await report(repository, ["status"], env)).stack("wiki")).toMatchObject({ state: "pending", reasons });
  const synced = await report(repository, ["sync"], env);
  expect(synced).toMatchObject({ code: 0, ran: ["shop", "wiki"] });
  expect(synced.stack("shop").reasons).toEqual(reasons);
  expect([await passwordOf("shop"), await passwordOf("wiki")]).toEqual(["second-shared-value", "second-shared-value"]);
  expect((await report(repository, ["sync"], env)).ran).toEqual([]);
});

test("applies nothing for a rewrite with the same content, which `plan` notices too", async () => {
  const versionOfCopy = async (): Promise<unknown> =>
    (await api(pathOf(namespace, "secrets", "mail"))).metadata.resourceVersion;
  const before = await versionOfCopy();
  await writeSecret(`${namespace}/mail`, { password: "mail-only-value" });
  expect((await report(repository, ["plan"], env)).ran).toEqual(["mail"]);
  const synced = await report(repository, ["sync"], env);
  expect(synced).toMatchObject({ code: 0, ran: ["mail"] });
  expect(synced.stack("mail").plan?.changes ?? []).toEqual([]);
  expect(await versionOfCopy()).toBe(before);
  expect((await report(repository, ["sync"], env)).ran).toEqual([]);
});

test("says what a failed probe has left unchecked, and plans for drift what it cannot vouch for", async () => {
  door.refusal = 500;
  const unchecked = [`secret/${namespace}/mail: Vault answered with 500`];
  const synced = await report(repository, ["sync", "mail"], env);
  expect(synced.stack("mail")).toMatchObject({ ran: false, unchecked });
  expect((await repository.holdfast(["status"], { env })).stdout).toContain(`not checked: ${unchecked[0]}`);
  expect((await drift(repository, ["mail"], env)).planned).toEqual(["mail"]);
  door.refusal = undefined;
  expect((await report(repository, ["sync"], env)).stack("mail").unchecked).toBeUndefined();
});

test("takes no version from another Vault than the one that a stack has read", async () => {
  await writeSecret(`${namespace}/mail`, { password: "another-environments-value" });
  const synced = await report(repository, ["sync"], { ...env, VAULT_ADDR: lab.vault.address });
  expect(synced.ran).toEqual([]);
  expect(synced.stack("mail").unchecked).toEqual([expect.stringContaining("leads to another server")]);
});

test("leaves a stack alone that does not follow its inputs, and reports the difference as drift", async () => {
  repository.commit({ "holdfast.yaml": "stacks:\n  - match: mail\n    follow: false\n" });
  expect(await report(repository, ["sync"], env)).toMatchObject({ code: 0, ran: [] });
  expect(await passwordOf("mail")).toBe("mail-only-value");
  expect((await drift(repository, [], env)).stack("mail").state).toBe("drifted");
});

test("stores no value and no credential", async () => {
  const files = (await succeed("find", [repository.path(".git/holdfast"), "-type", "f"])).trim().split("\n");
  const stored = files.map((file) => readFileSync(file, "latin1")).join("");
  expect(stored).toContain(`secret/${shared}`);
  for (const secret of ["shared-value", "only-value", env.VAULT_TOKEN, env.PGPASSWORD])
    expect(stored).not.toContain(secret);
});

test("stops two stacks that keep rewriting each other's secret, and says why", async () => {
  const stack = (from: string, to: string): string => `${BACKEND}data "vault_kv_secret_v2" "it" {
  mount = "secret"
  name  = "${namespace}/${from}"
}
resource "vault_kv_secret_v2" "it" {
  mount     = "secret"
  name      = "${namespace}/${to}"
  data_json = jsonencode({ turn = "after ${from} \${data.vault_kv_secret_v2.it.version}" })
}
`;
  await writeSecret(`${namespace}/ping`, { turn: "the very first" });
  const fleet = createRepository({
    "holdfast.yaml": "stacks: [{ match: b, dependsOn: a }]",
    "a/main.tf": stack("ping", "pong"),
    "b/main.tf": stack("pong", "ping"),
  });
  expect((await report(fleet, ["sync"])).code).toBe(2);
  const reason = `stopped, because it and b keep rewriting what the other reads: secret/${namespace}/ping`;
  expect((await report(fleet, ["sync"])).stack("a")).toMatchObject({
    state: "failed",
    reasons: [expect.stringContaining(reason)],
  });
  expect(await report(fleet, ["sync"])).toMatchObject({ code: 1, ran: [] });
  fleet.commit({ "holdfast.yaml": "stacks: [{ match: b, dependsOn: a, follow: false }]" });
  expect(await report(fleet, ["sync"])).toMatchObject({ code: 0, ran: ["a"] });
});
