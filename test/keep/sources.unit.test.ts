// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's templates
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { parse } from "../../src/hcl/parse.ts";
import { stringOf } from "../../src/hcl/walk.ts";
import { beforeAndAfter, type Files, type Given, kept, resourceChange } from "./in-memory.ts";

const block = (body: string): string => `resource "x_y" "z" {\n  ${body}\n}\n`;
const v = (expression: string, rest = ""): string => block(`v = ${expression}`) + rest;
const main = (text: string): Files => ({ "app/main.tf": text });

function expectKept(marked: Files, planned: unknown, live: unknown, given: Given & { address?: string } = {}): void {
  const [before, after] = beforeAndAfter(marked);
  expect(kept(before, resourceChange(given.address ?? "x_y.z", live, planned), given)).toEqual(after);
}

describe("follows an image's tag", () => {
  const TAG = '"app:${var.tag}"';
  const DECLARED = 'variable "tag" {\n  default = "0"\n}\n';
  const module = (call: string, variable = 'variable "tag" {}\n'): Files => ({
    "app/main.tf": `module "m" {\n  source = "../m"\n${call}}\n`,
    "m/main.tf": v(TAG, variable),
  });
  const unit = (text: string): Files => ({ "app/terragrunt.hcl": text, "m/main.tf": v(TAG, DECLARED) });
  const inUnit = { root: { directories: ["app", "m"] } };
  const inModule = { address: "module.m.x_y.z" };

  test.each<[string, Files, (Given & { address?: string })?]>([
    ["a literal", main(v('"app:«1→2»" # pinned'))],
    ["a file with CRLF, tabs and a byte order mark", main('\uFEFFresource "x_y" "z" {\r\n\tv  =  "app:«1→2»"\r\n}')],
    ["a local of a local", main(v("local.a", 'locals {\n  a = local.b.c[0]\n  b = { c = ["app:«1→2»"] }\n}\n'))],
    ["a number in a template", main(v('"${local.r}:${local.t}"', 'locals {\n  r = "app"\n  t = «1→2»\n}\n'))],
    ["a template's own text", main(v('"${data.a.b.repository}:«1→2»"'))],
    ["format()", main(v('format("%s:%s", "app", "«1→2»")'))],
    ["join()", main(v('join(":", [data.a.b.c, "«1→2»"])'))],
    ["the branch that is taken", main(v('local.on ? "app:«1→2»" : "app:1"', "locals {\n  on = true\n}\n"))],
    ["the layer of merge() that wins", main(v('merge({ a = "app:1" }, { a = "app:«1→2»" }).a'))],
    ["lookup()", main(v('lookup({ a = "app:«1→2»" }, "a", "app:1")'))],
    ["try()", main(v('try(local.m.absent, "app:«1→2»")', "locals {\n  m = {}\n}\n"))],
    [
      "the entry that try() looks for",
      main(v('try(local.m.a, "app:1")', 'locals {\n  m = {«→ a = "app:2" »}\n}\n')),
      { way: 1 },
    ],
    ["a default", main(v(TAG, 'variable "tag" {\n  default = "«1→2»"\n}\n'))],
    ["terraform.tfvars", { ...main(v(TAG, DECLARED)), "app/terraform.tfvars": 'tag = "«1→2»"\n' }],
    [
      "the last automatic var file",
      {
        ...main(v(TAG, DECLARED)),
        "app/terraform.tfvars": 'tag = "1"',
        "app/b.auto.tfvars.json": '{\n  "tag": "«1→2»"\n}\n',
      },
    ],
    [
      "a var file of the settings",
      { ...main(v(TAG, DECLARED)), "app/a.auto.tfvars": 'tag = "1"', "env/live.tfvars": 'tag = "«1→2»"' },
      { root: { varFiles: ["env/live.tfvars"] } },
    ],
    ["a module's argument", module('  tag    = "«1→2»"\n'), inModule],
    ["a module's default", module("", 'variable "tag" {\n  default = "«1→2»"\n}\n'), inModule],
    [
      "a new argument over a default",
      module('«→  tag    = "2"\n»', 'variable "tag" {\n  default = "1"\n}\n'),
      { ...inModule, way: 1 },
    ],
    [
      "a module's for_each",
      module('  for_each = { a = "1", b = "«1→2»" }\n  tag      = each.value\n'),
      { address: 'module.m["b"].x_y.z' },
    ],
    [
      "a module's output",
      {
        ...main(v("module.m.image", 'module "m" {\n  source = "./m"\n}\n')),
        "app/m/o.tf": 'output "image" {\n  value = "app:«1→2»"\n}\n',
      },
    ],
    [
      "a for expression",
      main(
        block(
          'for_each = { for a in [{ n = "a", i = "app:1" }, { n = "b", i = "app:«1→2»" }] : a.n => a }\n  v = each.value.i',
        ),
      ),
      { address: 'x_y.z["b"]' },
    ],
    ["a count", main(block('count = 2\n  v = ["app:1", "app:«1→2»"][count.index]')), { address: "x_y.z[1]" }],
    ["a file of one line", { ...main(v('"app:${trimspace(file("TAG"))}"')), "app/TAG": "«1→2»\n" }],
    [
      "a YAML file",
      {
        ...main(v('"app:${yamldecode(file("${path.module}/../tags.yaml")).app}"')),
        "tags.yaml": "db: 1\napp: '«1→2»' # pinned\n",
      },
    ],
    ["a JSON file", { ...main(v('jsondecode(file("i.json"))[1]')), "app/i.json": '["app:1", "app:«1→2»"]' }],
    ["main.tofu, and not main.tf", { ...main(v('"app:1"')), "app/main.tofu": v('"app:«1→2»"') }],
    ["a unit's inputs", unit('locals {\n  tag = "«1→2»"\n}\ninputs = { tag = local.tag }\n'), inUnit],
    [
      "an included file's inputs",
      {
        ...unit('include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'),
        "root.hcl": 'inputs = { tag = "«1→2»" }\n',
      },
      inUnit,
    ],
    [
      "a new input over an included one",
      {
        ...unit('include {\n  path = "../root.hcl"\n}\ninputs = { a = 1«→, tag = "2"» }\n'),
        "root.hcl": 'inputs = { tag = "1" }\n',
      },
      { ...inUnit, way: 1 },
    ],
    [
      "a file that a unit reads",
      {
        ...unit(
          'locals {\n  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))\n}\ninputs = merge(local.env.locals, {})\n',
        ),
        "env.hcl": 'locals {\n  tag = "«1→2»"\n}\n',
      },
      inUnit,
    ],
  ])("to %s", (_, files, given) => expectKept(files, { v: "app:1" }, { v: "app:2" }, given));

  test.each<[string, Files, (Given & { address?: string })?]>([
    ["app/main.tf:2: the value comes from data.a.b, which is not followed", main(v("data.a.b.image"))],
    ["app/main.tf:2: the value comes from lower(…), which is not followed", main(v('lower("APP:1")'))],
    [
      "app/main.tf:2: it is not clear which part of the template the live value changes",
      main(v('"${data.a.b.c}${data.a.b.d}"')),
    ],
    ["app/main.tf:4: var.tag is sensitive", main(v(TAG, 'variable "tag" {\n  default = "1"\n  sensitive = true\n}\n'))],
    ["app:1: the value comes from TF_VAR_tag", main(v(TAG, DECLARED)), { root: { fromEnvironment: ["tag"] } }],
    ["app/main.tf:1: the value is a secret, which is never written", main(v('"app:1"')), { secret: "app:2" }],
    ["app/main.tf:3: the file is generated: change what generates it", main(`# Generated by a tool\n${v('"app:1"')}`)],
    ["app/override.tf:1: an override file amends x_y.z", { ...main(v('"app:0"')), "app/override.tf": v('"app:1"') }],
    ["app/main.tf:1: module m is not in this repository", main('module "m" {\n  source = "a/b/c"\n}\n'), inModule],
    [
      "app/ignored.auto.tfvars:1: the file is not part of this repository",
      { ...main(v(TAG, DECLARED)), "app/ignored.auto.tfvars": 'tag = "1"' },
    ],
    [
      "app/t.yaml:2: the value is an alias of &i",
      { ...main(v('yamldecode(file("t.yaml")).b')), "app/t.yaml": "a: &i app:1\nb: *i\n" },
    ],
  ])("or says: %s", (reason, files, given) => {
    expect(kept(files, resourceChange(given?.address ?? "x_y.z", { v: "app:2" }, { v: "app:1" }), given)).toBe(reason);
  });

  test("to two interpolations at once", () => {
    expectKept(main(v('"${"«app→mirror/app»"}:${"«1→2»"}"')), { v: "app:1" }, { v: "mirror/app:2" });
  });
});

