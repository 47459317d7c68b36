import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { sha256 } from "../../src/base/digest.ts";
import { loadFleet } from "../../src/fleet/load.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import { createRepository, type Files, temporaryDirectory, writeFiles } from "../support/index.ts";
import { BACKEND, calling, fleetAt, fleetOf, inputsOf, moves, stackIn, using } from "./fixture.ts";

const DATA: Files = {
  "app/a.txt": "a",
  "app/b.txt": "b",
  "app/files/one.json": "{}",
  "app/files/deep/two.json": "{}",
  "app/README.md": "",
  "shared/c.txt": "c",
};

/** The inputs beyond module files, for a stack in which nothing had to widen. */
function reads(files: Files, env: NodeJS.ProcessEnv = {}): string[] {
  const stack = stackIn(fleetOf({ ...DATA, ...files }, env));
  expect({ error: stack.error, widenings: stack.widenings }).toEqual({ error: undefined, widenings: [] });
  return inputsOf(stack).filter((name) => !/\.(tf|tofu)(\.json)?$/.test(name));
}

const resource = (body: string): string => `${BACKEND}resource "terraform_data" "x" {\n${body}\n}\n`;

describe("files that HCL reads", () => {
  it.each([
    ['file("a.txt")', ["app/a.txt"]],
    ['filesha256("${path.module}/a.txt")', ["app/a.txt"]],
    ['filebase64("${path.root}/../shared/c.txt")', ["shared/c.txt"]],
    ['file("${path.cwd}/a.txt")', ["app/a.txt"]],
    ['file(abspath(format("%s/%s.txt", path.module, "b")))', ["app/b.txt"]],
    ['true ? file("a.txt") : file("b.txt")', ["app/a.txt", "app/b.txt"]],
    ['file(data.x.y.z ? "a.txt" : "b.txt")', ["app/a.txt", "app/b.txt"]],
    ['[for name in ["a", "b"] : file("${name}.txt")]', ["app/a.txt", "app/b.txt"]],
    ['"%{for name in ["b"]}${file("${name}.txt")}%{endfor}"', ["app/b.txt"]],
    ['[for f in fileset("files", "*.json") : file("files/${f}")]', ["app/files/one.json"]],
    ['fileset(path.module, "**/*.{json,yaml}")', ["app/files/deep/two.json", "app/files/one.json"]],
    ['fileset(path.module, "../shared/[!d].txt")', ["shared/c.txt"]],
    ['file("${file("b.txt")}/../a.txt")', ["app/a.txt", "app/b.txt"]],
    ["file(null)", []],
  ])("follows %s", (expression, expected) => {
    expect(reads({ "app/main.tf": using(expression) })).toEqual(expected);
  });

  it.each<[string, Files, string[]]>([
    [
      "locals",
      { "app/main.tf": using("file(local.a)", 'locals {\n a = "${local.b}.txt"\n b = "b"\n}') },
      ["app/b.txt"],
    ],
    [
      "each.value",
      { "app/main.tf": resource('for_each = fileset(path.module, "?.txt")\ninput = file(each.value)') },
      ["app/a.txt", "app/b.txt"],
    ],
    [
      "count.index",
      { "app/main.tf": resource('count = 1\ninput = file(["a.txt", "b.txt"][count.index])') },
      ["app/a.txt"],
    ],
    [
      "a dynamic block",
      {
        "app/main.tf": resource(
          'dynamic "d" {\nfor_each = ["b.txt"]\niterator = i\ncontent {\nv = file(i.value)\n}\n}',
        ),
      },
      ["app/b.txt"],
    ],
    [
      "a list in a YAML file",
      { "app/main.tf": using('[for f in yamldecode(file("l.yaml")).files : file(f)]'), "app/l.yaml": "files: [b.txt]" },
      ["app/b.txt", "app/l.yaml"],
    ],
    [
      "a template that reads a file",
      { "app/main.tf": using('templatefile("t.tpl", { name = "a" })'), "app/t.tpl": '${file("${name}.txt")}' },
      ["app/a.txt", "app/t.tpl"],
    ],
    [
      "modules two deep, where a bare path starts from the root",
      {
        "app/main.tf": BACKEND + calling("../outer"),
        "outer/main.tf": calling("./inner"),
        "outer/inner/main.tf": 'locals {\n a = [file("${path.module}/d.txt"), file("a.txt")]\n}',
        "outer/inner/d.txt": "",
        "outer/inner/a.txt": "",
      },
      ["app/a.txt", "outer/inner/d.txt"],
    ],
    [
      "the arguments of each instance of a module",
      {
        "app/main.tf": BACKEND + calling("../mod", 'for_each = toset(["a", "b"])\nname = "${each.key}.txt"'),
        "mod/main.tf": 'variable "name" {}\nlocals {\n a = file(var.name)\n}',
      },
      ["app/a.txt", "app/b.txt"],
    ],
    [
      "a module's output",
      {
        "app/main.tf": using('file("${module.m.directory}/c.txt")', calling("../shared")),
        "shared/main.tf": 'output "directory" {\n value = path.module\n}',
      },
      ["shared/c.txt"],
    ],
    [
      "a set's keys and an optional member's default",
      {
        "app/main.tf": using(
          '[[for k, v in var.o.names : file(k)], file(lookup(var.o, "more", "x"))]',
          'variable "o" {\ntype = object({ names = set(string), more = optional(string, "b.txt") })\n' +
            'default = { names = ["a.txt"] }\n}',
        ),
      },
      ["app/a.txt", "app/b.txt"],
    ],
    [
      "an override file",
      {
        "app/main.tf": using("file(local.a)", 'locals {\n a = "a.txt"\n}'),
        "app/a_override.tf": 'locals {\n a = "b.txt"\n}',
      },
      ["app/b.txt"],
    ],
    [
      "JSON syntax",
      { "app/main.tf": BACKEND, "app/x.tf.json": '{"locals": {"a": "${file(\\"a.txt\\")}"}}' },
      ["app/a.txt"],
    ],
    [
      "a symlink",
      { "app/main.tf": using('file("${path.root}/link/c.txt")'), "app/link": { symlink: "../shared" } },
      ["app/link", "shared/c.txt"],
    ],
    [
      "a symlinked module, whose parent is that of its real directory",
      {
        "app/main.tf": BACKEND + calling("./mod"),
        "app/mod": { symlink: "../shared/real" },
        "shared/real/main.tf": 'locals {\n a = file("${path.module}/../c.txt")\n}',
      },
      ["app/mod", "shared/c.txt"],
    ],
    [
      "a provider's argument",
      {
        "app/main.tf": `${BACKEND}data "local_file" "x" {\nfilename = "a.txt"\n}\nresource "new" "y" {\nfrom = "./b.txt"\n}`,
      },
      ["app/a.txt", "app/b.txt"],
    ],
    [
      "an archive's source but not its output",
      {
        "app/main.tf": using(
          "filemd5(data.archive_file.z.output_path)",
          'data "archive_file" "z" {\nsource_dir = "files/deep"\noutput_path = "files/deep/out.zip"\n}',
        ),
        "app/files/deep/out.zip": "",
      },
      ["app/files/deep/two.json"],
    ],
    [
      "a local chart and its file:// dependency",
      {
        "app/main.tf": `${BACKEND}resource "helm_release" "x" {\nchart = "\${path.module}/../charts/x"\n}`,
        "charts/x/Chart.yaml": 'dependencies:\n  - repository: "file://../lib"\n',
        "charts/x/README.md": "",
        "charts/x/templates/a.yaml": "",
        "charts/lib/Chart.yaml": "",
        "charts/other/Chart.yaml": "",
      },
      ["charts/lib/Chart.yaml", "charts/x/Chart.yaml", "charts/x/templates/a.yaml"],
    ],
    [
      "no directory for a chart from a repository",
      {
        "app/main.tf": `${BACKEND}resource "helm_release" "x" {\nchart = "files"\nrepository = "https://example.com"\n}`,
      },
      [],
    ],
  ])("follows %s", (_name, files, expected) => {
    expect(reads(files)).toEqual(expected);
  });

  it.each<[string, string, Files, boolean]>([
    ["a missing file appears", 'try(file("new.txt"), "")', { "app/new.txt": "" }, true],
    ["a file that is tested for appears", 'fileexists("new.txt")', { "app/new.txt": "" }, true],
    ["a file that is only tested for changes", 'fileexists("a.txt")', { "app/a.txt": "other" }, false],
    ["a glob gains a member", 'fileset(".", "*.txt")', { "app/.new.txt": "" }, true],
    ["a glob loses a member", 'fileset(".", "*.txt")', { "app/a.txt": null }, true],
    ["a member that is not read changes", 'fileset(".", "*.txt")', { "app/a.txt": "other" }, false],
    ["a README changes", 'file("a.txt")', { "app/README.md": "news" }, false],
    ["a README that is read changes", 'file("README.md")', { "app/README.md": "news" }, true],
    ["a module file gains a comment", "1", { "app/more.tf": "# note\nlocals {   a=1 }\n" }, false],
    ["a module file read as data gains a comment", 'file("more.tf")', { "app/more.tf": "#\nlocals { a = 1 }\n" }, true],
    ["a test file changes", "1", { "app/main.tftest.hcl": "" }, false],
  ])("when %s", (_name, expression, edit, expected) => {
    expect(moves({ ...DATA, "app/main.tf": using(expression), "app/more.tf": "locals { a = 1 }\n" }, edit)).toBe(
      expected,
    );
  });
});

