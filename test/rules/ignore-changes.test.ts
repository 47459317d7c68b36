import { describe, expect, it } from "vitest";
import { nested, resource, sweep } from "./sweep.ts";

const NDOTS = '- { id: ndots, match: { type: workload }, ignoreChanges: ["$pod.dns_config"] }';
const DNS = "spec[0].template[0].spec[0].dns_config";
const ignoring = (path: string, more = ""): string =>
  `- { id: r, match: { type: "*" }, ignoreChanges: ['${path}']${more} }`;
const deployment = (pod: string, rest = ""): string =>
  resource("kubernetes_deployment", nested("spec.template.spec", pod) + rest);
const lifecycle = (list: string): string => nested("lifecycle", `ignore_changes = ${list}`);

describe("adding", () => {
  it("gives a resource a lifecycle block, with the rule's comment as a marker", () => {
    const { text } = sweep(ignoring("tags", ", comment: 'MARK: why'"), { "main.tf": resource("t", "a = 1") });
    expect(text()).toBe(resource("t", "a = 1\n\nlifecycle {\n  # MARK: why\n  ignore_changes = [tags]\n}"));
  });

  it.each([
    ["[]", "[tags]"],
    ["[a] # why a", "[a, tags] # why a"],
    ["[a, ]", "[a, tags, ]"],
    ["[\n  a,\n]", "[\n  a,\n  tags,\n]"],
    ["[\n  a # why, ]\n]", "[\n  a, # why, ]\n  tags,\n]"],
    ["[\n  a,\n  # tags,\n] # after", "[\n  a,\n  # tags,\n  tags,\n] # after"],
    ["[\n  abc, # one\n  abcd # two\n]", "[\n  abc,  # one\n  abcd, # two\n  tags,\n]"],
    ["[\n  abc,   # one\n  abcd # two\n]", "[\n  abc,   # one\n  abcd, # two\n  tags,\n]"],
    [`[${"a".repeat(100)}]`, `[\n  ${"a".repeat(100)},\n  tags,\n]`],
  ])("extends %j", (before, after) => {
    expect(sweep(ignoring("tags"), { "main.tf": resource("t", lifecycle(before)) }).text()).toBe(
      resource("t", lifecycle(after)),
    );
  });

  it("follows a file's tabs, line ends and byte order mark", () => {
    const { text } = sweep(ignoring("tags"), { "main.tf": '\uFEFFresource "t" "x" {\r\n\ta=1\r\n}' });
    expect(text()).toBe(
      '\uFEFFresource "t" "x" {\r\n\ta=1\r\n\r\n\tlifecycle {\r\n\t\tignore_changes = [tags]\r\n\t}\r\n}',
    );
  });

  it.each([
    ["kubernetes_deployment_v1", DNS],
    ["kubernetes_stateful_set", DNS],
    ["kubernetes_daemonset", DNS],
    ["kubernetes_daemon_set_v1", DNS],
    ["kubernetes_job", DNS],
    ["kubernetes_cron_job_v1", `spec[0].job_template[0].${DNS}`],
  ])("finds the pod of %s", (type, path) => {
    expect(sweep(NDOTS, { "main.tf": resource(type, "") }).text()).toContain(`ignore_changes = [${path}]`);
  });

  it("expands [*] to each block, and indexes the blocks that a rule leaves bare", () => {
    const { text } = sweep(ignoring("spec.template.spec.container[*].image"), {
      "main.tf": deployment("container {}\ncontainer {}"),
    });
    expect(text().match(/spec\[0\].*image/g)).toEqual(
      [0, 1].map((at) => `spec[0].template[0].spec[0].container[${at}].image`),
    );
  });
});

describe("spelling", () => {
  it.each([
    ["$pod.security_context.run_as_user", "spec[0].template[0].spec[0].security_context[0].run_as_user"],
    ["spec.template.metadata.labels.app", "spec[0].template[0].metadata[0].labels.app"],
    ["$pod.container[1].resources.limits", "spec[0].template[0].spec[0].container[1].resources[0].limits"],
  ])("indexes the blocks of %s that the resource does not have", (path, entry) => {
    expect(sweep(ignoring(path), { "main.tf": deployment("container {}") }).text()).toContain(`= [${entry}]`);
  });

  it("does not choose among several blocks", () => {
    const { changes, after } = sweep(ignoring("$pod.container.image", ", declared: true"), {
      "main.tf": deployment("container {}\ncontainer {}"),
    });
    expect(changes).toEqual([]);
    expect(after.violations).toMatchObject([{ reason: expect.stringContaining("write container[0] or container[*]") }]);
  });
});