describe("changes the shape of a resource", () => {
  const env = (name: string, value = "1"): string => `env {\n    name  = "${name}"\n    value = "${value}"\n  }`;
  const envs = (...names: string[]): object => ({ env: names.map((name) => ({ name, value: "1", value_from: [] })) });

  test.each<[string, string, unknown, unknown]>([
    ["keeps a number a number", "v = «1→0»", { v: "1" }, { v: "0" }],
    ["takes out an attribute", 'a = 1\n«  v = "x" # why\n→»  b = 2', { v: "x" }, { v: "" }],
    ["adds a key on one line", 'v = { a = "1"«→, "b/c" = "2"» }', { v: { a: "1" } }, { v: { a: "1", "b/c": "2" } }],
    [
      "adds a key on its own line",
      'v = {\n    a = "1"\n«→    b = "2"\n»  }',
      { v: { a: "1" } },
      { v: { a: "1", b: "2" } },
    ],
    [
      "adds two keys to a map that is not there",
      'a = 1«→\n  v = {\n    a = "1"\n    b = "2"\n  }»',
      { v: null },
      { v: { a: "1", b: "2" } },
    ],
    ["removes keys", 'v = { «a = "1", →»b = "2"«, c = "3"→» }', { v: { a: "1", b: "2", c: "3" } }, { v: { b: "2" } }],
    [
      "lines a longer key up with the others",
      'v = {\n    a «→  »= "1"\n«→    abc = "2"\n»  }',
      { v: { a: "1" } },
      { v: { a: "1", abc: "2" } },
    ],
    ["leaves no blank line at the end", 'a = 1«\n\n  v = "x"→»', { v: "x" }, { v: "" }],
    ["leaves no blank line at the start", '«v = "x"\n\n  →»a = 1', { v: "x" }, { v: "" }],
    ["leaves one blank line of two", 'a = 1\n\n  «v = "x"\n\n  →»b = 1', { v: "x" }, { v: "" }],
    ["leaves no blank line for a first block", `«${env("A")}\n\n  →»${env("B")}`, envs("A", "B"), envs("B")],
    ["removes the only key", 'v = {« a = "1" →»}', { v: { a: "1" } }, { v: {} }],
    ["adds to the map that merge() writes out", 'v = merge(data.a.b.c, {«→ a = "1" »})', { v: {} }, { v: { a: "1" } }],
    ["edits a list", 'v = [«"-a", →»"-b"«→, "-c", "-d"»]', { v: ["-a", "-b"] }, { v: ["-b", "-c", "-d"] }],
    [
      "adds blocks in the live order",
      `«→${env("X")}\n  »${env("A")}«→\n  ${env("Y")}\n  ${env("Z")}»`,
      envs("A"),
      envs("X", "A", "Y", "Z"),
    ],
    ["adds the first block", `a = 1«→\n\n  ${env("X")}»`, envs(), envs("X")],
    ["removes blocks", `«${env("A")}\n  →»${env("B")}«\n  ${env("C")}→»`, envs("A", "B", "C"), envs("B")],
    [
      "finds an element of a set by what it says",
      `${env("B", "«1→2»")}\n  ${env("A")}`,
      envs("A", "B"),
      {
        env: [
          { name: "A", value: "1" },
          { name: "B", value: "2" },
        ],
      },
    ],
    [
      "follows a dynamic block",
      'dynamic "env" {\n    for_each = { B = "«1→2»", A = "1" }\n    content {\n      name  = env.key\n      value = env.value\n    }\n  }',
      envs("A", "B"),
      {
        env: [
          { name: "A", value: "1" },
          { name: "B", value: "2" },
        ],
      },
    ],
    [
      "opens a block that is on one line",
      'metadata {« →\n    »name = "a"« →\n    labels = {\n      b = "1"\n    }\n  »}',
      { metadata: [{ name: "a" }] },
      { metadata: [{ name: "a", labels: { b: "1" } }] },
    ],
    [
      "edits inside jsonencode()",
      "v = jsonencode({ a = «1→2», b = true })",
      { v: '{"a":1,"b":true}' },
      { v: '{"b": true, "a": 2}' },
    ],
    ["keeps a heredoc", "v = <<-EOT\n    a\n      «b→$${c}»\n\n  EOT", { v: "a\n  b\n\n" }, { v: "a\n  ${c}\n\n" }],
    ["gives up a heredoc that cannot hold the text", 'v = «<<EOT\na\nEOT→"a"»', { v: "a\n" }, { v: "a" }],
    [
      "edits a heredoc between interpolations",
      'v = <<-EOT\n    ${"a"}\n    «b→c\n    d»\n    ${"e"}\n  EOT',
      { v: "a\nb\ne\n" },
      { v: "a\nc\nd\ne\n" },
    ],
  ])("%s", (_, body, planned, live) => expectKept(main(block(body)), planned, live));

  test("sets an attribute that git left out", () => {
    expectKept(main(block("a «→       »= 1«→\n  replicas = 3»")), { replicas: "1" }, { replicas: "3" });
  });

  test("writes no secret that is known only by its name", () => {
    const live = { env: [{ name: "API_TOKEN", value: "abc" }] };
    expect(kept(main(block("")), resourceChange("x_y.z", live, { env: [] }))).toContain("is a secret");
  });

  test("nor one that is known only by its shape", () => {
    const live = { env: [{ name: "RELAY", value: "q7Zr2LxP0vTk9Bw4" }] };
    expect(kept(main(block("")), resourceChange("x_y.z", live, { env: [] }))).toContain("looks like a secret");
  });
});

