import { describe, expect, it } from "vitest";
import { nested, resource, sweep } from "./sweep.ts";

const setting = (set: string, match = ""): string => `- { id: r, match: { type: t${match} }, set: { ${set} } }`;
const LABEL = `'metadata.labels["keel.sh/enrolled"]': "true"`;
const FORCE = "field_manager.force_conflicts: true";
const metadata = (body: string): string => nested("metadata", body);

describe("setting", () => {
  it.each([
    ["wait: false", "name = 1", "name = 1\nwait = false"],
    ["on: false", "name = 1", "name = 1\non   = false"],
    ["wait_for_rollout: false", "name = 1", "name = 1\n\nwait_for_rollout = false"],
    [FORCE, "a = 1", "a = 1\n\nfield_manager {\n  force_conflicts = true\n}"],
    ["field_manager: { force_conflicts: true }", "field_manager {}", "field_manager {\n  force_conflicts = true\n}"],
    [FORCE, "field_manager { force_conflicts = false } # no", "field_manager { force_conflicts = true } # no"],
    [LABEL, metadata("name = 1"), metadata('name = 1\nlabels = {\n  "keel.sh/enrolled" = "true"\n}')],
    [LABEL, metadata("labels = { a = 1 }"), metadata('labels = { a = 1, "keel.sh/enrolled" = "true" }')],
    [
      "metadata.labels: { b: '${x}' }",
      metadata("labels = {\n  a = 1,\n}"),
      metadata('labels = {\n  a = 1,\n  b = "$${x}",\n}'),
    ],
    [
      "manifest.spec.a: 1",
      'manifest = {\n  "spec" = {\n    b = 2\n  }\n}',
      'manifest = {\n  "spec" = {\n    b = 2\n    a = 1\n  }\n}',
    ],
    [
      "'manifest.items[*].a': 1",
      "manifest = { items = [{ a = 2 }, {}] }",
      "manifest = { items = [{ a = 1 }, { a = 1 }] }",
    ],
    ["'c[*].a': 1", "c { a = 2 }\nc { a = 3 }", "c { a = 1 }\nc { a = 1 }"],
    [
      "computed_fields: [spec.a, spec.b]",
      'computed_fields = ["own", "spec.b"]',
      'computed_fields = ["own", "spec.b", "spec.a"]',
    ],
  ])("establishes %s in %j", (set, before, after) => {
    expect(sweep(setting(set), { "main.tf": resource("t", before) }).text()).toBe(resource("t", after));
  });

  it("moves an API version only where it is the old one, and lets another rule build on that", () => {
    const manifest = (version: string): string => `manifest = { apiVersion = "${version}" }`;
    const rules = `
      - { id: force, match: { type: t, where: { manifest.apiVersion: a/v1 } }, set: { force: true } }
      - { id: move, match: { type: t, where: { manifest.apiVersion: a/v1beta1 } }, set: { manifest.apiVersion: a/v1 } }`;
    const other = resource("t", manifest("b/v1beta1"), "other");
    const { text } = sweep(rules, { "main.tf": resource("t", manifest("a/v1beta1")) + other });
    expect(text()).toBe(resource("t", `${manifest("a/v1")}\nforce    = true`) + other);
  });

  it.each(['{ "keel.sh/enrolled" = true }', 'merge(var.labels, { "keel.sh/enrolled" = "true" })', "local.labels"])(
    "is content with labels = %s",
    (labels) => {
      const locals = 'locals {\n  yes = "true"\n  labels = { "keel.sh/enrolled" = local.yes }\n}\n';
      expect(
        sweep(setting(LABEL), { "main.tf": locals + resource("t", metadata(`labels = ${labels}`)) }).before.violations,
      ).toEqual([]);
    },
  );
});

describe("never guessing", () => {
  it.each([
    [setting(LABEL), metadata("labels = merge(var.a, { b = 1 })"), "metadata.labels comes from merge(…)"],
    [
      setting(LABEL),
      metadata('labels = merge({ "keel.sh/enrolled" = "true" }, var.a)'),
      "metadata.labels comes from merge(…)",
    ],
    [setting(FORCE), 'dynamic "field_manager" {\n  content {}\n}', "field_manager is a dynamic block"],
    [setting("manifest.apiVersion: v1"), 'manifest = yamldecode(file("a"))', "manifest comes from yamldecode(…)"],
    [
      setting(FORCE, ", where: { manifest.kind: A }"),
      'manifest = yamldecode(file("a"))',
      "the rule may not apply, since manifest comes from yamldecode(…)",
    ],
    [setting("a: 1"), "a = var.a", "a comes from var.a, which would be lost"],
    [setting("a: [1]"), "a = [2 /* why */]", "a has comments or references in it, which would be lost"],
    [setting("c.a: 1"), "c {}\nc {}", "there are 2 c blocks: write c[0] or c[*]"],
    [setting("c: 1"), "c {}", "c is a block, not an attribute"],
    [setting("$pod.a: 1"), "", "t has no pod template"],
  ])("reports %s on %j", (rule, body, reason) => {
    const { changes, after } = sweep(rule, { "main.tf": resource("t", body) });
    expect(changes).toEqual([]);
    expect(after.violations).toMatchObject([{ fixable: false, reason }]);
  });

  it("leaves alone what two rules want differently, or keep changing back", () => {
    const files = { "main.tf": resource("t", "a = 1") };
    const rivals = sweep(`${setting("a: 1")}\n${setting("a: 2").replace("id: r", "id: s")}`, files);
    const circle = sweep(
      `${setting("a: 2", ", where: { a: 1 }")}\n${setting("a: 1", ", where: { a: 2 }").replace("id: r", "id: s")}`,
      files,
    );
    expect([rivals.changes, circle.changes]).toEqual([[], []]);
    expect(rivals.after.violations).toMatchObject([{ rule: "s", reason: "rule r wants another value there" }]);
    expect(circle.after.violations).toMatchObject([{ reason: "the rules undo one another's edits to this file" }]);
  });
});

describe("matching", () => {
  const files = Object.fromEntries(
    ["stacks/a/main.tf", "stacks/b/main.tofu", "modules/m/main.tf"].map((path) => [path, resource("t", "")]),
  );

  it.each([
    ['"stacks/**"', ["stacks/a/main.tf", "stacks/b/main.tofu"]],
    ["./modules/", ["modules/m/main.tf"]],
    ['["stacks/*", "!stacks/a"]', ["stacks/b/main.tofu"]],
    ['"!stacks"', ["modules/m/main.tf"]],
  ])("takes files: %s", (globs, paths) => {
    expect(sweep(setting("a: 1", `, files: ${globs}`), files).changes.map(({ path }) => path)).toEqual(paths);
  });
});
