import { describe, expect, test } from "vitest";
import { Secrets } from "../../src/base/secrets.ts";
import { findingsOf } from "../../src/drift/diagnose/diagnose.ts";
import type { Plan, ResourceChange } from "../../src/engine/formats/plan.ts";
import { ClientPool } from "../../src/kube/client-pool.ts";
import { LAST_APPLIED } from "../../src/kube/names.ts";
import { jsonWithoutSecrets } from "../../src/provider/secret-names.ts";
import { summarizePlan } from "../../src/run/plan-summary.ts";
import { temporaryDirectory } from "../support/index.ts";

const TYPED = "typed-in-by-hand";
const mode = { name: "MODE", value: "live" };
const password = (value: string): object => ({ name: "DB_PASSWORD", value });

function planOf(type: string, before: object, after: object): Plan {
  const change = { actions: ["update"], before, after };
  return { resource_changes: [{ address: `${type}.a`, mode: "managed", type, name: "a", change } as ResourceChange] };
}

async function told(plan: Plan): Promise<string[]> {
  const findings = await findingsOf(plan, {
    directory: temporaryDirectory(),
    env: {},
    pool: new ClientPool(),
    secrets: new Secrets(),
  });
  return [JSON.stringify(findings), JSON.stringify(summarizePlan(plan, new Secrets()))];
}

describe("in findings made with no cluster, and in a plan's summary", () => {
  test.each([
    ["an added variable", "kubernetes_pod", { env: [password(TYPED), mode] }, { env: [mode] }],
    ["a changed variable", "kubernetes_pod", { env: [password(TYPED)] }, { env: [password("none")] }],
    ["an argument", "kubernetes_pod", { args: ["-v", `--db-password=${TYPED}`] }, { args: ["-v"] }],
    ["the argument after a flag", "kubernetes_pod", { args: ["--api-key", TYPED] }, { args: [] }],
    [
      "a line of a file",
      "kubernetes_config_map",
      { data: { "app.ini": `a = 1\npassword = ${TYPED}\n` } },
      { data: {} },
    ],
    ["a JSON document", "kubernetes_config_map", { data: { app: `{"authToken":"${TYPED}"}` } }, { data: {} }],
    ["a data key", "kubernetes_config_map", { data: { "tls.key": TYPED } }, { data: {} }],
    ["a last-applied annotation", "kubernetes_pod", { annotations: { [LAST_APPLIED]: TYPED } }, { annotations: {} }],
    [
      "a manifest's variable",
      "kubernetes_manifest",
      { object: { env: [password(TYPED)] } },
      { object: { env: [password("none")] } },
    ],
  ])("a secret in %s is masked", async (_, type, before, after) => {
    for (const text of await told(planOf(type, before, after))) {
      expect(text).toContain("(sensitive)");
      expect(text).not.toContain(TYPED);
    }
  });

  test("other values are shown", async () => {
    for (const text of await told(planOf("kubernetes_config_map", { data: { key: TYPED } }, { data: { key: "a" } })))
      expect(text).toContain(TYPED);
  });
});

test.each([
  "secretName: tls",
  "existingSecret: db",
  "automountServiceAccountToken: false",
  "--password=$(DB_PASSWORD)",
  'password: ""',
  "secret:\n  name: tls",
])("%j names no secret", (text) => {
  expect(jsonWithoutSecrets(text)).toBe(JSON.stringify(text));
});
