import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { orderGraph } from "../../src/fleet/graph.ts";
import { BACKEND, calling, fleetOf, pathsOf, stackIn } from "./fixture.ts";

const unit = (body = ""): string => `include "root" {\n  path = find_in_parent_folders()\n}\n${body}`;
const dependency = (name: string, body = ""): string =>
  `dependency "${name}" {\n  config_path = "../${name}"\n${body}\n}\n`;
const units = (bodies: Record<string, string>): Record<string, string> => ({
  "terragrunt.hcl": "",
  ...Object.fromEntries(Object.entries(bodies).map(([path, body]) => [`${path}/terragrunt.hcl`, unit(body)])),
});

describe("discovery", () => {
  it("finds a backend or cloud block in every kind of module file", () => {
    const fleet = fleetOf({
      "main.tf": BACKEND,
      "cloud/main.tf": "terraform {\n  cloud {}\n}\n",
      "json/main.tf.json": '{"terraform": {"backend": {"local": {}}}}',
      "tofu/main.tofu": BACKEND,
      "with space/日本/main.tf": `\uFEFF${BACKEND.replaceAll("\n", "\r\n")}`,
      "commented/main.tf": `/*\n${BACKEND}*/\n`,
      "hidden/.main.tf": BACKEND,
      "app/.terraform/modules/x/main.tf": BACKEND,
      "unreferenced/main.tf": 'variable "x" {}\n',
    });
    expect(pathsOf(fleet)).toEqual([".", "cloud", "json", "tofu", "with space/日本"]);
  });

  it("takes no module for a stack, even one with a backend", () => {
    const fleet = fleetOf({
      "app/main.tf": BACKEND + calling("../called"),
      "called/main.tf": BACKEND,
      "unit/terragrunt.hcl": 'terraform {\n  source = "../modules//sourced"\n}\n',
      "modules/sourced/main.tf": BACKEND,
    });
    expect(pathsOf(fleet)).toEqual(["app", "unit"]);
  });

  it("takes no directory for a stack that has only a backend for others to link to", () => {
    const linked = { "app/backend.tf": { symlink: "../shared/backend.tf" }, "app/main.tf": "" };
    const files = { ...linked, "shared/backend.tf": `${BACKEND}provider "x" {}\n`, "emptied/main.tf": BACKEND };
    expect(pathsOf(fleetOf(files))).toEqual(["app", "emptied"]);
    expect(pathsOf(fleetOf({ ...files, "shared/main.tf": 'output "x" { value = 1 }\n' }))).toContain("shared");
  });

  it("adds what include names and drops all below what exclude names", () => {
    const fleet = fleetOf({
      "holdfast.yaml": 'include: ["./bootstrap/"]\nexclude: ["stacks/_*"]\n',
      "bootstrap/main.tf": "",
      "stacks/app/main.tf": BACKEND,
      "stacks/_template/inner/main.tf": BACKEND,
    });
    expect(pathsOf(fleet)).toEqual(["bootstrap", "stacks/app"]);
  });

  it("takes neither a shared terragrunt.hcl nor a catalog's template for a unit", () => {
    const fleet = fleetOf({
      ...units({ "live/app": "" }),
      "versions.tf": "",
      "lonely/terragrunt.hcl": "locals {\n  a = 1\n}\n",
      "catalog/db/terragrunt.hcl": 'terraform {\n  source = "git::https://example.com/db?ref=${values.version}"\n}\n',
    });
    expect(pathsOf(fleet)).toEqual(["live/app"]);
  });

  it("keeps a stack whose backend is in a broken file, and keeps its modules from becoming stacks", () => {
    const fleet = fleetOf({
      "app/main.tf": `terraform {\n  backend "local" {\n${calling("../mod")}`,
      "mod/main.tf": BACKEND,
      "other/main.tf": BACKEND,
    });
    expect(pathsOf(fleet)).toEqual(["app", "other"]);
    expect(stackIn(fleet).error).toMatch(/^app\/main\.tf:\d+:\d+: /);
    expect(stackIn(fleet, "other").error).toBeUndefined();
  });

  it("reports a directory whose broken file may have lost its backend, unless it is a module or a sample", () => {
    const broken = 'resource "terraform_data" "x" {\n';
    const fleet = fleetOf({
      "app/main.tf": broken,
      "caller/main.tf": BACKEND + calling("../called"),
      "called/main.tf": broken,
      "modules/unused/main.tf": broken,
      "templates/new/main.tf": broken,
    });
    expect(pathsOf(fleet)).toEqual(["app", "caller"]);
    expect(stackIn(fleet).error).toMatch(/^app\/main\.tf:1:1: /);
  });

  it("keeps a unit with no code in the graph that it is part of", () => {
    const fleet = fleetOf({ "app/terragrunt.hcl": dependency("base"), "base/terragrunt.hcl": "" });
    expect(pathsOf(fleet)).toEqual(["base", "app"]);
  });

  it("keeps the source of a broken unit from becoming a stack", () => {
    const broken = 'terraform {\n  oops\n  source = "../modules//app"\n}\n';
    expect(pathsOf(fleetOf({ "app/terragrunt.hcl": broken, "modules/app/main.tf": BACKEND }))).toEqual(["app"]);
  });

  it.each([
    ["a broken module", { "mod/main.tf": "locals {\n  a = = 1\n}\n" }, /^mod\/main\.tf:2:/],
    ["a missing module", {}, /^app\/main\.tf:4: the source of module "m", \.\.\/mod, is not a directory/],
    ["a module that calls itself", { "mod/main.tf": calling("../mod") }, /calls itself/],
    ["a symlink loop", { mod: { symlink: "loop" }, loop: { symlink: "mod" } }, /^mod is a symlink loop\. Point it/],
    ["a broken var file", { "mod/a.tf": "", "app/terraform.tfvars": "a = [\n" }, /^app\/terraform\.tfvars:/],
  ])("makes %s an error on its stack alone", (_name, files, error) => {
    const fleet = fleetOf({ "app/main.tf": BACKEND + calling("../mod"), "other/main.tf": BACKEND, ...files });
    expect(stackIn(fleet).error).toMatch(error);
    expect(stackIn(fleet, "other").error).toBeUndefined();
  });

  it("warns of a glob in the settings that matches no stack, as one in typographic quotes does", () => {
    const settings = "stacks:\n  - match: “stacks/*”\n  - match: stacks/*";
    const fleet = fleetOf({ "holdfast.yaml": settings, "stacks/vault/main.tf": BACKEND });
    expect(fleet.warnings).toEqual(["holdfast.yaml:2: “stacks/*” matches no stack"]);
  });

  it("warns of a path in the settings that names no stack", () => {
    const fleet = fleetOf({ "holdfast.yaml": "stacks: [{match: valt, apply: manual}]", "vault/main.tf": BACKEND });
    expect(fleet.warnings).toEqual(["holdfast.yaml:1: valt matches no stack; did you mean vault?"]);
  });

  it.each([
    ["stacks: [{ match: [prod/app, prdo/*], workspace: prod }]", [["workspace"]]],
    ["stacks: [{ match: prod, apply: approve, inputs: [x], env: { A: b } }]", [["apply", "env"]]],
    ["stacks: [{ match: prdo, apply: auto, heal: true, dependsOn: [], inputs: [x] }]", undefined],
    ["serve: { windows: [{ kind: deny, match: prdo/* }, { kind: deny }, { match: '!dev/*' }] }", [["deny window"]]],
    ["exclude: [prdo/**, tmp, '**/examples']", [["exclude"]]],
    ["{ exclude: [prod], stacks: [{ match: prod/app, apply: manual }] }", undefined],
  ])("knows what %s fails to restrict", (settings, restricts) => {
    const { unmatched } = fleetOf({ "holdfast.yaml": settings, "prod/app/main.tf": BACKEND });
    expect(unmatched?.map((entry) => entry.restricts)).toEqual(restricts);
  });

  it("leaves out the stacks under another holdfast.yaml, and says so", () => {
    const files = { "my infra/holdfast.yaml": "", "my infra/app/main.tf": BACKEND, "notes/holdfast.yaml": "" };
    expect(fleetOf(files)).toMatchObject({ stacks: [], innerFleets: ["my infra"] });
    expect(fleetOf(files).warnings).toEqual([
      expect.stringMatching(
        /^my infra\/holdfast\.yaml makes another fleet of my infra\/app.* Run `holdfast -C 'my infra'`/,
      ),
    ]);
    expect(fleetOf({ ...files, "holdfast.yaml": "exclude: [my infra]" }).warnings).toEqual([]);
  });

  it("leaves to a person a unit that Terragrunt would skip", () => {
    const fleet = fleetOf(
      units({ app: 'exclude {\n  if = true\n  actions = ["all"]\n}\n', old: "skip = true\n", on: "" }),
    );
    expect(fleet.stacks.map(({ settings }) => settings.apply)).toEqual(["manual", "manual", "auto"]);
  });
});