describe("variables", () => {
  const main = using("file(var.name)", 'variable "name" {\n  default = "default.txt"\n}\n');
  const settings = (entry: string): Files => ({ "holdfast.yaml": `stacks: [{match: app, ${entry}}]` });

  it("takes a path from the place that the engine takes it from", () => {
    const files = { "app/main.tf": main };
    const env = { TF_VAR_name: "a.txt", TF_VAR_undeclared: "x" };
    expect(reads(files, env)).toEqual(["app/a.txt", "TF_VAR_name"]);
    const tfvars = { ...files, "app/terraform.tfvars": 'name = "a.txt"', "app/z.auto.tfvars": 'name = "b.txt"' };
    expect(reads(tfvars)).toEqual(["app/b.txt", "app/terraform.tfvars", "app/z.auto.tfvars"]);
    const named = { ...files, ...settings("varFiles: p.tfvars"), "app/p.tfvars": 'name = "b.txt"', "app/q.tfvars": "" };
    expect(reads(named)).toEqual(["app/b.txt", "app/p.tfvars", "holdfast.yaml"]);
    expect(reads(files, { TF_CLI_ARGS_plan: "-var 'name=b.txt'" })).toEqual(["app/b.txt", "TF_CLI_ARGS_plan"]);
    expect(reads(files, { TF_CLI_ARGS: "-no-color" })).toEqual([]);
  });

  it("follows a declared variable's value, without a hash that is cheap to guess from", () => {
    const files = { "app/main.tf": using("var.secret", 'variable "secret" {}') };
    const [one, two] = ["hunter2", "hunter3"].map((value) => stackIn(fleetOf(files, { TF_VAR_secret: value })));
    expect(one?.fingerprint).not.toBe(two?.fingerprint);
    expect(JSON.stringify(one)).not.toMatch(new RegExp(`hunter2|${sha256("hunter2").slice(0, 8)}`));
  });

  it.each([
    ["env: {A: b}", true],
    ["envFrom: {A: date}", true],
    ["workspace: blue", true],
    ["engine: terraform", true],
    ["backendConfig: path=x", true],
    ["hooks: {before: date}", true],
    ["hooks: {after: date, always: date}", false],
    ["apply: manual", false],
    ["heal: true", false],
  ])("counts a setting only if it can change a plan: %s", (entry, expected) => {
    expect(moves({ "app/main.tf": BACKEND }, settings(entry))).toBe(expected);
  });

  it("counts declared inputs and the scripts of envFrom, from the fleet's root or from the stack", () => {
    const files = {
      "app/main.tf": BACKEND,
      ...settings('inputs: ["shared/*.txt", "files/deep/"], envFrom: {A: ./url x}'),
    };
    expect(reads({ ...files, url: "" })).toEqual(["app/files/deep/two.json", "shared/c.txt", "url", "holdfast.yaml"]);
  });
});