describe("leaving alone", () => {
  it.each([
    "all",
    "[spec]",
    "[spec[0].template]",
    "[spec.0.template.0.spec.0.dns_config]",
    '[spec[0]["template"][0].spec["0"].dns_config]',
    '["spec.0.template"]',
  ])("knows that %s covers the path", (list) => {
    expect(sweep(NDOTS, { "main.tf": deployment("", `\n${lifecycle(list)}`) }).before).toEqual({
      violations: [],
      skipped: [],
      errors: [],
    });
  });

  it.each([`[${DNS}[0].option]`, `[${DNS}_2]`, `[ /* ${DNS} */ ]`])("knows that %s does not", (list) => {
    expect(sweep(NDOTS, { "main.tf": deployment("", `\n${lifecycle(list)}`) }).fixed).toHaveLength(1);
  });

  it("sees no resource in a comment, a heredoc or a data block", () => {
    const block = deployment("");
    const content = `/*\n${block}*/\nlocals {\n  a = <<EOT\n${block}EOT\n}\n${block.replace("resource", "data")}`;
    expect(sweep(NDOTS, { "main.tf": content }).before.violations).toEqual([]);
  });

  it.each(["dns_config {}", 'dynamic "dns_config" {}'])(
    "skips a resource that declares %s, unless the rule insists",
    (pod) => {
      const files = { "main.tf": deployment(pod) };
      const { changes, after } = sweep(NDOTS, files);
      expect([changes, after.violations]).toEqual([[], []]);
      expect(after.skipped).toMatchObject([{ rule: "ndots", line: 1, reason: `it declares ${DNS} itself` }]);
      expect(sweep(ignoring("$pod.dns_config", ", declared: true"), files).fixed).toHaveLength(1);
    },
  );

  const call = (more: string): string => `module "m" {\n  source = "../part/"\n  more = ${more}\n}\n`;
  it.each<[Record<string, string>, number]>([
    [{ "app/main.tf": call('{ tier = "a" }') }, 0],
    [{ "app/main.tf": call("local.all"), "app/more.tf": "locals {\n  all = { tier = 1 }\n}\n" }, 0],
    [{ "app/main.tf": call("var.given"), "app/terraform.tfvars": "given = { tier = 1 }\n" }, 0],
    [{ "app/terragrunt.hcl": "locals {\n  all = { tier = 1 }\n}\ninputs = { more = local.all }\n" }, 0],
    [{ "app/main.tf": call('{ team = "a" }') }, 1],
    [{ "app/main.tf": call("{ tier = 1 }").replace("part", "other") }, 1],
  ])("takes a key that a caller passes for declared: %j", (callers, edits) => {
    const part = resource("t", nested("metadata", 'labels = merge({ app = "a" }, var.more)'));
    const { fixed } = sweep(ignoring('metadata[0].labels["tier"]'), { "part/main.tf": part, ...callers });
    expect(fixed).toHaveLength(edits);
  });

  it.each([
    ['{ tier = "a" }', "skipped"],
    ['merge({ tier = "a" }, var.more)', "skipped"],
    ["local.labels", "skipped"],
    ["var.labels", "skipped"],
    ['merge({ app = "a" }, var.more)', "fixed"],
    ['yamldecode(file("labels.yaml"))', "reported"],
  ])("takes the key tier of labels = %s for %s", (labels, outcome) => {
    const { fixed, after } = sweep(ignoring('metadata[0].labels["tier"]'), {
      "main.tf": resource("t", nested("metadata", `labels = ${labels}`)),
      "more.tf": 'locals {\n  labels = { tier = 1 }\n}\nvariable "labels" { default = { tier = 1 } }\n',
      "override.tf": 'variable "labels" { description = "It keeps its default" }\n',
    });
    const counts = { fixed: fixed.length, skipped: after.skipped.length, reported: after.violations.length };
    expect(counts).toEqual({ fixed: 0, skipped: 0, reported: 0, [outcome]: 1 });
  });

  it.each([
    `# holdfast:ignore ndots uses host DNS\n# More words.\n${deployment("")}`,
    deployment("// holdfast:ignore other, ndots: uses host DNS"),
    deployment("/* holdfast:ignore ndots -- uses host DNS */"),
  ])("honours the opt-out in %j", (content) => {
    const { changes, after } = sweep(NDOTS, { "main.tf": content });
    expect([changes, after.violations]).toEqual([[], []]);
    expect(after.skipped).toMatchObject([{ reason: "it opts out: uses host DNS" }]);
  });

  it.each([
    deployment("# holdfast:ignore ndots-2 another rule"),
    deployment('a = "# holdfast:ignore ndots in a string"'),
    `# holdfast:ignore ndots not attached\n\n${deployment("")}`,
    `locals {} # holdfast:ignore ndots on another block\n${deployment("")}`,
    `/* old {\n# holdfast:ignore ndots in dead code\n} */\n${deployment("")}`,
  ])("sees no opt-out in %j", (content) => {
    expect(sweep(NDOTS, { "main.tf": content }).fixed).toHaveLength(1);
  });
});

