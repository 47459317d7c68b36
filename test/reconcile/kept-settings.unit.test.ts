import { expect, test } from "vitest";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import { lastModeOf, loosened, stricterOf, strictnessFor, strictnessOf } from "../../src/fleet/settings/strictness.ts";
import type { Stack } from "../../src/fleet/stack.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import type { StrictnessRecord } from "../../src/ledger/strictness.ts";
import { nextStrictness } from "../../src/reconcile/kept-settings.ts";
import { consumedBy } from "../../src/run/changes.ts";

const of = (yaml: string) => strictnessFor(strictnessOf(parseSettings(yaml)), "a");

test.each([
  ["stacks: [{ match: a, apply: manual }]", "stacks: [{ match: '*', apply: approve }]", ["apply: manual"]],
  ["stacks: [{ match: b, apply: manual }]", "", []],
  ["guard: { maxDestroy: 1, destroyBudget: 30 }", "guard: { maxDestroy: 2 }", ["maxDestroy: 1"]],
  ["guard: { protect: [aws_s3_*, vault_*] }", "guard: { protect: [aws_*] }", ["protect: vault_*"]],
  ["guard: { disposable: [aws_s3_*] }", "guard: { disposable: [aws_*] }", ["not disposable: aws_*"]],
  ["guard: { disposable: [aws_*] }", "guard: { disposable: [aws_s3_*] }", []],
  ["guard: { policy: one }", "guard: { policy: two }", ["policy"]],
  ["rollout: { waves: [{ match: b }] }", "", ["rollout"]],
  ["rollout: { waves: [{ match: b }] }", "rollout: { waves: [{ match: [b, a] }] }", ["rollout"]],
  ["rollout: { waves: [{ match: b, soak: 1h }] }", "rollout: { waves: [{ match: b, soak: 1m }] }", ["rollout"]],
  ["rollout: { waves: [{ match: b, parallelism: 1 }] }", "rollout: { waves: [{ match: b }] }", ["rollout"]],
  ["rollout: { waves: [{ match: b }] }", "rollout: { waves: [{ match: b, soak: 1m }, { match: a }] }", []],
  ["", "rollout: { maxFailures: 3 }", ["rollout"]],
  ["", "rollout: { maxFailures: 1, waves: [{ match: b }] }", []],
])("from %s to %s", (before, after, what) => {
  expect(loosened(of(before), of(after))).toEqual(what);
  const both = stricterOf(of(before), of(after));
  expect([...loosened(of(before), both), ...loosened(of(after), both)]).toEqual([]);
});

test("a removed stack has its own last mode, whatever it is called", () => {
  const latest = strictnessOf(parseSettings("stacks: [{ match: '*', apply: manual }]"));
  const kept = [{ strictness: of(""), stacks: { a: "1" } }];
  expect(["a", "constructor"].map((path) => lastModeOf(path, { latest, kept }))).toEqual(["auto", "manual"]);
});

/** Each step is a sync: `!` for strict settings or `-` for loose ones, then what git has and what was applied for a and b. */
function keptAfter(steps: string[]): string[] {
  let record: StrictnessRecord | undefined;
  for (const step of steps) {
    const [mode, inGit = "", applied = ""] = step.split(" ");
    const stacks = ["a", "b"].map((path, index) => {
      const dependencies = path === "b" ? [{ path: "a", consumes: "all" }] : [];
      return { path, fingerprint: inGit[index], inputs: [], dependencies, settings: { apply: "auto" } };
    }) as unknown as Stack[];
    const records = new Map<string, StackRecord>();
    for (const [index, stack] of stacks.entries()) {
      const last = { fingerprint: applied[index], outputs: {}, consumed: consumedBy(stack, records) };
      if (applied[index]) records.set(stack.path, { path: stack.path, applied: last } as StackRecord);
    }
    const settings = parseSettings(mode === "!" ? "guard: { maxDestroy: 0 }" : "");
    record = nextStrictness({ settings, stacks }, records, record);
  }
  return record?.kept.flatMap(({ stacks }) => Object.keys(stacks)) ?? [];
}

test.each([
  ["a loosening by itself frees later changes", ["! 11 11", "- 11 11", "- 22 11"], []],
  ["a change that comes with it is not freed", ["! 11 11", "- 12 11"], ["b"]],
  ["nor by a retry or a further change", ["! 11 11", "- 12 11", "- 12 11", "- 13 11"], ["b"]],
  ["nor is a new stack", ["! 11 1", "- 11 1"], ["b"]],
  ["nor a reader of the changed stack's outputs", ["! 11 11", "- 21 11"], ["a", "b"]],
  ["convergence frees both, though no sync saw it in between", ["! 11 11", "- 21 11", "- 33 21"], []],
  ["a run of an earlier revision frees nothing", ["! 12 11", "- 13 11", "- 13 12"], ["b"]],
  ["a revert frees it", ["! 11 11", "- 12 11", "- 11 11", "- 12 11"], []],
])("%s", (_name, steps, kept) => {
  expect(keptAfter(steps)).toEqual(kept);
});