describe("what does not count", () => {
  it.each(['count = 0\nfilename = "a.txt"', 'count = data.x.y.z\nfilename = ""'])(
    "hides no input behind a local_file that writes nothing: %j",
    (body) => {
      const main = using('file("a.txt")', `resource "local_file" "out" {\n${body}\n}`);
      expect(reads({ "app/main.tf": main })).toEqual(["app/a.txt"]);
    },
  );

  it("skips a module file with only comments, unless it is read as data", () => {
    const notes = { "app/notes.tf": '/* resource "a" "b" {} */' };
    expect(moves({ "app/main.tf": BACKEND }, notes)).toBe(false);
    expect(moves({ "app/main.tf": using('file("notes.tf")'), "app/notes.tf": "" }, notes)).toBe(true);
  });
});

describe("widening", () => {
  const provisioner = (command: string): string => resource(`provisioner "local-exec" {\ncommand = ${command}\n}`);
  const scopes = (main: string): string[] =>
    stackIn(fleetOf({ ...DATA, "app/main.tf": main, "scripts/run.sh": "" })).widenings.map(({ scope }) => scope);

  it.each([
    [using('file("${path.module}/files/${data.x.y.z}.json")'), ["app/files/**/*.json"]],
    [using('file("${path.module}/${data.x.y.z}/../../shared/c.txt")'), ["**/*c.txt"]],
    [using("file(var.unset)", 'variable "unset" {}'), ["**"]],
    [using('file("${path.module}/${data.x.y.z}")'), ["app/**", "**"]],
    [using("file(local.a)", "locals {\n a = local.a\n}"), ["**"]],
    [using('fileset("files", data.x.y.z)'), ["app/files/**"]],
    [resource('for_each = data.x.y.z\ninput = file("files/${each.key}")'), ["app/files/**"]],
    [resource("for_each = {}\ninput = file(each.key)"), []],
    [BACKEND + calling("../modules/${var.unset}"), ["modules/**"]],
    [provisioner('"make"'), ["app/**"]],
    [provisioner('"cat ${data.x.y.z}"'), ["app/**"]],
    [provisioner('"cp -r ../shared /srv"'), ["app/**", "shared/**"]],
    [provisioner('"bash ${data.x.y.z} --now"'), ["**/*.{sh,bash,py,rb,pl,ps1,js,cjs,mjs}", "app/**"]],
    [provisioner('"echo $(./version)"'), ["app/**"]],
    [provisioner('"bash ../scripts/run.sh"'), ["app/**", "scripts/**"]],
    [provisioner('"$ROOT/scripts/run.sh"'), ["**/run.sh", "app/**"]],
    [provisioner('"echo \\"a; b\\" >> /tmp/log 2>&1; while [ -f /tmp/x ]; do sleep 1; done"'), []],
    [`${BACKEND}data "external" "x" {\nprogram = ["sh", "../scripts/run.sh"]\n}`, ["app/**", "scripts/**"]],
  ])("chooses the scope for %#", (main, expected) => {
    expect(scopes(main)).toEqual(expected);
  });

  it.each(["my fleet", "job@2", "12:30 (a=b)", "it's $& mine?"])(
    "finds a unit's scripts in a checkout named %s",
    (name) => {
      const hook = (label: string, execute: string): string =>
        `before_hook "${label}" {\ncommands = ["plan"]\nexecute = [${execute}]\n}\n`;
      const hooks = [
        hook("root", '"${get_repo_root()}/bin/login"'),
        hook("shell", '"sh", "-c", "cat \'${get_repo_root()}/shared/c.txt\'"'),
        hook("spaced", '"../my tools/fetch"'),
      ];
      const directory = join(temporaryDirectory(), name);
      const named = ["bin/login", "my tools/fetch", "shared/c.txt", "wrappers/tofu"];
      writeFiles(directory, {
        ...Object.fromEntries([...named, "shared/other.txt", "app/main.tf"].map((path) => [path, "# x"])),
        "app/terragrunt.hcl": `terraform_binary = "\${get_repo_root()}/wrappers/tofu"\nterraform {\n${hooks.join("")}}`,
      });
      const inputs = inputsOf(stackIn(loadFleet(directoryTree(directory), { env: {} })));
      expect(inputs.filter((path) => !path.startsWith("app/"))).toEqual(named);
    },
  );

  it("says where and why", () => {
    const main = using('file("files/${var.name}")', 'variable "name" {}');
    expect(stackIn(fleetOf({ "app/main.tf": main })).widenings).toEqual([
      { at: "app/main.tf:5", reason: "the path is not known: var.name has no value here", scope: "app/files/**" },
    ]);
  });

  it("notices any file in the scope, and nothing outside it", () => {
    const files = { ...DATA, "app/main.tf": using('file("${path.module}/files/o${data.x.y.z}.json")') };
    expect(moves(files, { "app/files/one.json": "[]" })).toBe(true);
    expect(moves(files, { "app/files/o.json": "" })).toBe(true);
    expect(moves(files, { "app/files/other/new.json": "" })).toBe(true);
    expect(moves(files, { "app/files/deep/two.json": "[]", "app/a.txt": "other" })).toBe(false);
  });

  it("notices what a script may source, but still no comment or README", () => {
    const main = provisioner('"${path.module}/../scripts/run.sh"');
    const files = { ...DATA, "app/main.tf": main, "scripts/run.sh": "", "scripts/lib": "" };
    expect(moves(files, { "scripts/lib": "x" })).toBe(true);
    expect(moves(files, { "app/main.tf": `# note\n${main}`, "app/README.md": "x", "shared/c.txt": "x" })).toBe(false);
  });

  it("follows the paths that a command and its scripts spell out, but not those in comments", () => {
    const files = {
      "app/main.tf": provisioner('"./run"'),
      "app/run": '#!/bin/sh\n# see lib/unused.sh\n. "$(dirname "$0")/../lib/one.sh"\n',
      "lib/one.sh": ". ../app/run; cat $ROOT/shared/c.txt",
      "lib/unused.sh": "",
      "shared/c.txt": "",
    };
    expect(inputsOf(stackIn(fleetOf(files)))).toEqual(["app/main.tf", "app/run", "lib/one.sh", "shared/c.txt"]);
    expect(reads({ "app/main.tf": provisioner('"cat payload"'), "app/payload": "" })).toEqual(["app/payload"]);
  });

  it("walks past a symlink loop and a link to a parent", () => {
    const links = { "app/files/up": { symlink: "." }, "app/files/loop": { symlink: "loop" } };
    const stack = stackIn(fleetOf({ ...DATA, ...links, "app/main.tf": using('file("files/${data.x.y.z}")') }));
    expect(stack).not.toHaveProperty("error");
    expect(inputsOf(stack)).toContain("app/files/one.json");
  });
});