describe("reporting what it cannot edit", () => {
  const json = (body: object): string => JSON.stringify({ resource: { kubernetes_job: { x: body } } });

  it.each([
    [{ "main.tf": deployment("# holdfast:ignore ndots") }, "its holdfast:ignore comment gives no reason"],
    [
      { "main.tf": `# Generated by Terragrunt. Sig: nIlQXj57tbuaRZEa\n${deployment("")}` },
      "the file is generated: change what generates it",
    ],
    [{ "main.tf.json": json({}) }, "the file is in JSON syntax, which is not edited"],
    [
      { "main.tf": deployment(""), "a_override.tf": resource("kubernetes_deployment", lifecycle("[a]")) },
      "a_override.tf overrides the resource",
    ],
    [{ "main.tf": deployment("", `\n${lifecycle("var.list")}`) }, "ignore_changes is not a plain list"],
  ])("says why not in %j", (files, reason) => {
    const { changes, after } = sweep(NDOTS, files);
    expect(changes).toEqual([]);
    expect(after.violations).toMatchObject([{ fixable: false, reason }]);
  });

  it.each([
    ["# AUTO-GENERATED FILE", true],
    ["// This file was automatically generated.\r", true],
    ["# Generated by scripts/render.py", true],
    [`${"# Licence.\n".repeat(20)}/*\n * The jobs are generated.\n * Do not edit.\n */`, true],
    ["# __generated__ by OpenTofu\n# Please review these resources.", false],
    ["# Auto-generated passwords live in Vault.", false],
  ])("decides whether a file under %j is generated: %s", (header, generated) => {
    const { after } = sweep(NDOTS, { "main.tf": `${header}\n${deployment("# Generated by hand. Do not edit.")}` });
    expect(after.violations).toHaveLength(generated ? 1 : 0);
  });

  it("takes a JSON resource's opt-out from its own comment property", () => {
    const jobs = { x: { "//": 'holdfast:ignore ndots uses the "host" resolver' }, y: { "//": "a note" } };
    const { before } = sweep(NDOTS, { "main.tf.json": JSON.stringify({ resource: { kubernetes_job: jobs } }) });
    expect(before).toMatchObject({
      skipped: [{ address: "kubernetes_job.x", reason: 'it opts out: uses the "host" resolver' }],
      violations: [{ address: "kubernetes_job.y" }],
    });
  });

  it("cannot count dynamic containers", () => {
    const { after } = sweep(ignoring("$pod.container[*].image", ", declared: true"), {
      "main.tf": deployment('dynamic "container" {}'),
    });
    expect(after.violations).toMatchObject([{ reason: "container is a dynamic block" }]);
  });

  it("passes a JSON file or an overridden resource that keeps the rule", () => {
    const { before } = sweep(NDOTS, {
      "a/main.tf.json": json({ lifecycle: { ignore_changes: [DNS] } }),
      "b/main.tf.json": json({ spec: { template: [{ spec: { dns_config: {} } }] } }),
      "c/main.tf": deployment(""),
      "c/override.tf": resource("kubernetes_deployment", lifecycle(`[${DNS}]`)),
    });
    expect(before).toMatchObject({ violations: [], skipped: [{ file: "b/main.tf.json" }] });
  });
});
