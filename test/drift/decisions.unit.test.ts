import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UserError } from "../../src/base/errors.ts";
import { type Mutators, suspectsAmong } from "../../src/drift/diagnose/admission.ts";
import { chartDifferences } from "../../src/drift/diagnose/helm-drift.ts";
import { healKey, markReturned, planHealing } from "../../src/drift/heal/plan.ts";
import { groupFindings } from "../../src/drift/report.ts";
import { hasMoved, stampOf } from "../../src/drift/witness/object-stamp.ts";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import { settingsSchema } from "../../src/fleet/settings/schema.ts";
import type { Stack } from "../../src/fleet/stack.ts";
import type { ObjectMeta } from "../../src/kube/objects.ts";
import { type Finding, MOST_FINDINGS } from "../../src/ledger/drift-records.ts";
import { APPEND, differencesOf, formatAttribute } from "../../src/provider/differences.ts";
import { reverted } from "../../src/provider/fields.ts";
import { parseGoYaml } from "../../src/provider/go-yaml.ts";
import { objectsIn } from "../../src/provider/helm-release.ts";
import { identityOf } from "../../src/provider/identity.ts";
import { sameAmount } from "../../src/provider/quantities.ts";

function finding(details: Partial<Finding>): Finding {
  return {
    address: "a.a",
    type: "a",
    path: "x",
    cause: "manual",
    evidence: "",
    firstSeen: "2030",
    wanted: "1",
    found: "2",
    ...details,
  };
}