describe("the fingerprint of init", () => {
  const files = { "app/main.tf": using("1", calling("../mod")), "mod/main.tf": "" };
  it.each<[string, Files, boolean]>([
    ["a resource's argument", { "app/main.tf": using("2", calling("../mod")) }, false],
    ["a new provider in a module", { "mod/main.tf": 'resource "random_id" "x" {}' }, true],
    ["a new module call", { "mod/main.tf": calling("example/x/y") }, true],
    ["the backend", { "app/main.tf": using("1", calling("../mod")).replace("{}", '{ path = "x" }') }, true],
    ["the lock file", { "app/.terraform.lock.hcl": 'provider "x" {}' }, true],
  ])("moves or not with %s", (_name, edit, expected) => {
    const [before, after] = [files, { ...files, ...edit }].map((one) => stackIn(fleetOf(one)));
    expect(before?.fingerprint).not.toBe(after?.fingerprint);
    expect(before?.initFingerprint !== after?.initFingerprint).toBe(expected);
  });
});

it("counts the files of a pod's volume by their content, and not its token", async () => {
  const volume = `${temporaryDirectory()}/run/secrets/kubernetes.io/serviceaccount`;
  const { dir } = createRepository({ "app/main.tf": using(`[file("${volume}/token"), file("${volume}/ca.crt")]`) });
  const fingerprintWith = async (version: string, token: string, authority: string): Promise<string> => {
    const folder = `..2026_03_04_10_00_00.${version}`;
    writeFiles(volume, { [`${folder}/token`]: token, [`${folder}/ca.crt`]: authority, "..data": null });
    writeFiles(volume, { "..data": { symlink: folder } });
    return stackIn(await fleetAt(dir)).fingerprint;
  };
  writeFiles(volume, { token: { symlink: "..data/token" }, "ca.crt": { symlink: "..data/ca.crt" } });
  const first = await fingerprintWith("1", "one", "authority");
  expect(await fingerprintWith("2", "two", "authority")).toBe(first);
  expect(await fingerprintWith("3", "two", "another")).not.toBe(first);
});