describe("sets a value over a default, in the default's type", () => {
  const each = (expression: string): Files =>
    main(block(`for_each = { a = { n = 1 }, b = { m = 1«→, n = 4» } }\n  v = ${expression}`));
  const second = { address: 'x_y.z["b"]' };

  test.each<[string, Files, (Given & { address?: string })?]>([
    ["try()", each("try(each.value.n, 2)"), second],
    ["lookup()", each('lookup(each.value, "n", 2)'), second],
    ["merge()", each("merge({ n = 2 }, each.value).n"), second],
    ["a loop", main(v("[for one in [{ m = 1«→, n = 4» }] : try(one.n, 2)][0]"))],
    ["a null", main(v("var.n", 'variable "n" {\n  type    = number\n  default = «null→4»\n}\n'))],
    [
      "a unit's inputs",
      {
        "app/terragrunt.hcl": "inputs = { m = 1«→, n = 4» }\n",
        "m/main.tf": v("var.n", 'variable "n" { default = 2 }\n'),
      },
      { root: { directories: ["app", "m"] }, way: 1 },
    ],
  ])("%s", (_, files, given) => expectKept(files, { v: "2" }, { v: "4" }, given));
});

describe("a deleted object", () => {
  const gone = (files: Files, address = "x_y.z"): Files | string => kept(files, resourceChange(address, undefined, {}));

  test.each([
    ["x_y.z", `locals {}\n«\n${block("")}→»\n# other\nlocals {}\n`],
    ['x_y.z["b"]', block('for_each = toset(["a"«, "b"→»])')],
    [
      'x_y.z["b"]',
      `${block("for_each = local.all")}locals {\n  all = {\n    a = {}\n«    b = {\n      c = 1\n    }\n→»  }\n}\n`,
    ],
  ])("loses its place: %s", (address, text) => {
    const [before, after] = beforeAndAfter(main(text));
    expect(gone(before, address)).toEqual(after);
  });

  test.each([
    ["x_y.z", `${block("")}output "o" {\n  value = x_y.z.id\n}\n`, "app/main.tf:5: this refers to x_y.z"],
    ["x_y.z[0]", block("count = 2"), "app/main.tf:1: it is an instance of a count"],
    ['x_y.z["a"]', block("for_each = data.a.b.c"), "app/main.tf:1: its entry in for_each is not written out"],
  ])("stays: %s", (address, text, reason) => expect(gone(main(text), address)).toContain(reason));
});