describe("differences", () => {
  const between = (before: object, after: object, type = "kubernetes_pod"): ReturnType<typeof differencesOf> =>
    differencesOf({ type, change: { actions: ["update"], before, after } } as ResourceChange);

  test("sees none between the provider's spellings of an attribute that is not set", () => {
    expect(between({ a: "", b: false, c: 0, d: [], e: {} }, { a: null, b: null, c: null, d: null, e: null })).toEqual(
      [],
    );
  });

  test("sees an empty label, and a false field of a manifest", () => {
    expect(between({ labels: { a: "" } }, { labels: {} })).toHaveLength(1);
    expect(between({ object: { on: null } }, { object: { on: false } }, "kubernetes_manifest")).toHaveLength(1);
  });

  test("undoes any edit of a list of named elements, when its differences are put back", () => {
    const elements = fc.uniqueArray(
      fc.record({ name: fc.constantFrom(..."abcdef"), value: fc.constantFrom("1", "2") }),
      { selector: ({ name }) => name },
    );
    const sorted = (env: unknown): string[] =>
      (env as object[]).map((element) => JSON.stringify(Object.entries(element).sort())).sort();
    fc.assert(
      fc.property(elements, elements, (found, wanted) => {
        const fields = between({ object: { env: found } }, { object: { env: wanted } }, "kubernetes_manifest").map(
          ({ foundAt, wanted }) => ({ steps: foundAt.slice(1), wanted }),
        );
        expect(sorted(reverted({ metadata: { name: "" }, env: found }, fields).env)).toEqual(sorted(wanted));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test("names an element that is missing by its list", () => {
    const [difference] = between({ env: [{ name: "b" }] }, { env: [{ name: "a" }, { name: "b" }] });
    expect(difference).toMatchObject({ steps: ["env"], foundAt: ["env", APPEND], wanted: { name: "a" } });
  });

  test("quotes a map's key so that HCL reads it as text", () => {
    expect(formatAttribute("kubernetes_config_map", ["data", 'a"${b}'])).toBe('data["a\\"$${b}"]');
  });
});

test.each([
  ["1000m", "1", true],
  ["1024Mi", "1Gi", true],
  [0.5, "500m", true],
  ["1e3", "1k", true],
  ["15m", "15m0s", true],
  ["1G", "1Gi", false],
  ["9007199254740993", "9007199254740992", false],
  ["blue", "blue ", false],
])("%j and %j being the same amount is %s", (a, b, same) => {
  expect(sameAmount(a, b)).toBe(same);
});

describe("an object stamp", () => {
  const time = "2030-01-01T00:00:00Z";
  const service: ObjectMeta = {
    name: "a",
    uid: "u",
    resourceVersion: "1",
    managedFields: [{ manager: "kubectl", time }],
  };
  const stamped = (metadata: ObjectMeta, after: number): ReturnType<typeof stampOf> =>
    stampOf({ apiVersion: "v1", kind: "Service", name: "a" }, metadata, Date.parse(time) + after);
  const status = {
    ...service,
    resourceVersion: "2",
    managedFields: [...(service.managedFields ?? []), { manager: "lb", subresource: "status" }],
  };

  test("moves on a write that the metadata does not show, unless the status accounts for it", () => {
    expect(hasMoved(stamped(service, 5000), { ...service, resourceVersion: "2" })).toBe(true);
    expect(hasMoved(stamped(service, 5000), status)).toBe(false);
  });

  test("excuses nothing if it was taken in the second of an edit, which another could hide behind", () => {
    expect(hasMoved(stamped(service, 400), status)).toBe(true);
  });

  test("moves when the object goes, or is made anew", () => {
    expect([undefined, { ...service, uid: "v" }].map((now) => hasMoved(stamped(service, 5000), now))).toEqual([
      true,
      true,
    ]);
  });
});

describe("admission suspects", () => {
  const rules = [{ apiGroups: ["*"], resources: ["deployments"], operations: ["*"] }];
  const policy = (name: string, mutations: string): Mutators["policies"][number] => ({
    metadata: { name },
    spec: { matchConstraints: { resourceRules: rules }, mutations },
  });
  const mutators: Mutators = {
    policies: [
      policy("ndots", "/spec/dnsConfig"),
      policy("owner", "/labels/example.com~1owner"),
      policy("unbound", "dnsConfig"),
    ],
    bindings: ["ndots", "owner"].map((policyName) => ({ spec: { policyName } })),
    configurations: [
      { metadata: { name: "mesh" }, webhooks: [{ rules }] },
      {
        metadata: { name: "opted-out" },
        webhooks: [{ rules, objectSelector: { matchExpressions: [{ key: "app", operator: "DoesNotExist" }] } }],
      },
    ],
  };
  const request = {
    operation: "UPDATE",
    group: "apps",
    resource: "deployments",
    name: "a",
    namespaced: true,
    labels: { app: "a" },
    namespaceLabels: {},
  } as const;

  test.each([
    ["dnsConfig", "ndots"],
    ["example.com/owner", "owner"],
    ["image", "mesh"],
  ])("for %s are %s", (word, name) => {
    expect(suspectsAmong(mutators, request, word)?.names).toEqual([name]);
  });
});

describe("an object of a chart", () => {
  const rule = (verb: string): object => ({ resources: ["pods"], verbs: [verb] });
  const differences = (manager: string, wanted: object, found: object): unknown[] => {
    const fieldsV1 = { "f:rules": {}, "f:spec": { "f:selector": {} }, "f:data": { "f:mode": {} } };
    const live = { metadata: { name: "a", managedFields: [{ manager, fieldsV1 }] }, ...found };
    const fields = chartDifferences({ metadata: { name: "a" }, ...wanted }, live, (name) => name === "kubectl-edit");
    return fields.map(({ steps }) => steps.join("."));
  };

  test.each([
    ["rules.1", { rules: [rule("get")] }, { rules: [rule("get"), rule("delete")] }],
    ["rules", { rules: [] }, { rules: [rule("delete")] }],
    ["spec.selector.b", { spec: { selector: { a: "1" } } }, { spec: { selector: { a: "1", b: "2" } } }],
    ["data.mode", { data: { mode: "" } }, { data: { mode: "debug" } }],
  ])("differs at %s if a person has added that, and not if the server has", (field, wanted, found) => {
    expect([differences("kubectl-edit", wanted, found), differences("helm", wanted, found)]).toEqual([[field], []]);
  });
});

describe("healing", () => {
  const stack = (apply: string): Stack => ({ settings: { heal: true, apply } }) as Stack;
  const ofChart = finding({ release: { name: "a", namespace: "b", revision: 1 } });

  test("patches nothing where a person or a policy judges each plan, and heals no manual stack", () => {
    const healed = (apply: string, guard = {}): number[] => {
      const { applied, patched } = planHealing([finding({}), ofChart], stack(apply), settingsSchema.parse({ guard }));
      return [applied.length, patched.length];
    };
    expect([healed("auto"), healed("approve"), healed("auto", { policy: "conftest" }), healed("manual")]).toEqual([
      [1, 1],
      [1, 0],
      [1, 0],
      [0, 0],
    ]);
  });

  test("limits the apply where findings may have been left out", () => {
    const targets = (length: number): string[] | undefined =>
      planHealing(Array(length).fill(finding({})), stack("auto"), settingsSchema.parse({})).targets;
    expect([targets(1), targets(MOST_FINDINGS)]).toEqual([undefined, ["a.a"]]);
  });

  test("leaves the same edit alone for as long as it stays, and heals another value or a much later one", () => {
    const healed = [{ key: healKey(finding({})), at: new Date(0).toISOString() }];
    const seen = (one: Finding, now: number, earlier: Finding[] = []): Finding =>
      markReturned([one], healed, { now, window: 100 }, earlier).findings[0] as Finding;
    const returned = seen(finding({}), 50);
    const others = [seen(finding({}), 500, [returned]), seen(finding({ found: "3" }), 50), seen(finding({}), 500)];
    expect([returned, ...others].map(({ returnedAfter }) => returnedAfter !== undefined)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });
});

test("groups one field of a pod across workload kinds, the largest group first", () => {
  const stamp = { cause: "admission", actor: "ndots", path: "spec[0].dns_config", wanted: undefined } as const;
  const groups = groupFindings([
    {
      path: "my app",
      findings: [finding({ actor: "kubectl" }), finding({ ...stamp, field: ".spec.template.spec.dnsConfig" })],
    },
    { path: "jobs", findings: [finding({ ...stamp, field: ".spec.jobTemplate.spec.template.spec.dnsConfig" })] },
  ]);
  expect(groups.map(({ title, resources, remedy }) => [title, resources, remedy])).toEqual([
    ["dns_config added by ndots", 2, "holdfast fix --from-drift"],
    ["x set by kubectl", 1, "holdfast sync --force 'my app'"],
  ]);
});

test("knows the object of a type whose metadata and spec are no blocks", () => {
  const values = { metadata: { name: "replicas" }, spec: { failure_policy: "Fail" } };
  expect(identityOf("kubernetes_validating_admission_policy_v1", values)?.object).toEqual({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingAdmissionPolicy",
    name: "replicas",
  });
});

test("an object that a chart renders with an empty namespace names none", () => {
  const manifest = 'apiVersion: v1\nkind: Service\nmetadata: { name: web, namespace: "" }\n';
  expect(objectsIn({ manifest })).toEqual([{ apiVersion: "v1", kind: "Service", metadata: { name: "web" } }]);
});

test("an alias of nothing is bad YAML, and no bug", () => {
  expect(() => parseGoYaml("host: *.example.com", "values.yaml")).toThrow(UserError);
});
