import { describe, expect, it } from "vitest";
import { loadFleet } from "../../src/fleet/load.ts";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import { openRepository } from "../../src/git/repository.ts";
import { workTree } from "../../src/git/work-tree.ts";
import type { Finding } from "../../src/ledger/drift-records.ts";
import { addRules } from "../../src/rules/from-drift/add-rules.ts";
import { type Proposal, proposeRules } from "../../src/rules/from-drift/propose.ts";
import { createRepository, type Files, temporaryDirectory, writeFiles } from "../support/index.ts";
import { nested, resource } from "./sweep.ts";

const BACKEND = 'terraform {\n  backend "local" {}\n}\n';
const DNS = "spec[0].template[0].spec[0].dns_config";
const IMAGE = "spec[0].template[0].spec[0].container[0].image";
const deployment = (name = "x"): string =>
  resource("kubernetes_deployment", nested("spec.template.spec.container", 'image = "a:1"'), name);

function finding(address: string, path: string, more: Partial<Finding> = {}): Finding {
  return { address, type: "", path, cause: "admission", actor: "ndots", evidence: "", firstSeen: "", ...more };
}

function propose(
  files: Files,
  findings: Record<string, Finding[]>,
  accept: string[] = [],
): Proposal & { paths: string[] } {
  const directory = temporaryDirectory();
  writeFiles(directory, files);
  const tree = directoryTree(directory);
  const proposal = proposeRules(tree, loadFleet(tree, { env: {} }), new Map(Object.entries(findings)), accept);
  return { ...proposal, paths: proposal.changes.map(({ path }) => path) };
}

const settingsOf = ({ rules }: Proposal): unknown[] => rules.map((rule) => rule.settings);
const stamped = finding("kubernetes_deployment.x", DNS, { found: '{"options":[{"name":"ndots","value":"2"}]}' });

describe("reach", () => {
  it("makes one rule of a stamp that every workload shows", () => {
    const proposal = propose(
      { "a/main.tf": BACKEND + deployment(), "b/main.tf": BACKEND + resource("kubernetes_cron_job_v1", "") },
      { a: [stamped], b: [finding("kubernetes_cron_job_v1.x", `spec[0].job_template[0].${DNS}`)] },
    );
    expect(settingsOf(proposal)).toEqual([
      {
        id: "ndots-dns-config",
        match: { type: ["workload"] },
        ignoreChanges: ["$pod.dns_config"],
        comment: "ndots-dns-config: dns_config set by ndots",
      },
    ]);
    expect(proposal.paths).toEqual(["holdfast.yaml", "a/main.tf", "b/main.tf"]);
    expect(proposal.message).toContain("(2 resources in 2 files)");
  });

  it("finds the block of a deployment in its directory", () => {
    const settings = "stacks:\n  - match: a\n    deployments:\n      staging: { workspace: staging }\n";
    const files = { "holdfast.yaml": settings, "a/main.tf": BACKEND + deployment() };
    const { paths, unresolved } = propose(files, { "a@staging": [stamped] });
    expect({ paths, unresolved }).toEqual({ paths: ["holdfast.yaml", "a/main.tf"], unresolved: [] });
  });

  it.each([
    [{ "b/main.tf": BACKEND + resource("kubernetes_job", "") }, {}],
    [{ "b/main.tf": BACKEND + deployment() }, { files: ["a (1)/main.tf"] }],
    [{ "a (1)/main.tf": BACKEND + deployment() + deployment("y") }, { files: ["a (1)/main.tf"], name: ["x"] }],
  ])("goes no further than the evidence, beside %j", (others, narrowing) => {
    const { rules, fixed } = propose({ "a (1)/main.tf": BACKEND + deployment(), ...others }, { "a (1)": [stamped] });
    expect(rules.map((rule) => rule.settings.match)).toEqual([{ type: ["kubernetes_deployment"], ...narrowing }]);
    expect(fixed).toMatchObject([{ file: "a (1)/main.tf", address: "kubernetes_deployment.x" }]);
  });

  it.each(["[a]", "{a,b}", "!a", "a+(b|c)", '"a"', "@(a)*"])("names the directory %s and no other", (stack) => {
    const content = BACKEND + deployment();
    const { paths } = propose({ [`${stack}/main.tf`]: content, "a/main.tf": content }, { [stack]: [stamped] });
    expect(paths).toEqual(["holdfast.yaml", `${stack}/main.tf`]);
  });

  it("splits a rule whose files and names together would overreach", () => {
    const both = BACKEND + deployment() + deployment("y");
    const { fixed } = propose(
      { "a/main.tf": both, "b/main.tf": both },
      { a: [stamped], b: [finding("kubernetes_deployment.y", DNS)] },
    );
    expect(fixed.map(({ file, address }) => `${file} ${address}`)).toEqual([
      "a/main.tf kubernetes_deployment.x",
      "b/main.tf kubernetes_deployment.y",
    ]);
  });

  it("edits the module that defines the resource, also behind a Terragrunt source", () => {
    const address = 'module.outer["a.b"].module.inner.kubernetes_deployment.x[0]';
    const { paths, unresolved } = propose(
      {
        "live/a/terragrunt.hcl": 'terraform {\n  source = "../../code//root"\n}\n',
        "code/root/main.tf": 'module "outer" {\n  source = "../outer"\n}\nmodule "far" {\n  source = "a/b/c"\n}\n',
        "code/outer/main.tf": `module "inner" {\n  source = "./inner/"\n}\n${deployment()}`,
        "code/outer/inner/app.tf": deployment(),
      },
      { "live/a": [finding(address, DNS), finding("module.far.kubernetes_deployment.x", DNS)] },
    );
    expect(paths).toEqual(["holdfast.yaml", "code/outer/inner/app.tf"]);
    expect(unresolved).toMatchObject([{ stack: "live/a", reason: "module far is not in this repository" }]);
  });
});

