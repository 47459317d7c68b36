import { describe, expect, test } from "vitest";
import {
  CHECKPOINT_ANNOTATION,
  type Checkpoint,
  readCheckpoint,
  serializeCheckpoint,
} from "../../src/controller/api/checkpoint.ts";
import { specSchema } from "../../src/controller/api/spec.ts";
import { planIdOf, type Terraform } from "../../src/controller/api/terraform.ts";
import type { Neighbour, Neighbours } from "../../src/controller/context.ts";
import { approvedContent, pendingPlanFor } from "../../src/controller/reconcile/approval.ts";
import { basisOf, decide, echoesOf, retryDelay } from "../../src/controller/reconcile/decide.ts";
import type { Report } from "../../src/controller/runner/task.ts";
import { advanceRevision, recordResult, setWarnings } from "../../src/controller/status/conditions.ts";
import { StatusPatch } from "../../src/controller/status/status-patch.ts";
import { labelValue } from "../../src/kube/names.ts";

const HOUR = 3_600_000;
const FACTS = { revision: "r1", seen: "s1", now: 1000, outputsGone: false, byKubectl: false };

function object(
  spec: object = {},
  { metadata = {}, status = {} }: { metadata?: object; status?: object } = {},
): Terraform {
  return {
    metadata: { name: "a", namespace: "n", uid: "u", generation: 1, ...metadata },
    spec: specSchema.parse({ interval: "1h", sourceRef: { kind: "Bucket", name: "s" }, ...spec }),
    status: { lastAttemptedRevision: "r1", plan: { pending: "p" }, ...status },
  };
}

function after(outcome: NonNullable<Checkpoint["last"]>["outcome"], goal: "plan" | "check" = "plan"): Checkpoint {
  return { last: { goal, generation: 1, revision: "r1", seen: "s1", consent: "", outcome, at: 0 } };
}

/** Records a run at revision `r1` that ended with this report. */
function end(patch: StatusPatch, report: Partial<Report>): void {
  const basis = basisOf(object(), "plan", FACTS);
  recordResult(patch, { object: object(), basis, report: { id: "", warnings: [], ...report }, now: 0 });
}

describe("an object needs", () => {
  const plan = { do: "run", goal: "plan" };
  const check = { do: "run", goal: "check" };
  const due = { now: HOUR };
  const requested = { metadata: { annotations: { "reconcile.fluxcd.io/requestedAt": "now" } } };
  const failedThrice = { status: { reconciliationFailures: 3 } };
  const limited = { remediation: { retries: 3 } };

  test.each<[string, Terraform, Checkpoint, object, object]>([
    ["a plan when nothing is remembered", object(), {}, {}, plan],
    ["rest until its interval", object(), after("converged"), {}, { do: "rest", until: HOUR }],
    ["rest even under force", object({ force: true }), after("converged"), {}, { do: "rest", until: HOUR }],
    ["a drift check at its interval", object(), after("converged"), due, check],
    ["a drift check when asked", object({}, requested), after("converged"), {}, check],
    ["a drift check when its outputs are gone", object(), after("converged"), { outputsGone: true }, check],
    [
      "a plan at its interval without drift detection",
      object({ disableDriftDetection: true }),
      after("converged"),
      due,
      plan,
    ],
    ["a plan at its interval under destroy", object({ destroy: true }), after("converged"), due, plan],
    ["only ever a check under disable", object({ approvePlan: "disable" }), {}, {}, check],
    [
      "a comparison at a new revision",
      object(),
      after("converged"),
      { revision: "r2" },
      { do: "compare", goal: "plan" },
    ],
    [
      "a comparison when referenced data changes",
      object(),
      after("waiting"),
      { seen: "s2" },
      { do: "compare", goal: "plan" },
    ],
    ["a plan at a new revision after drift", object(), after("drifted", "check"), { revision: "r2" }, plan],
    ["a plan at a new generation", object({}, { metadata: { generation: 2 } }), after("converged"), {}, plan],
    ["no timer while it waits for approval", object(), after("waiting"), due, { do: "rest" }],
    ["a plan at its interval while held", object(), after("held"), due, plan],
    ["the same check again after drift", object(), after("drifted", "check"), { now: 15_000 }, check],
    ["rest until its retry", object(), after("failed"), {}, { do: "rest", until: 15_000 }],
    ["nothing once its retries are spent", object(limited, failedThrice), after("failed"), due, { do: "give up" }],
    ["nothing under an empty remediation", object({ remediation: {} }), {}, {}, { do: "give up" }],
    ["new retries at a new revision", object(limited, failedThrice), after("failed"), { revision: "r2" }, plan],
    [
      "a destroy when deleted, whatever its retries",
      object({ remediation: {} }, { metadata: { generation: 2, deletionTimestamp: "now" } }),
      after("failed"),
      {},
      { do: "run", goal: "delete" },
    ],
  ])("%s", (_name, resolved, checkpoint, facts, step) => {
    expect(decide(resolved, checkpoint, { ...FACTS, ...facts })).toEqual(step);
  });
});

