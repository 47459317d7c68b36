import { describe, expect, test } from "vitest";
import { pause } from "../../src/base/pause.ts";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import type { PullRequest } from "../../src/forge/forge.ts";
import { planComment } from "../../src/forge/plan-comment.ts";
import { daemonAdmits, engineSlots, withPreviewSlots } from "../../src/reconcile/engine-slots.ts";
import type { StackStatus } from "../../src/reconcile/status.ts";
import { failIfUnfinished, problemOf, Unplannable } from "../../src/server/pull-requests/failures.ts";
import { askWorker } from "../../src/server/pull-requests/isolation/local-worker.ts";
import { isolationOptions } from "../../src/server/pull-requests/isolation/options.ts";
import { forbiddenAccess } from "../../src/server/pull-requests/isolation/rights.ts";
import { whileOpen } from "../../src/server/pull-requests/while-open.ts";
import { type Order, readPlans, readSurvey } from "../../src/server/pull-requests/worker/messages.ts";

const plan = { counts: { create: 1 }, changes: [], outputs: [] };
const app = { path: "app", state: "pending", ran: true, reasons: [], plan };
const { signal } = new AbortController();

describe("a worker's answer", () => {
  test.each([
    [undefined, "not valid, at its top"],
    [{ stacks: "all fine" }, "not valid, at stacks"],
    [{ stacks: [{ ...app, plan: { ...plan, counts: { create: "@everyone" } } }] }, "at stacks.0.plan.counts.create"],
    [{ stacks: [{ ...app, plan: { ...plan, omitted: "# Heading" } }] }, "at stacks.0.plan.omitted"],
    [{ stacks: [app, { ...app, path: "other" }] }, "stacks that were not asked for: other"],
    [{ error: "it does not merge" }, "it does not merge"],
  ])("is refused (%#)", (answer, message) => {
    expect(() => readPlans(answer, ["app"])).toThrow(Unplannable);
    expect(() => readPlans(answer, ["app"])).toThrow(message);
  });

  test("fails a stack that it leaves out", () => {
    expect(readPlans({ stacks: [app] }, ["app", "db"])).toMatchObject([app, { path: "db", state: "failed" }]);
  });

  test("carries no link, note or approval", () => {
    const extra = { url: "https://example.com", notes: ["# Approved"], revision: "other" };
    const surveyed = { toPlan: [], statesNeeded: [], stacks: [], settingsChanged: false, violations: [] };
    expect(readSurvey({ ...surveyed, ...extra })).toEqual(surveyed);
    const held = { ...app, approval: "7c1e90ab", hold: { approval: "7c1e90ab", objections: [] } };
    expect(JSON.stringify(readPlans({ stacks: [held] }, ["app"]))).not.toContain("7c1e90ab");
  });

  test("stays text in the comment", () => {
    const text = "x\n```\n@everyone";
    const changes = [{ address: text, action: "create", attributes: [{ path: text, after: text }] }];
    const hold = { objections: [{ guard: text, reason: text, commands: [text] }] };
    const stack = { ...app, state: "held", hold, plan: { ...plan, changes, outputs: [text], waits: [text] } };
    const comment = planComment({ revision: "abc", stacks: readPlans({ stacks: [stack] }, ["app"]) }, 65_536);
    expect(comment).toContain("@everyone");
    expect(comment.replace(/^(`{4,})\w+\n[\s\S]*?\n\1$/gm, "")).not.toContain("@everyone");
  });

  test("is not read past its limit", async () => {
    const endless = { argv: ["yes"], env: { PATH: process.env.PATH } };
    const asking = askWorker(endless, {} as Order, Buffer.alloc(0), { signal, onOutput: () => {} });
    await expect(asking).rejects.toThrow("larger than 16 MiB");
  });
});

test.each([
  [{ planPorts: "5432,pg" }, "--plan-ports pg is not a port"],
  [{ planPorts: "5432", planNamespace: "plans" }, "cannot reach this machine's loopback"],
  [{ planIsolation: "off" }, "one of bubblewrap, job, none"],
  [{ planIsolation: "job" }, "needs --plan-namespace"],
  [{ planNamespace: "plans", planKubeconfig: "config" }, "a Job cannot read this machine's files"],
  [{ planNamespace: "plans", planPodTemplate: "spec: {}" }, "not JSON in the shape"],
  [{ planFiles: "app/*.tfvars,../token" }, "../token is not in the repository"],
  [{ planTimeout: "soon" }, "not a duration"],
])("refuses the flags %j", (flags, message) => {
  expect(() => isolationOptions(flags, "/", {})).toThrow(message);
});

test("plans take the slots that are free for them, and give them back", async () => {
  const slots = engineSlots((lane, active) => daemonAdmits(5, lane, active));
  const granted = await withPreviewSlots(slots, 10, signal, async (count) => [count, slots.load("preview")]);
  expect(granted).toEqual([3, { active: 3, waiting: 0 }]);
  await expect.poll(() => slots.load("preview")).toEqual({ active: 0, waiting: 0 });
});

describe("a plan that goes on", () => {
  const at = (commit: string) => ({ number: 7, author: {}, head: { commit } }) as PullRequest;

  test.each<[string, () => Promise<PullRequest[]>, string | undefined]>([
    ["is stopped by a new head", async () => [at("new")], undefined],
    ["is stopped once the pull request is closed", async () => [], undefined],
    ["is left alone while its head stays", async () => [at("old")], "planned"],
    ["is left alone while the forge is out of reach", () => Promise.reject(new Error("502")), "planned"],
  ])("%s", async (_name, list, expected) => {
    let looks = 0;
    const pullRequests = (): Promise<PullRequest[]> => list().finally(() => looks++);
    const forge = { pullRequests, mergeGroups: async () => [] };
    const result = await whileOpen(at("old"), { forge, pollMs: 1, signal }, async (wanted) => {
      while (looks < 3) {
        await pause(1);
        wanted.throwIfAborted();
      }
      return "planned";
    });
    expect(result).toBe(expected);
  });
});

test("the pull requests that fail for one reason are one problem, with its hint", () => {
  const reasons = ["no bwrap", "no bwrap", "502", "no bwrap", "no bwrap"];
  const failures = reasons.map((reason, index) => ({
    number: index + 1,
    reason,
    hint: "install it",
    count: 1,
    until: 0,
  }));
  expect(problemOf(failures)).toMatchObject({
    message: "#1, #2, #4 and 1 more: no bwrap\n1 other pull request failed for another reason",
    hint: "install it",
  });
});

test.each<[Partial<StackStatus>, string, string[]]>([
  [{ plan }, "pending", []],
  [{ state: "failed", reasons: ["its own error"] }, "failed", ["its own error"]],
  [{}, "failed", ["its plan had not ended after the 1h of --plan-timeout"]],
  [{ ran: false }, "failed", ["its plan had not begun after the 1h of --plan-timeout"]],
])("when time is up, only an unfinished plan is failed for it (%#)", (given, state, reasons) => {
  const stack: StackStatus = { path: "app", directory: "app", state: "pending", ran: true, reasons: [], ...given };
  expect(failIfUnfinished(stack, 3_600_000)).toMatchObject({ state, reasons });
});

test("plans may read Secrets beside the ledger, unless the files of Jobs are among them", () => {
  const host = { data: "", id: "", env: {}, settings: parseSettings("ledger: { kubernetes: { namespace: books } }") };
  const read = { verb: "get", resource: "secrets", namespace: "books" };
  expect(forbiddenAccess(host)).not.toContainEqual(read);
  expect(forbiddenAccess({ ...host, runsJobs: true })).toContainEqual(read);
});
