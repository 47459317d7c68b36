import fc from "fast-check";
import { expect, it } from "vitest";
import { type PlanReport, planComment, planStatus } from "../../src/forge/plan-comment.ts";
import type { PlanSummary } from "../../src/ledger/plan-records.ts";

type Stack = PlanReport["stacks"][number];

function updates(amount: number, value = '"v2"'): PlanSummary {
  const attributes = [{ path: "input", before: '"v1"', after: value }];
  const changes = Array.from({ length: amount }, (_, index) => ({
    address: `terraform_data.r${index}`,
    action: "update" as const,
    attributes,
  }));
  return { counts: { update: amount }, changes, outputs: [] };
}

const changed: Stack = { path: "stacks/app", state: "pending", reasons: ["main.tf changed"], plan: updates(1) };
const held: Stack = {
  path: "stacks/db",
  state: "held",
  reasons: [],
  hold: { approval: "7c1e90ab", objections: [{ guard: "protected", reason: "the plan replaces a volume claim" }] },
  plan: {
    counts: { replace: 1 },
    changes: [
      {
        address: "pvc.data",
        action: "replace",
        attributes: [{ path: "class", before: '"a"', after: '"b"', forcesReplacement: true }],
      },
    ],
    outputs: [],
  },
};
const conflict: Stack = {
  ...changed,
  state: "held",
  hold: { objections: [{ guard: "conflict", reason: "eso owns it" }] },
};
const violation = { rule: "ndots", file: "stacks/app/main.tf", line: 3, address: "kubernetes_deployment.app" };

it("leads with what needs a person, and leaves out stacks that the change does not reach", () => {
  const stacks = [changed, { path: "stacks/idle", state: "converged", reasons: [], ran: false }, held];
  expect(planComment({ revision: "a".repeat(40), stacks, violations: [violation] }, 60_000).split("\n\n")).toEqual([
    "### Holdfast: 2 stacks affected: 1 held, 1 with changes; 1 rule violation",
    "Resources: 1 to replace, 1 to update.",
    "#### Held until someone approves",
    "**Stack** `stacks/db`: 1 to replace",
    "```text\nthe plan replaces a volume claim\n```",
    "<details open><summary>Plan</summary>",
    '```diff\n- replace pvc.data\n      class: "a" -> "b"  # forces replacement\n```',
    "</details>",
    "#### Rule violations",
    "- `ndots` is not met by `kubernetes_deployment.app` at `stacks/app/main.tf:3`",
    "`holdfast fix` establishes the rules.",
    "#### Changes",
    "**Stack** `stacks/app`: 1 to update",
    "<details open><summary>Plan</summary>",
    '```diff\n! update terraform_data.r0\n      input: "v1" -> "v2"\n```',
    "</details>",
    "Planned at `aaaaaaaa`.",
  ]);
});

it.each<[Partial<PlanReport>, string, string]>([
  [{}, "success", "No stack is affected"],
  [{ stacks: [{ ...changed, plan: updates(0) }] }, "success", "1 stack affected: no changes"],
  [{ stacks: [held] }, "success", "1 stack affected: 1 held"],
  [{ stacks: [conflict] }, "failure", "1 stack affected: 1 in conflict"],
  [{ stacks: [{ path: "a", state: "locked", reasons: [] }] }, "failure", "1 stack affected: 1 failed"],
  [{ violations: [violation] }, "failure", "No stack is affected; 1 rule violation"],
  [{ stacks: [held], hold: held.hold }, "failure", "The fleet collapses, so every stack would be held"],
  [{ error: "holdfast.yaml:2: bad" }, "failure", "The fleet could not be planned"],
])("sets the status of case %# to match", (report, state, description) => {
  expect(planStatus({ revision: "r", stacks: [], ...report })).toEqual({ state, description });
});

it("drops attributes before resources, and changes before holds, and says so", () => {
  const many = Array.from({ length: 2000 }, (_, index) => ({
    ...changed,
    path: `stacks/стек-${index}`,
    plan: updates(40),
  }));
  const some = planComment({ revision: "r", stacks: many.slice(0, 30) }, 65_000);
  expect(some).toContain("attributes are left out for size");
  expect(some.match(/terraform_data\.r39/g)).toHaveLength(30);

  const all = planComment({ revision: "r", stacks: [...many, held] }, 65_000);
  expect(Buffer.byteLength(all)).toBeLessThanOrEqual(65_000);
  expect(all).toContain("2001 stacks affected");
  expect(all).toContain("the plan replaces a volume claim");
  expect(all).toContain("The rest does not fit in a comment.");
});

it("keeps any text inside code, within the limit, and off the margin where quick actions are read", () => {
  const unit = fc.constantFrom("`", "```", "\n", "\r", "/close", "@all", "<b>", "\\", " ", "😀", "~~~", "\u2028");
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 400 }), fc.integer({ min: 300, max: 8000 }), (text, limit) => {
      const stacks = [{ path: text, state: "failed", reasons: [text], plan: updates(2, text) }];
      const markdown = planComment({ revision: "r", stacks, violations: [{ ...violation, rule: text }] }, limit);
      expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(limit);
      expect(markdown).not.toMatch(/^\//m);
      const prose = markdown.replace(/^(`{3,})\w+\n.*?\n\1$/gms, "").replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, "");
      expect(prose).not.toMatch(/close|@all|<b>|`|~/);
    }),
    { seed: 7, numRuns: 200 },
  );
});
