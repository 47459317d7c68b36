import { expect, test } from "vitest";
import { withAttempt } from "../../src/drift/live/baseline.ts";
import { Hasher } from "../../src/drift/live/hasher.ts";
import { rotationOf } from "../../src/drift/live/vault-secrets.ts";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import { kept, liveChanges, resourceChange } from "../keep/in-memory.ts";

const hasher = new Hasher("salt");
const LAST = { host: "a", password: "old" };
const ROTATED = { ...LAST, password: "new" };
const DELETED = { version: "1", deletion_time: "2020-01-01T00:00:00.123456789Z" };

interface Case {
  git?: object;
  /** Without it, Vault cannot be read. */
  live?: Record<string, unknown>;
  metadata?: object;
  attempted?: object;
}

// biome-ignore format: one case a line
test.each<[string, Case, string | undefined]>([
  ["a rotation", { live: ROTATED }, "password"],
  ["a rotation beside a commit to another key", { live: ROTATED, git: { ...LAST, host: "b" } }, "password"],
  ["a rotation that a refresh hid before the first baseline", { live: ROTATED, metadata: { version: "1" } }, "password"],
  ["a key added by hand", { live: { ...LAST, token: "t" }, git: { ...LAST, host: "b" } }, "token"],
  ["a key removed by hand", { live: { host: "a" } }, "password"],
  ["a rotation after an apply that failed", { live: ROTATED, attempted: { ...LAST, host: "b" } }, "password"],
  ["a rotation that git has caught up with", { live: ROTATED, git: ROTATED }, undefined],
  ["git's data, applied by hand", { live: LAST }, undefined],
  ["what a killed apply wrote", { live: ROTATED, attempted: ROTATED }, undefined],
  ["an unreadable version", {}, "data_json"],
  ["an unreadable version beside a commit to one key", { git: { ...LAST, host: "b" } }, "data_json"],
  ["an unreadable version beside a commit to every key", { git: { host: "b", password: "c" } }, undefined],
  ["an unreadable version that an apply wrote", { metadata: { version: "1" } }, undefined],
  ["a deleted version", { metadata: DELETED }, "gone"],
  ["a destroyed version", { metadata: { version: "1", destroyed: "true" } }, "gone"],
  ["a deleted version, and all new data", { metadata: DELETED, git: { host: "b", password: "c" } }, undefined],
  ["a version that expires later", { metadata: { ...DELETED, deletion_time: "2999-01-01T00:00:00Z" } }, undefined],
])("an update of a KV secret meets %s", async (_, { git = LAST, live, metadata = { version: "2" }, attempted }, undone) => {
  const values = (data: object, more = {}) => ({ data_json: JSON.stringify(data), ...more });
  const change = { actions: ["update"], before: values(LAST, { metadata }), after: values(git) };
  const resource = { address: "a", type: "vault_kv_secret_v2", mode: "managed", change } as ResourceChange;
  const applied = hasher.value(values(LAST, { metadata: { version: "1" } })) ?? {};
  const attempts = attempted ? [hasher.value(values(attempted)) ?? {}] : [];

  const found = await rotationOf(resource, { applied, attempts }, hasher, async () => live);
  expect(found && (found.part?.at ?? (found.path || "gone"))).toBe(undone);
  expect(JSON.stringify(found ?? {})).not.toMatch(/"(old|new)"/);
});

test.each([
  ["a rotation that a refresh has stored", 1, "data_json"],
  ["a raised number that was applied by hand", 2, undefined],
])("a write-only secret that has planned clean after %s", async (_, number, undone) => {
  const values = (data_json_wo_version: number, version: string) => ({ data_json_wo_version, metadata: { version } });
  const [key, now] = [hasher.address("a"), values(number, "2")];
  const planned = (action: string) =>
    ({
      address: "a",
      type: "vault_kv_secret_v2",
      mode: "managed",
      change: { actions: [action], before: now, after: now },
    }) as ResourceChange;
  const earlier = { applied: { [key]: hasher.value(values(1, "1")) ?? {} } };
  const applied = withAttempt(earlier, { resource_changes: [planned("no-op")] }, hasher).applied[key] ?? {};

  const found = await rotationOf(planned("update"), { applied, attempts: [] }, hasher, async () => undefined);
  expect(found?.path).toBe(undone);
});

test("`fix --keep` does not advise writing a part of a secret into the source by hand", () => {
  const resource = resourceChange("vault_kv_secret.a", { data_json: "live" }, { data_json: "git" });
  const part = { at: "password", wanted: "old", found: "new" };
  const changes = liveChanges(resource).map((change) => ({ ...change, sensitive: true, part }));
  expect(kept({ "app/main.tf": 'resource "vault_kv_secret" "a" {}\n' }, resource, { changes })).toBe(
    "app/main.tf:1: the value is a secret, which is never written",
  );
});
