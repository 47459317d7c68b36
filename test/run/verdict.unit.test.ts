import { expect, test } from "vitest";
import { healKey } from "../../src/drift/heal/plan.ts";
import { shownKey } from "../../src/drift/heal/put-back.ts";
import type { Plan, ResourceChange } from "../../src/engine/formats/plan.ts";
import type { State } from "../../src/engine/formats/state.ts";
import type { DriftRecord, Finding, LiveChange } from "../../src/ledger/drift-records.ts";
import type { Objection } from "../../src/ledger/records.ts";
import { approvalFor, type Evidence, verdictOn } from "../../src/run/guards/verdict.ts";
import { appliedAt, approval, attempt, requestOf, revision, stackOf } from "./in-memory.ts";

function planOf(...changes: string[]): Plan {
  const resource_changes = changes.map((change, index) => {
    const [action, type] = change.split(" ");
    return { address: `${type}.r${index}`, mode: "managed", type, name: `r${index}`, change: { actions: [action] } };
  });
  return { resource_changes } as Plan;
}

const objection = (guard: Objection["guard"]): Objection[] => [{ guard, reason: guard }];
const deletesNamespace = planOf("delete kubernetes_namespace", "no-op terraform_data");
const deletesOne = planOf("delete terraform_data", "no-op terraform_data");
const needsApproval = requestOf({ stack: stackOf("app", { apply: "approve" }) });
const lostState = {
  state: { resources: [], outputs: {} } as unknown as State,
  record: { path: "app", applied: appliedAt("before", { lineage: "gone" }) },
};
const overBudget = { path: "app", lastAttempt: attempt("held", { approval: "old", objections: objection("budget") }) };

const afterRounds = (amount: number): Evidence["record"] => ({
  path: "app",
  attempted: { revision, kind: "terraform", destroyed: Array.from({ length: amount }, (_, at) => `earlier${at}`) },
});
const password = (name: string, action: string): ResourceChange => {
  const change = { actions: [action], before: { length: 8 }, after: { length: 8 } };
  return {
    address: `random_password.${name}`,
    mode: "managed",
    type: "random_password",
    name,
    change,
  } as ResourceChange;
};

const alone = {
  touches: [],
  placements: [],
  arrivals: [],
  clusterApprovals: [],
  stateOwners: [],
  neighbours: { owners: new Map(), pending: [], removed: [] },
};

function evidenceOf(given: Partial<Evidence>): Evidence {
  const nothing = {
    state: undefined,
    removed: [],
    orphans: [],
    live: [],
    conflicts: [],
    releases: [],
    collateral: {},
    vetoes: [],
    ...alone,
  };
  return {
    request: requestOf(),
    record: { path: "app" },
    plan: planOf("update terraform_data"),
    changes: true,
    ...nothing,
    ...given,
  };
}

function summaryOf(evidence: Evidence): string {
  const verdict = verdictOn(evidence);
  if (!verdict.hold) return verdict.approvedBy ? `approved by ${verdict.approvedBy}` : `spend ${verdict.toSpend}`;
  return `${verdict.hold.objections.map(({ guard }) => guard).join(", ")}${verdict.hold.approval ? "" : "; no id"}`;
}

test.each<[string, Partial<Evidence>, string, string]>([
  ["an update", {}, "spend 0", "approved by ada"],
  ["a deletion within the limits", { plan: deletesOne }, "spend 1", "approved by ada"],
  [
    "a deletion after those of earlier rounds",
    { plan: deletesOne, record: afterRounds(4) },
    "spend 5",
    "approved by ada",
  ],
  ["one too many after earlier rounds", { plan: deletesOne, record: afterRounds(5) }, "max-destroy", "approved by ada"],
  ["no deletion after earlier rounds", { record: afterRounds(9) }, "spend 0", "approved by ada"],
  [
    "a round that generates the secret which a later one drops",
    { plan: { resource_changes: [password("new", "create")] }, later: [password("old", "delete")] },
    "recreate",
    "approved by ada",
  ],
  ["a protected deletion", { plan: deletesNamespace }, "protected", "approved by ada"],
  ["`apply: approve`", { request: needsApproval }, "approve", "approved by ada"],
  [
    "`apply: approve` beside a real objection",
    { request: needsApproval, plan: deletesNamespace },
    "protected",
    "approved by ada",
  ],
  [
    "`apply: approve` with nothing to apply",
    { request: needsApproval, plan: {}, changes: false },
    "spend 0",
    "approved by ada",
  ],
  ["a run for an approved plan only", { request: requestOf({ approvedOnly: true }) }, "approve", "approved by ada"],
  ["a plan other than the one seen", { request: requestOf({ expectedPlan: "other" }) }, "approve", "approved by ada"],
  ["a destroy", { request: requestOf({ intent: "destroy" }), plan: deletesNamespace }, "destroy", "approved by ada"],
  ["a lost state, even with an empty plan", { ...lostState, plan: {}, changes: false }, "state", "approved by ada"],
  ["a deletion that was over budget before", { plan: deletesOne, record: overBudget }, "budget", "approved by ada"],
  ["an update after such a hold", { record: overBudget }, "spend 0", "approved by ada"],
  ["a veto", { vetoes: objection("policy") }, "policy; no id", "policy; no id"],
  [
    "everything at once",
    {
      ...lostState,
      plan: deletesNamespace,
      orphans: objection("orphan"),
      conflicts: objection("conflict"),
      vetoes: objection("policy"),
    },
    "orphan, state, protected, conflict, policy; no id",
    "orphan, state, protected, conflict, policy; no id",
  ],
])("%s", (_name, given, unapproved, approved) => {
  const evidence = evidenceOf(given);
  const approving = (id: string): Evidence => ({
    ...evidence,
    record: { ...evidence.record, approval: { ...approval, id } },
  });
  expect(summaryOf(evidence)).toBe(unapproved);
  expect(summaryOf(approving("of another plan"))).toBe(unapproved);
  expect(summaryOf(approving(approvalFor(evidence)))).toBe(approved);
});