describe("a plan that is held for another object's resource", () => {
  const rival = (fields: Partial<Neighbour>): Neighbours =>
    new Map([["b", { keepsResources: true, isApplying: false, lastApply: "first", ...fields }]]);

  test.each<[string, Neighbours | undefined, Neighbours, string]>([
    ["rests while the other stays as it was", rival({}), rival({}), "rest"],
    ["rests while the other applies", rival({}), rival({ lastApply: "second", isApplying: true }), "rest"],
    ["rests while the other has yet to be destroyed", rival({}), rival({ keepsResources: false }), "rest"],
    ["is made again once the other has applied", rival({}), rival({ lastApply: "second" }), "run"],
    ["is made again once the other is gone", rival({}), new Map(), "run"],
    ["is made again if its run was resumed", undefined, rival({}), "run"],
  ])("%s", (_what, atStart, neighbours, step) => {
    const auto = object({ approvePlan: "auto" });
    const patch = new StatusPatch(auto);
    const plan = { verdict: "wait" as const, approval: "id", objections: [] };
    const report = { id: "", warnings: [], plan, rivals: ["b"] };
    recordResult(patch, { object: auto, basis: basisOf(auto, "plan", FACTS), report, neighbours: atStart, now: 0 });
    expect(decide(auto, patch.checkpoint, { ...FACTS, neighbours }).do).toBe(step);
  });
});

test("exponential retries start doubled, and stop at their cap", () => {
  const spec = { retryStrategy: "ExponentialBackoff", retryInterval: "10s", maxRetryInterval: "1m" } as const;
  expect([1, 2, 3, 5000].map((failures) => retryDelay(spec, failures))).toEqual([20_000, 40_000, 60_000, 60_000]);
});

test.each([
  ["main@sha1:b8e362c206e3d0cbb7ed22ced771a0056455a2fb", "plan-main-b8e362c206"],
  ["fix/a.b@sha1:b8e362c206e3", "plan-fix/a.b-b8e362c206"],
  ["master/b8e362c206e3", "plan-master-b8e362c206"],
  ["a/b/b8e362c206e3", "plan-a/b/b8e362"],
  ["sha1:363a6a8fe6a7", "plan-sha1:363a6"],
])("the plan of %s is %s", (revision, id) => expect(planIdOf(revision)).toBe(id));

test("a long name is cut to a label as tofu-controller cuts it", () => {
  expect(labelValue("a".repeat(64))).toBe(`${"a".repeat(46)}-ffe054fe7ae0cb6d`);
});

describe("an approval", () => {
  const plan = { id: "plan-main-1234567890", approval: "content", objections: [] };
  const shown = pendingPlanFor(object(), undefined, plan);

  test.each([
    [{ approvePlan: plan.id }, "content"],
    [{ approvePlan: `${plan.id}-content` }, "content"],
    [{ approvePlan: `${plan.id}-other` }, undefined],
    [{ approvePlan: "plan-main-12345" }, undefined],
    [{ approvePlan: `re${plan.id}` }, undefined],
    [{ approvePlan: plan.id, planOnly: true }, undefined],
  ])("of %o covers %s", (spec, content) => expect(approvedContent(object(spec), shown)).toBe(content));

  test("that was there before the plan counts only once it has been removed and set again", () => {
    const approved = object({ approvePlan: plan.id });
    const first = pendingPlanFor(approved, undefined, plan);
    expect(approvedContent(approved, pendingPlanFor(approved, first, plan))).toBeUndefined();
    expect(approvedContent(approved, pendingPlanFor(object(), first, plan))).toBe("content");
  });
});

