// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's and a shell's
import { describe, expect, it } from "vitest";
import { proposeSettings } from "../../src/fleet/propose.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import { type Files, temporaryDirectory, writeFiles } from "../support/index.ts";
import { BACKEND, fleetOf, pathsOf, stackIn, using } from "./fixture.ts";

const PARTIAL = 'terraform {\n  backend "s3" {}\n}\n';
const BY_WORKSPACE = using("terraform.workspace");

/** What `init` proposes, and the fleet under those settings. */
function init(files: Files) {
  const directory = temporaryDirectory();
  writeFiles(directory, files);
  const { text, notes } = proposeSettings(directoryTree(directory), {});
  const fleet = fleetOf({ ...files, "holdfast.yaml": text });
  const errors = [...fleet.stacks.flatMap(({ error }) => error ?? []), ...(fleet.warnings ?? [])];
  return { text, notes: notes.join("\n"), fleet, errors, of: (path: string) => stackIn(fleet, path).settings };
}

function forBoth(pattern: string, content = (_name: string) => 'size = "x"'): Files {
  return Object.fromEntries(["prod", "dev"].map((name) => [pattern.replaceAll("*", name), content(name)]));
}

describe("environments", () => {
  it.each([
    "*.tfvars",
    "config/*.tfvars.json",
    "terraform.*.tfvars",
    "vars/*-terraform.tfvars",
    "envs/*/terraform.tfvars",
    "envs/*/*.tfvars",
    "../environments/*/app.tfvars",
  ])("are found in %s", (layout) => {
    const content = () => (layout.endsWith("json") ? '{"size": "x"}' : '\uFEFFsize = "x"\r\n');
    const { fleet, errors, of } = init({
      "app/main.tf": `${BY_WORKSPACE}variable "size" {}\n`,
      ...forBoth(`app/${layout}`, content),
    });
    expect([pathsOf(fleet), errors]).toEqual([["app@dev", "app@prod"], []]);
    expect(of("app@dev")).toMatchObject({ workspace: "dev", varFiles: [layout.replaceAll("*", "dev")] });
  });

  it.each(["*.s3.tfbackend", "backends/*.hcl", "backend-*.tfvars", "envs/*/backend.conf"])(
    "get their backends from %s",
    (layout) => {
      const { notes, errors, of } = init({
        "app/main.tf": PARTIAL,
        "app/common.tfvars": "",
        ...forBoth("app/*.tfvars"),
        ...forBoth(`app/${layout}`, (name) => `bucket = "b"\nkey = "${name}"`),
      });
      expect([notes, errors]).toEqual(["", []]);
      const { workspace, varFiles, backendConfig, apply } = of("app@prod");
      expect([workspace, varFiles, backendConfig, apply]).toEqual([
        undefined,
        ["common.tfvars", "prod.tfvars"],
        [layout.replace("*", "prod")],
        "auto",
      ]);
    },
  );

  it.each<[string, Files, string, string]>([
    [
      "a key that only a Makefile knows",
      { "app/main.tf": PARTIAL, Makefile: "init:\n\ttofu init -backend-config=key=$(ENV)\n" },
      "only Makefile:2 knows its backend settings",
      "manual",
    ],
    ["no sign of where the states lie", { "app/main.tf": BACKEND }, "workspaces are a guess", "approve"],
    [
      "a missing backend file",
      { "app/main.tf": PARTIAL, "app/dev.tfbackend": 'key = "dev"' },
      "no backend file fits prod",
      "manual",
    ],
  ])("apply nothing unasked with %s", (_case, files, note, apply) => {
    const { notes, text, of } = init({ ...files, ...forBoth("app/*.tfvars") });
    expect([notes, text]).toEqual(Array(2).fill(expect.stringContaining(note)));
    expect(of("app@prod").apply).toBe(apply);
  });

  it("need no workspace where the backend goes by a variable", () => {
    const { notes, errors, of } = init({
      "app/main.tf": 'variable "name" {}\nterraform {\n  backend "local" { path = "${var.name}.tfstate" }\n}\n',
      ...forBoth("app/*.tfvars", (name) => `name = "${name}"`),
    });
    expect([notes, errors, of("app@dev").workspace]).toEqual(["", [], undefined]);
  });

  it("are the workspaces on disk, also with no backend and at the fleet's root", () => {
    const { fleet, errors } = init({ "main.tf": "", ...forBoth("terraform.tfstate.d/*/terraform.tfstate") });
    expect([pathsOf(fleet), errors]).toEqual([[".@dev", ".@prod"], []]);
  });

  it("are not samples, secrets, or the parts of one configuration", () => {
    const { fleet, notes } = init({
      "app/main.tf": BACKEND,
      "app/prod.example.tfvars": "a = 1",
      "app/secrets.tfvars": "a = 1",
      "app/network.tfvars": "b = 1",
      "app/disks.tfvars": "c = 1",
      "app/tests/dev.tfvars": "a = 1",
    });
    expect([pathsOf(fleet), notes]).toEqual([["app"], expect.stringContaining("disks.tfvars, network.tfvars")]);
  });
});

