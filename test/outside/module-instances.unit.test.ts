import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ClientPool } from "../../src/kube/client-pool.ts";
import { vaultReads } from "../../src/outside/reads/vault.ts";
import { Clusters } from "../../src/provider/clusters.ts";
import { allModules } from "../../src/provider/configuration.ts";

const READER = `variable "name" {}
ephemeral "vault_kv_secret_v2" "it" {
  mount = "secret"
  name  = var.name
}\n`;

test.each([
  ["for_each", 'for_each = { a = "shop", b = "wiki" }\nname = each.value', ["secret/shop", "secret/wiki"]],
  ["count", 'count = 2\nname = format("db-%d", count.index)', ["secret/db-0", "secret/db-1"]],
  ["a count of 0", 'count = 0\nname = "off"', []],
  ["unknown keys that it does not use", 'for_each = a.b.c\nname = "shared"', ["secret/shared"]],
  ["unknown keys that it uses", "for_each = a.b.c\nname = each.key", [expect.stringContaining("only the engine")]],
])("the secrets that an ephemeral resource reads in a module with %s", (_what, call, expected) => {
  const directory = mkdtempSync(join(tmpdir(), "module instances "));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  mkdirSync(join(directory, "reader"));
  writeFileSync(join(directory, "reader/main.tf"), READER);
  writeFileSync(join(directory, "main.tf"), `module "reader" {\nsource = "./reader"\n${call}\n}\n`);
  const plan = { configuration: { provider_config: { vault: { name: "vault" } } } };
  const clusters = new Clusters(plan, { directory, env: {}, pool: new ClientPool() });
  const modules = () =>
    allModules(clusters.root, [{ key: "reader", source: "./reader", directory: join(directory, "reader") }]);
  const reads = vaultReads({ resources: [], clusters, since: 0, modules });
  expect(reads.map((read) => ("name" in read ? read.name : read.unprobed))).toEqual(expected);
});