describe("edits YAML", () => {
  const files = (yaml: string): Files => ({ ...main(v('yamldecode(file("v.yaml"))')), "app/v.yaml": yaml });

  test.each<[string, unknown, unknown]>([
    ['a: «x→"no"» # why\n', { a: "x" }, { a: "no" }],
    ['a: «x→"1.10"»\n', { a: "x" }, { a: "1.10" }],
    ["a:«→ b»\nc: 1\n", { c: 1 }, { a: "b", c: 1 }],
    ["\uFEFFa:\r\n    b: 1 # why\r\n«→    c: 2\r\n»\r\n# next\r\nd: 1", { a: { b: 1 } }, { a: { b: 1, c: 2 } }],
    ["a: 1«→\nb:\n  c: d»", { a: 1 }, { a: 1, b: { c: "d" } }],
    ["a: {b: 1«→, c: d»}\n", { a: { b: 1 } }, { a: { b: 1, c: "d" } }],
    ["a:«\n  b: 1→ {}»\nc: 2\n", { a: { b: 1 }, c: 2 }, { c: 2 }],
    ["«a: 1 # why\n→»c: 2\n", { a: 1, c: 2 }, { c: 2 }],
    ["l:\n- «a: 1\n  →»name: x\n", { l: [{ a: 1, name: "x" }] }, { l: [{ name: "x" }] }],
    [
      "l:\n  - name: a\n«→  - name: b\n»  - name: c\n",
      { l: [{ name: "a" }, { name: "c" }] },
      { l: [{ name: "a" }, { name: "b" }, { name: "c" }] },
    ],
    ["l:\n«- a\n→»- b\n", { l: ["a", "b"] }, { l: ["b"] }],
    ["a: |\n  one\n  «two→2»\nb: 1\n", { a: "one\ntwo\n" }, { a: "one\n2\n" }],
    ['{\n  "a": 1«,\n  "b": 2→»\n}\n', { a: 1, b: 2 }, { a: 1 }],
    ['{\n  "a": 1«→,\n  "b": "c"»\n}\n', { a: 1 }, { a: 1, b: "c" }],
  ])("%j", (yaml, planned, live) => expectKept(files(yaml), { v: planned }, { v: live }));
});