describe("remedies", () => {
  const files = { "a/main.tf": BACKEND + deployment() };

  it("ignores single keys, never a whole map", () => {
    const whole = (more: Partial<Finding>): Proposal =>
      propose(files, { a: [finding(stamped.address, "metadata[0].labels", more)] });
    expect(settingsOf(whole({ wanted: '{"app":"a"}', found: '{"app":"a","x/one":"1","two":"2"}' }))).toMatchObject([
      { ignoreChanges: ['metadata[0].labels["two"]', 'metadata[0].labels["x/one"]'] },
    ]);
    expect(whole({ found: "(sensitive)" })).toMatchObject({
      changes: [],
      unresolved: [{ reason: expect.stringContaining("whole map") }],
    });
  });

  it("does not take a block for a map", () => {
    const added = finding(stamped.address, "spec[0].template[0].spec[0].security_context", {
      found: '{"runAsUser":1}',
    });
    expect(settingsOf(propose(files, { a: [added] }))).toMatchObject([{ ignoreChanges: ["$pod.security_context"] }]);
  });

  it.each(["manual", "deleted", "normalized", "unstable", "unknown"] as const)("makes no rule of %s drift", (cause) => {
    expect(propose(files, { a: [{ ...stamped, cause }] })).toMatchObject({
      changes: [],
      offers: [],
      unresolved: [],
      message: "",
    });
  });

  it("offers to give up a field that git sets, and does so only when that is accepted", () => {
    const findings = { a: [finding(stamped.address, IMAGE, { cause: "controller", actor: "keel", wanted: '"a:1"' })] };
    expect(propose(files, findings)).toMatchObject({ changes: [], offers: [{ id: "keel-image" }] });
    expect(() => propose(files, findings, ["keel-imag"])).toThrow("no rule keel-imag is on offer");
    const accepted = propose(files, findings, ["keel-image"]);
    expect(settingsOf(accepted)).toMatchObject([{ ignoreChanges: ["$pod.container[0].image"], declared: true }]);
    expect(accepted).toMatchObject({ offers: [], paths: ["holdfast.yaml", "a/main.tf"] });
  });

  it("forces conflicts for the kind that has them, and picks a decoded manifest by file and name", () => {
    const manifest = (value: string, name: string): string =>
      resource("kubernetes_manifest", `manifest = ${value}`, name);
    const conflict = (name: string, kind: string): Finding =>
      finding(`kubernetes_manifest.${name}`, "manifest.spec.a", {
        cause: "conflict",
        object: { apiVersion: "v1", kind, name },
      });
    const plain = BACKEND + manifest('{ kind = "Secret" }', "x") + manifest('{ kind = "Other" }', "y");
    expect(settingsOf(propose({ "a/main.tf": plain }, { a: [conflict("x", "Secret")] }))).toMatchObject([
      {
        id: "secret-conflicts",
        match: { where: { "manifest.kind": "Secret" } },
        set: { "field_manager.force_conflicts": true },
      },
    ]);
    const decoded = propose(
      { "a/main.tf": plain + manifest("yamldecode(var.a)", "z") },
      { a: [conflict("z", "Issuer")] },
    );
    expect(decoded).toMatchObject({ fixed: [{ address: "kubernetes_manifest.z" }], after: { violations: [] } });
  });

  describe("for a manifest's other fields", () => {
    const widget = (rest = ""): Files => ({
      "a/main.tf":
        BACKEND + resource("kubernetes_manifest", `manifest = { kind = "Widget", spec = { size = 1 } }${rest}`),
    });
    const on = (path: string, more: Partial<Finding> = {}): Finding =>
      finding("kubernetes_manifest.x", `manifest.${path}`, {
        object: { apiVersion: "v1", kind: "Widget", name: "x" },
        ...more,
      });

    it("makes one list of computed fields, which repeats the provider's default", () => {
      const proposal = propose(widget(), { a: [on("spec.colour"), on("spec.ports[0].name")] });
      const computed = ["metadata.annotations", "metadata.labels", "spec.colour", "spec.ports[0].name"];
      expect(settingsOf(proposal)).toMatchObject([
        { match: { where: { "manifest.kind": "Widget" } }, set: { computed_fields: computed } },
      ]);
      expect(proposal.changes[1]?.after).toContain(`computed_fields = ["${computed.join('", "')}"]`);
    });

    it("adds only the key to a list of the resource's own", () => {
      const { changes } = propose(widget('\ncomputed_fields = ["spec.a"]'), { a: [on('metadata.labels["x/y"]')] });
      expect(changes[1]?.after).toContain('computed_fields = ["spec.a", "metadata.labels[\\"x/y\\"]"]');
    });

    it("only offers a field that the manifest sets", () => {
      const proposal = propose(widget(), { a: [on("spec.size", { wanted: "1", found: "2" })] });
      expect(proposal).toMatchObject({ changes: [], offers: [{ id: "ndots-size" }] });
    });
  });

  it("establishes a rule that is already there instead of adding its twin, and honours an opt-out of it", () => {
    const settings = { "holdfast.yaml": "rules:\n  - preset: kyverno-ndots\n" };
    expect(propose({ ...files, ...settings }, { a: [stamped] })).toMatchObject({ rules: [], paths: ["a/main.tf"] });
    const excused = { "a/main.tf": `${BACKEND}# holdfast:ignore kyverno-ndots we want to see it\n${deployment()}` };
    expect(propose({ ...excused, ...settings }, { a: [stamped] })).toMatchObject({
      changes: [],
      unresolved: [{ reason: "it opts out of the rule kyverno-ndots" }],
    });
  });
});

