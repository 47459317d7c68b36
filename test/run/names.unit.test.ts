import { expect, test } from "vitest";
import { Secrets } from "../../src/base/secrets.ts";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import { planComment } from "../../src/forge/plan-comment.ts";
import { newsSince } from "../../src/notify/news.ts";
import { notifySettings } from "../../src/notify/settings.ts";
import { slack } from "../../src/notify/slack.ts";
import { held } from "../../src/run/outcome.ts";
import { summarizePlan } from "../../src/run/plan-summary.ts";

function deleting(type: string, before: object, before_sensitive: unknown = {}): ResourceChange {
  const change: ResourceChange["change"] = { actions: ["delete"], before, before_sensitive };
  return { address: `${type}.it`, mode: "managed", type, name: "it", provider_name: "", change };
}

const manifest = { apiVersion: "a.io/v1", kind: "Queue", metadata: { namespace: "mail", name: "in" } };

test.each<[string, object, unknown, string | undefined]>([
  ["kubernetes_namespace_v1", { id: "mail", metadata: [{ name: "mail" }] }, {}, "Namespace mail"],
  ["kubernetes_manifest", { manifest }, {}, "Queue mail/in"],
  ["helm_release", { name: "db", namespace: "shop" }, {}, "Helm release shop/db"],
  ["aws_instance", { id: "i-0abc", tags: { Name: "web" } }, {}, "web (i-0abc)"],
  ["aws_s3_bucket", { id: "logs", bucket: "logs" }, {}, "logs"],
  ["google_sql_database", { id: "projects/p/databases/shop", name: "shop" }, {}, "projects/p/databases/shop"],
  ["acme_widget", { id: "42" }, {}, "42"],
  ["local_file", { id: "da39a3", filename: "out.txt" }, {}, "out.txt"],
  ["random_string", { id: "s3cr3t", result: "s3cr3t" }, {}, undefined],
  ["kubernetes_namespace_v1", { metadata: [{ name: "x" }] }, { metadata: [{ name: true }] }, "Namespace (sensitive)"],
  ["kubernetes_manifest", { manifest }, { manifest: true }, "(sensitive) (sensitive)/(sensitive)"],
  ["acme_widget", { id: "5d41402a", name: "hello" }, { name: true }, "(sensitive)"],
  ["acme_widget", { id: "a/PIN", name: "door", code: "pin" }, { code: true }, "door"],
  ["acme_widget", { id: "abc" }, true, "(sensitive)"],
  ["acme_api_key", { id: "unmarked-key", name: "ci" }, {}, "ci"],
  ["acme_widget", { id: "db/from-another-stack" }, {}, "db/(sensitive)"],
])("names a %s of %j, marked %j, as %s", (type, before, marks, name) => {
  const secrets = new Secrets();
  secrets.add("from-another-stack");
  const { changes } = summarizePlan({ resource_changes: [deleting(type, before, marks)] }, secrets);
  expect(changes[0]?.name).toBe(name);
});

test("a comment and a notification name what a hold would destroy, and a daemon's links to its page", () => {
  const namespace = deleting("kubernetes_namespace_v1", { metadata: [{ name: "mail" }] });
  const summary = summarizePlan({ resource_changes: [namespace] }, new Secrets());
  const contents = { names: ["Secret db"], omitted: 2 };
  const plan = { ...summary, changes: summary.changes.map((change) => ({ ...change, contents })) };
  const { hold, reasons } = held(
    { approval: "7c1e", objections: [{ guard: "protected", reason: "it is held" }] },
    plan,
  );
  const fleet = { revision: "r", stacks: [{ path: "a b", state: "held", approval: "7c1e", reasons, hold, plan }] };
  const { changes } = newsSince([], fleet, notifySettings.parse({}));
  const told = (url?: string): string => JSON.stringify(slack.payload({ fleet: "f", revision: "r", url, changes }));
  for (const text of [planComment(fleet, 60_000), told()])
    expect(text).toMatch(/Namespace mail.*with it goes: Secret db and 2 more/s);
  expect(told()).toContain("holdfast approve 7c1e");
  expect(told("https://h.example")).toContain("<https://h.example/stack?path=a+b|review>");
  expect(told("https://h.example")).not.toContain("holdfast approve");
});