it("lists all of 25 roots with no backend", () => {
  const names = Array.from({ length: 25 }, (_, index) => `root${index}`);
  const { text } = init(Object.fromEntries(names.map((name) => [`${name}/main.tf`, ""])));
  expect(text.match(/^# {2}- root\d+$/gm)).toHaveLength(25);
});

describe("atlantis.yaml", () => {
  it("takes only the directories that a glob in dir fits", () => {
    const { fleet, errors } = init({
      "atlantis.yaml": 'projects: [{dir: "live/*"}]',
      ...Object.fromEntries(["live/a", "live/b", "retired"].map((name) => [`${name}/main.tf`, BACKEND])),
      "modules/web/main.tf": "",
    });
    expect([pathsOf(fleet), errors]).toEqual([["live/a", "live/b"], []]);
  });

  it("gives the same stacks in the same order", () => {
    const { fleet, notes, errors, of } = init({
      "atlantis.yaml": `version: 3
automerge: true
projects:
  - &app
    name: app-staging
    dir: ./app/
    workspace: staging
    terraform_version: v1.10
    execution_order_group: 2
    autoplan: {when_modified: ["*.tf*", "../modules/**/*.tf", "../data/*.csv"]}
  - {<<: *app, name: app-production, workspace: production, depends_on: [app-staging], apply_requirements: [approved]}
  - {dir: net, execution_order_group: 1, terraform_distribution: opentofu, workflow: elsewhere}
  - {dir: gone}
`.replaceAll("\n", "\r\n"),
      ...Object.fromEntries(["app", "net", "other"].map((name) => [`${name}/main.tf`, BACKEND])),
      "app/env/staging.tfvars": "",
      "data/users.csv": "",
    });
    expect(errors).toEqual([]);
    expect(fleet.stacks.map(({ path, dependencies }) => [path, ...dependencies.map((one) => one.path)])).toEqual([
      ["net"],
      ["app@staging", "net"],
      ["app@production", "app@staging", "net"],
    ]);
    expect(fleet.stacks.map(({ settings }) => settings.apply)).toEqual(Array(3).fill("approve"));
    expect(of("app@staging")).toMatchObject({
      workspace: "staging",
      engineVersion: "1.10",
      varFiles: ["env/staging.tfvars"],
    });
    expect([fleet.settings.engine, of("net").engine]).toEqual(["terraform", "tofu"]);
    const inputs = stackIn(fleet, "app@production").inputs.map(({ name }) => name);
    expect([inputs.includes("data/users.csv"), inputs.includes("app/env/staging.tfvars")]).toEqual([true, false]);
    for (const text of ["gone: left out", "apply_requirements", "automerge", "workflow elsewhere is not in"])
      expect(notes).toContain(text);
  });

  it("takes files and variables from workflows, and lists the other steps", () => {
    const { fleet, notes, errors, of } = init({
      "atlantis.yaml": `version: 3
projects:
  - {name: app-eu, dir: app, workflow: steps}
  - {name: app-us, dir: app, workflow: scripts, branch: /^release$/}
workflows:
  steps:
    plan:
      steps:
        - env: {name: REGION, value: eu}
        - env: {name: TOKEN, command: cat token}
        - env: {name: WHO, command: "whois $PULL_AUTHOR"}
        - init: {extra_args: ['-backend-config="key=\${PROJECT_NAME}"', -backend-config, bucket=b]}
        - plan: {extra_args: [-var-file, $REGION.tfvars, "-var 'role=a b'", -lock=false, -target=x.y]}
        - run: tflint
  scripts:
    plan:
      steps:
        - run: rm -rf .terraform && tofu init -input=false -backend-config=us.tfbackend
        - run: tofu plan -var-file=us.tfvars -out $PLANFILE
    apply:
`,
      "app/main.tf": PARTIAL,
      "app/terraform.tfvars": 'role = "mine"',
      "app/eu.tfvars": "",
      "app/us.tfvars": "",
      "app/us.tfbackend": 'bucket = "b"\nkey = "us"',
    });
    expect([pathsOf(fleet), errors]).toEqual([["app@eu", "app@us"], []]);
    expect(of("app@eu")).toMatchObject({
      varFiles: ["eu.tfvars"],
      backendConfig: ["key=app-eu", "bucket=b"],
      env: { REGION: "eu", TF_VAR_role: "a b", TF_CLI_ARGS_plan: "'-var=role=a b'" },
      envFrom: { TOKEN: "cat token" },
    });
    const us = { engine: "tofu", varFiles: ["us.tfvars"], backendConfig: ["us.tfbackend"], apply: "manual" };
    expect(of("app@us")).toMatchObject(us);
    expect(notes.split("\n")).toEqual([
      "app@eu: not carried over: the variable WHO",
      "app@eu: not carried over: the option -target=x.y",
      "app@eu: not carried over: the step `tflint`",
      "app@us: it is manual, since Atlantis runs it only for the branches /^release$/",
    ]);
  });

  it("with no projects leaves the stacks to be found", () => {
    const { fleet, of } = init({
      "atlantis.yaml": "version: 3\nautodiscover: {ignore_paths: [old/**]}\n",
      "app/main.tf": BACKEND,
      "old/db/main.tf": BACKEND,
    });
    expect([pathsOf(fleet), of("app").apply]).toEqual([["app"], "approve"]);
  });

  it.each([
    ["projects:\n  - dir: a\n  - name: b\n", /^atlantis\.yaml:3: projects\[1\]\.dir/],
    ["version: 3\nprojects: [\n", /^atlantis\.yaml:\d: /],
  ])("says where %j is wrong", (text, message) => {
    expect(() => init({ "atlantis.yaml": text })).toThrow(message);
  });
});