describe("adding to holdfast.yaml", () => {
  const ENTRY = "- preset: keel\n";

  it.each([
    ["", `rules:\n  ${ENTRY}`],
    ["# only a comment", `# only a comment\nrules:\n  ${ENTRY}`],
    ["\uFEFFengine:   tofu # ours\r\n", "\uFEFFengine:   tofu # ours\r\nrules:\r\n  - preset: keel\r\n"],
    [
      "rules:\n- preset: metallb # a\n\n# next\nengine: tofu\n",
      `rules:\n- preset: metallb # a\n${ENTRY}\n# next\nengine: tofu\n`,
    ],
    ["rules:\n    - {preset: metallb}", `rules:\n    - {preset: metallb}\n    ${ENTRY}`],
    ["rules: [] # none yet\nengine: tofu\n", `rules: # none yet\n  ${ENTRY}engine: tofu\n`],
    ["rules:\nengine: tofu\n", `rules:\n  ${ENTRY}engine: tofu\n`],
    ["rules: # later\n  # - preset: metallb\n", `rules: # later\n  ${ENTRY}  # - preset: metallb\n`],
    ["rules: [{ preset: metallb }]\n", 'rules: [{ preset: metallb }, {"preset":"keel"}]\n'],
    ['{"engine": "tofu"}', '{"rules": [{"preset":"keel"}], "engine": "tofu"}'],
  ])("keeps the rest of %j", (before, after) => {
    expect(addRules(before, [{ preset: "keel" }])).toBe(after);
    expect(parseSettings(after).rules.at(-1)).toEqual({ preset: "keel" });
  });

  it("hands the rules over where the list is an alias", () => {
    expect(() => addRules("x-r: &r [{ preset: metallb }]\nrules: *r\n", [{ preset: "keel" }])).toThrow(
      "cannot be added",
    );
  });
});

describe("a module that check does not read", () => {
  const RULE = 'rules: [{ id: ndots, match: { type: workload }, ignoreChanges: ["$pod.dns_config"] }]\n';
  const app = `${BACKEND}module "m" {\n  source = "../../lib"\n}\n`;

  async function proposeIn(root: string): Promise<Proposal> {
    const tree = await workTree(await openRepository(root, process.env));
    const findings = new Map([["app", [{ ...stamped, address: `module.m.${stamped.address}` }]]]);
    return proposeRules(tree, loadFleet(tree, { env: {} }), findings);
  }

  it("gets the rule that exists already, if it lies above the fleet's root", async () => {
    const repo = createRepository({
      "infra/holdfast.yaml": RULE,
      "infra/app/main.tf": app,
      "lib/main.tf": deployment(),
    });
    expect(await proposeIn(repo.path("infra"))).toMatchObject({ rules: [], changes: [{ path: "../lib/main.tf" }] });
  });

  it("is reported and not edited, with or without a rule, if it lies in a submodule", async () => {
    const repo = createRepository({ "infra/app/main.tf": app });
    const library = createRepository({ "main.tf": deployment() });
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.dir, "lib");
    for (const settings of ["", RULE]) {
      repo.commit({ "infra/holdfast.yaml": settings });
      expect(await proposeIn(repo.path("infra"))).toMatchObject({
        changes: [],
        unresolved: [{ reason: "its block is in the submodule ../lib: change it in that repository" }],
      });
    }
  });
});