test("any text goes into HCL and YAML as that text", () => {
  const unit = fc.constantFrom(..."a1 :#-'\"\\\n\t${}%é😀", "${", "%{", "$${", "EOT", "\r\n");
  const text = fc.string({ unit, minLength: 1 });
  const keep = (files: Files, value: string): Files =>
    kept(files, resourceChange("x_y.z", { v: value }, { v: "old\n" })) as Files;
  fc.assert(
    fc.property(text, fc.boolean(), (start, ends) => {
      const value = ends ? `${start}\n` : start;
      for (const written of ['"old\\n"', "<<-EOT\n    old\n  EOT", "<<EOT\nold\nEOT"]) {
        const { body } = parse(keep(main(v(written)), value)["app/main.tf"] ?? "", "main.tf");
        expect(stringOf(body.blocks[0]?.body.attributes[0]?.value)).toBe(value);
      }
      for (const written of ['a: "old\\n"\n', "a: |\n  old\nb: 1\n"]) {
        const files = { ...main(v('yamldecode(file("v.yaml")).a')), "app/v.yaml": written };
        expect(parseYaml(keep(files, value)["app/v.yaml"] ?? "").a).toBe(value);
      }
    }),
    { seed: 15, numRuns: 100 },
  );
});

test("a live text that is no YAML is refused where git encodes a document", () => {
  const files = { "app/main.tf": 'resource "a" "r" {\n  text = yamlencode({ host = "a" })\n}\n' };
  const resource = resourceChange("a.r", { text: "host: *.example.com" }, { text: "host: a" });
  expect(kept(files, resource)).toBe("app/main.tf:2: the live text is not a document that could be encoded");
});