describe("dependencies", () => {
  it("orders stacks by dependency, dependencies and dependsOn, and then by path", () => {
    const fleet = fleetOf({
      ...units({ a: dependency("b"), b: 'dependencies {\n  paths = ["../c"]\n}\n', c: "", d: "", e: "" }),
      "holdfast.yaml": "stacks: [{match: '*', dependsOn: e}]",
    });
    expect(pathsOf(fleet)).toEqual(["e", "c", "b", "a", "d"]);
  });

  const MOCKS = "mock_outputs = { id = 1 }";
  const READ = "inputs = { id = dependency.db.outputs.id }\n";
  it.each([
    ["named outputs", "", READ, ["id"], "never"],
    ["all outputs", "", "inputs = dependency.db.outputs\n", "all", "never"],
    ["an output chosen by an expression", "", "inputs = { a = dependency.db.outputs[local.k] }\n", "all", "never"],
    ["mocks that nothing reads", MOCKS, "", [], "never"],
    ["mocks", MOCKS, READ, ["id"], "when-missing"],
    ["mocks for validate", `${MOCKS}\nmock_outputs_allowed_terraform_commands = ["validate"]`, READ, ["id"], "never"],
    ["skip_outputs", "skip_outputs = true", "", [], "never"],
    ["skip_outputs with mocks", `skip_outputs = true\n${MOCKS}`, READ, [], "always"],
  ])("knows what a unit consumes with %s", (_name, block, rest, consumes, mocks) => {
    const fleet = fleetOf(units({ app: dependency("db", block) + rest, db: "" }));
    expect(stackIn(fleet).dependencies).toEqual([{ path: "db", consumes, mocks }]);
  });

  it.each([
    ['"plan"', true],
    ['"plan", "apply"', false],
    ['"validate"', false],
  ])("with skip_outputs and mocks for %s, refuses the unit: %s", (commands, refused) => {
    const block = `skip_outputs = true\n${MOCKS}\nmock_outputs_allowed_terraform_commands = [${commands}]`;
    const { error = "" } = stackIn(fleetOf(units({ app: dependency("db", block) + READ, db: "" })));
    expect(error.includes("not allowed for apply")).toBe(refused);
  });

  const strategy = (name: string): string => `mock_outputs_merge_strategy_with_state = "${name}"`;
  it.each([
    ["", "outputs", undefined],
    [strategy("no_merge"), "outputs", undefined],
    [strategy("shallow"), "outputs", ["id", "net"]],
    ["mock_outputs_merge_with_state = true", "outputs", ["id", "net"]],
    [strategy("shallow"), "outputs.net.a", ["net"]],
    [strategy("deep_map_only"), "outputs", ["id", "net.a", "net.b"]],
    [strategy("deep_map_only"), "outputs.net", ["net.a", "net.b"]],
    [strategy("deep_map_only"), 'outputs.net["a"].x', ["net.a"]],
  ])("knows which mocks are merged into real outputs with `%s`, reading %s", (setting, read, merged) => {
    const block = dependency("db", `mock_outputs = { id = 1, net = { a = 1, b = 2 } }\n${setting}`);
    const fleet = fleetOf(units({ app: `${block}inputs = { a = dependency.db.${read} }\n`, db: "" }));
    expect(stackIn(fleet).dependencies[0]?.merged?.map((keys) => keys.join("."))).toEqual(merged);
  });

  it("adds up the mocks of a deep include, and refuses unknown ones that are merged and read whole", () => {
    const all = "inputs = dependency.db.outputs\n";
    const include = 'include {\n  path = "../common.hcl"\n  merge_strategy = "deep"\n}\n';
    const fleet = fleetOf({
      "common.hcl": dependency("db", `${MOCKS}\n${strategy("shallow")}`),
      ...units({
        app: include + dependency("db", "mock_outputs = { url = 1 }") + all,
        unknown: dependency("db", `mock_outputs = jsondecode(run_cmd("echo", "{}"))\n${strategy("shallow")}`) + all,
        db: "",
      }),
    });
    expect(stackIn(fleet).dependencies[0]?.merged).toEqual([["id"], ["url"]]);
    expect(stackIn(fleet, "unknown").error).toContain("name each output that the unit reads");
  });

  it("sees outputs that come through an included or a read file", () => {
    const fleet = fleetOf({
      ...units({
        app: 'include "db" {\n  path = "../db.hcl"\n}\ninputs = { a = dependency.db.outputs.host }\n',
        reader: 'locals {\n  c = read_terragrunt_config("../deps/db.hcl")\n}\ninputs = local.c.dependency.db.outputs\n',
        db: "",
      }),
      "db.hcl": dependency("db"),
      "deps/db.hcl": dependency("db"),
    });
    expect(stackIn(fleet).dependencies).toMatchObject([{ path: "db", consumes: ["host"] }]);
    expect(stackIn(fleet, "reader").dependencies).toMatchObject([{ path: "db", consumes: "all" }]);
  });

  it("lets dependsOn consume outputs only in a stack that reads remote state", () => {
    const remote = `${BACKEND}data "terraform_remote_state" "db" {}\n`;
    const fleet = fleetOf({
      "holdfast.yaml": "stacks: [{match: [app, plain], dependsOn: ../db}]",
      "app/main.tf": remote,
      "plain/main.tf": BACKEND,
      "unlinked/main.tf": remote,
      "db/main.tf": BACKEND,
    });
    expect(stackIn(fleet).dependencies).toMatchObject([{ path: "db", consumes: "all" }]);
    expect(stackIn(fleet, "plain").dependencies).toMatchObject([{ path: "db", consumes: [] }]);
    expect(stackIn(fleet, "unlinked").dependencies).toEqual([]);
    expect(fleet.warnings).toEqual([]);
  });

  it("prints a cycle on the stacks in it, and still orders the rest", () => {
    const fleet = fleetOf(units({ a: dependency("b"), b: dependency("c"), c: dependency("a"), d: dependency("a") }));
    expect(stackIn(fleet, "a").error).toBe("dependency cycle: a -> b -> c -> a");
    expect(stackIn(fleet, "d")).not.toHaveProperty("error");
    expect(pathsOf(fleet)).toEqual(["a", "b", "c", "d"]);
  });

  it("explains a dependency that is missing, excluded or not known", () => {
    const fleet = fleetOf({
      ...units({
        slip: dependency("valt"),
        ordered: dependency("vault"),
        reading: `${dependency("vault")}inputs = dependency.vault.outputs\n`,
        mocked: `${dependency("vault", MOCKS)}inputs = dependency.vault.outputs\n`,
        computed: 'dependency "x" {\n  config_path = run_cmd("pwd")\n}\n',
        named: 'dependency "x" {\n  config_path = run_cmd("pwd")\n}\ninputs = dependency.x.outputs\n',
        vault: "",
      }),
      "holdfast.yaml": "exclude: vault\nstacks: [{match: named, dependsOn: ordered}]",
    });
    expect(stackIn(fleet, "slip").error).toMatch(/^slip\/terragrunt\.hcl:4: the dependency valt is not a stack/);
    expect(stackIn(fleet, "ordered")).not.toHaveProperty("error");
    expect(stackIn(fleet, "reading").outsideUpstreams).toEqual(["vault"]);
    expect(stackIn(fleet, "mocked").error).toContain("mock_outputs cannot be told from real ones");
    expect(stackIn(fleet, "computed").error).toContain("name the stack under dependsOn");
    expect(stackIn(fleet, "named").dependencies).toMatchObject([{ path: "ordered", consumes: "all" }]);
  });

  it("orders any graph, and drops only edges that lie on a cycle", () => {
    const nodes = [..."abcdefg"];
    const edges = fc.array(fc.subarray(nodes, { maxLength: 2 }), { minLength: 7, maxLength: 7 });
    const property = fc.property(edges, (lists) => {
      const graph = new Map(nodes.map((node, index) => [node, lists[index] ?? []]));
      const reaches = (from: string, to: string): boolean => {
        const reached = new Set([from]);
        for (const node of reached) for (const next of graph.get(node) ?? []) reached.add(next);
        return reached.has(to);
      };
      const { order, cycles } = orderGraph(graph);
      expect(order.toSorted()).toEqual(nodes);
      for (const [node, upstream] of graph) {
        expect(cycles.has(node)).toBe(upstream.some((other) => reaches(other, node)));
        for (const other of upstream.filter((one) => !reaches(one, node))) {
          expect(order.indexOf(other)).toBeLessThan(order.indexOf(node));
        }
      }
      for (const way of cycles.values()) {
        for (const [index, next] of way.slice(1).entries()) expect(graph.get(way[index] ?? "")).toContain(next);
      }
    });
    fc.assert(property, { seed: 7, numRuns: 200 });
  });
});