const edited = (path: string, found = '"x"'): LiveChange => ({
  ...{ address: "kubernetes_manifest.it", type: "kubernetes_manifest", path: `manifest.${path}`, field: `.${path}` },
  ...{ cause: "manual", fate: "undone", wanted: '"git"', found, evidence: "", firstSeen: "" },
});
const [image, size] = [edited("spec.image"), edited("spec.size")];
const owned: Finding = { ...image, cause: "conflict" };
const byHand: Finding = { ...owned, byHand: true };
const conflict = (finding: Finding): Partial<Evidence> => ({ conflicts: [{ guard: "conflict", reason: "", finding }] });
const under = (settings: Parameters<typeof stackOf>[1]): Partial<Evidence> => ({
  request: requestOf({ stack: stackOf("app", settings) }),
});
const knowing = (drift: Partial<DriftRecord>): Partial<Evidence> => ({
  record: { path: "app", drift: { findings: [], ...drift } },
});
const puttingBack = (...findings: Finding[]): Partial<Evidence> =>
  knowing({ healing: { keys: [], agreed: findings.map(shownKey) } });
const forced = { request: requestOf({ revert: true }) };
const secret = (changedAt: string): LiveChange => ({ ...edited("data.pin", "(sensitive)"), changedAt });

test.each<[string, Partial<Evidence>[], string]>([
  ["a commit that meets a hand edit", [conflict(byHand)], "conflict"],
  ["a forced sync", [conflict(byHand), forced], "takes 1"],
  ["a forced sync, against a controller", [conflict(owned), forced], "conflict"],
  ["`onDrift: revert`", [conflict(byHand), under({ onDrift: "revert" })], "takes 1"],
  ["`heal`", [conflict(byHand), under({ heal: true })], "takes 1"],
  [
    "`heal`, once the edit has come back",
    [conflict(byHand), under({ heal: true }), knowing({ healed: [{ key: healKey(byHand), at: "" }] })],
    "conflict",
  ],
  ["putting back the hand edit", [conflict(byHand), puttingBack(byHand), { live: [image] }], "takes 1"],
  ["putting back something else", [conflict(byHand), puttingBack(size), under({ heal: true })], "conflict"],
  ["putting back what was shown", [puttingBack(image), { live: [image] }], "takes 0"],
  ["putting back a value that has changed", [puttingBack(image), { live: [edited("spec.image", '"y"')] }], "revert"],
  ["putting back a secret that was edited again", [puttingBack(secret("1")), { live: [secret("2")] }], "revert"],
  [
    "putting back one of two, under `onDrift: revert`",
    [
      puttingBack(image),
      { request: requestOf({ stack: stackOf("app", { onDrift: "revert" }), heal: true }), live: [image, size] },
    ],
    "revert",
  ],
  [
    "a commit after a put-back that failed, under `onDrift: revert`",
    [puttingBack(image), under({ onDrift: "revert" }), { live: [image, size] }],
    "takes 0",
  ],
  [
    "putting back by a protected deletion",
    [puttingBack(image), { live: [image], plan: deletesNamespace }],
    "protected",
  ],
])("live changes: %s", (_name, parts, expected) => {
  const evidence = evidenceOf(Object.assign({}, ...parts));
  const verdict = verdictOn(evidence);
  expect(verdict.hold ? summaryOf(evidence) : `takes ${verdict.toTake?.length ?? 0}`).toBe(expected);
});

test("an approval to delete a namespace does not cover a volume claim that has come into it since", () => {
  const idWith = (...dataWithin: string[]) => approvalFor(evidenceOf({ plan: deletesNamespace, dataWithin }));
  expect(idWith("claim a", "claim b")).toBe(idWith("claim b", "claim a"));
  expect(idWith("claim a", "claim b")).not.toBe(idWith("claim a"));
});

test.each([
  [true, undefined],
  [false, "the plan does more than put the drift back"],
])("putting back drift in a manual stack, with a plan that only undoes: %s", (onlyUndoes, reason) => {
  const request = requestOf({ heal: true, stack: stackOf("app", { apply: "manual" }) });
  const given = { ...puttingBack(image), request, live: [image], plan: planOf("update terraform_data"), onlyUndoes };
  expect(verdictOn(evidenceOf({ ...given, changes: true })).hold?.objections[0]?.reason).toBe(reason);
});