describe("a plan id that has been shown for another plan", () => {
  const waiting = (approval: string): Partial<Report> => ({ plan: { verdict: "wait", approval, objections: [] } });
  const approvedBy = (approvePlan: string, { checkpoint }: StatusPatch): string | undefined =>
    approvedContent(object({ approvePlan }), checkpoint.shown);

  test.each<[string, Partial<Report>[]]>([
    ["that was replaced", []],
    ["that was replaced many times", Array.from({ length: 50 }, (_, round) => waiting(`other${round}`))],
    ["that came to have nothing to do", [{ plan: { verdict: "empty" } }]],
    ["whose run then failed", [{ failure: { reason: "TFExecPlanFailed", message: "" } }]],
  ])("%s approves nothing, and the pending id names the content", (_name, between) => {
    const patch = new StatusPatch(object());
    end(patch, waiting("read"));
    expect(patch.status.plan?.pending).toBe("plan-r1");
    for (const report of [...between, waiting("unread"), waiting("unread")]) end(patch, report);
    expect(patch.status.plan?.pending).toBe("plan-r1-unread");
    expect(patch.condition("Ready")?.message).toContain('set approvePlan: "plan-r1-unread"');
    expect(approvedBy("plan-r1", patch)).toBeUndefined();
    expect(approvedBy("plan-r1-unread", patch)).toBe("unread");
  });

  test("does not lengthen the id of the next revision", () => {
    const patch = new StatusPatch(object());
    for (const approval of ["read", "unread"]) end(patch, waiting(approval));
    advanceRevision(patch, object(), basisOf(object(), "plan", { ...FACTS, revision: "r2" }));
    expect(patch.status.plan?.pending).toBe("plan-r2");
    expect([approvedBy("plan-r1", patch), approvedBy("plan-r2", patch)]).toEqual([undefined, "unread"]);
  });
});

test("a runner's warning joins those from before it started, once, whichever leader records it", () => {
  const patch = new StatusPatch(object());
  setWarnings(patch, [{ reason: "LocalState", message: "first" }]);
  for (let times = 0; times < 2; times++) end(patch, { warnings: [{ reason: "ContentNotKept", message: "second" }] });
  expect(patch.condition("Warnings")).toMatchObject({ reason: "LocalState", message: "first\nsecond" });
  expect(patch.events.map(({ reason }) => reason)).toEqual(["LocalState", "ContentNotKept"]);
});

test("a checkpoint is ignored on a copy of its object or when corrupt, and rejected when newer", () => {
  const withCheckpoint = (text: string, uid = "u"): Terraform =>
    object({}, { metadata: { uid, annotations: { [CHECKPOINT_ANNOTATION]: text } } });
  const text = serializeCheckpoint(object(), after("converged"));
  expect(readCheckpoint(withCheckpoint(text))).toEqual(after("converged"));
  expect([readCheckpoint(withCheckpoint(text, "copy")), readCheckpoint(withCheckpoint("{"))]).toEqual([{}, {}]);
  expect(() => readCheckpoint(withCheckpoint('{"uid":"u","version":2}'))).toThrow("newer Holdfast");
});

describe("an object whose referenced data changes after each run", () => {
  function runsUntilStop(gap: number, byKubectl = (_run: number): boolean => false): [number, Checkpoint] {
    const patch = new StatusPatch(object());
    let runs = 0;
    for (; runs < 40; runs++) {
      const facts = { ...FACTS, seen: `s${runs}`, now: runs * gap, byKubectl: byKubectl(runs) };
      if (decide(object(), patch.checkpoint, facts).do === "stop") break;
      const basis = basisOf(object(), "plan", facts);
      const echoes = echoesOf(patch.checkpoint, basis, facts);
      recordResult(patch, {
        object: object(),
        basis: { ...basis, ...echoes },
        report: { id: "", warnings: [] },
        now: facts.now,
      });
    }
    return [runs, { ...patch.checkpoint, looping: `s${runs}`, blocked: true }];
  }

  test("is stopped after six runs, unless the changes come at leisure", () => {
    expect([runsUntilStop(1000)[0], runsUntilStop(HOUR)[0]]).toEqual([6, 40]);
  });

  test.each<[string, (run: number) => boolean, number]>([
    ["each change is kubectl's", () => true, 30],
    ["it corrects each of kubectl's changes", (run) => run % 2 === 1, 30],
    ["a loop follows one of kubectl's changes", (run) => run === 3, 9],
  ])("is stopped later if %s", (_when, byKubectl, runs) => expect(runsUntilStop(1000, byKubectl)[0]).toBe(runs));

  test.each([
    ["stays stopped past its interval", {}, { now: 2 * HOUR }, "stop"],
    ["goes on when someone else changes the data", {}, { seen: "other" }, "compare"],
    ["goes on at a new revision", {}, { revision: "r2" }, "compare"],
    ["goes on when asked", { annotations: { "reconcile.fluxcd.io/requestedAt": "now" } }, {}, "compare"],
    ["goes on after an edit", { generation: 2 }, {}, "run"],
  ])("%s", (_what, metadata, facts, step) => {
    const now = { ...FACTS, seen: "s6", now: 6000, ...facts };
    expect(decide(object({}, { metadata }), runsUntilStop(1000)[1], now).do).toBe(step);
  });
});
