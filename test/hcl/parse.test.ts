import { describe, expect, it } from "vitest";
import type { Body, Expression } from "../../src/hcl/ast.ts";
import { evaluate } from "../../src/hcl/evaluate.ts";
import { hashBlock, hashFile } from "../../src/hcl/hash.ts";
import { parse, parseExpression, parseTemplate } from "../../src/hcl/parse.ts";
import { formatDiagnostic } from "../../src/hcl/position.ts";
import { walkBody } from "../../src/hcl/walk.ts";
import { cases, damaged, hclFile } from "./arbitrary.ts";
import { formatAll } from "./tofu.ts";

const errorsOf = (text: string, name = "main.tf"): string[] => parse(text, name).diagnostics.map(formatDiagnostic);
const hashExpression = (value: Expression): string => {
  const span = { start: 0, end: 0 };
  const body = { ...span, attributes: [{ ...span, name: "a", value }], blocks: [] };
  return hashBlock({ ...span, type: "locals", labels: [], body });
};
const hash = (text: string, name = "main.tf"): string => {
  expect(errorsOf(text, name)).toEqual([]);
  return hashFile(parse(text, name));
};

describe("against tofu fmt", () => {
  it("accepts every generated file, and hashes it as it does the formatted one", async () => {
    const files = cases(hclFile, 400);
    const formatted = await formatAll(files);
    expect(files.filter((_, index) => formatted[index] === undefined)).toEqual([]);
    expect(files.filter((file) => errorsOf(file).length > 0)).toEqual([]);
    expect(
      files.filter((file, index) => hashFile(parse(file, "")) !== hashFile(parse(formatted[index] ?? "", ""))),
    ).toEqual([]);
  });

  it("rejects exactly the damaged files that the engine rejects", async () => {
    const files = cases(damaged(hclFile), 1200);
    const formatted = await formatAll(files);
    const verdicts = files.map((file, index) => ({
      file,
      ours: errorsOf(file),
      valid: formatted[index] !== undefined,
    }));
    expect(verdicts.filter(({ ours, valid }) => valid !== (ours.length === 0))).toEqual([]);
    expect(verdicts.filter(({ valid }) => valid).length).toBeGreaterThan(200);
    expect(verdicts.filter(({ valid }) => !valid).length).toBeGreaterThan(200);
  });
});

describe("ranges", () => {
  it("gives every expression a range that parses to the same expression", () => {
    for (const text of cases(hclFile, 200)) {
      walkBody(parse(text, "main.tf").body, (node: Expression) => {
        const source = text.slice(node.start, node.end);
        const isBareKey = node.kind === "literal" && node.value === source;
        const again = parseExpression(`${source}\n`);
        if (!isBareKey) expect(again && hashExpression(again), source).toBe(hashExpression(node));
      });
    }
  });

  it("leaves nothing but comments and space outside the items of a body", () => {
    const check = (text: string, body: Body): void => {
      const items = [...body.attributes, ...body.blocks].sort((a, b) => a.start - b.start);
      const ends = [body.start, ...items.map((item) => item.end)];
      for (const [index, end] of ends.entries()) {
        expect(hash(text.slice(end, items[index]?.start ?? body.end))).toBe(hash(""));
      }
      for (const block of body.blocks) check(text, block.body);
    };
    for (const text of cases(hclFile, 200)) check(text, parse(text, "main.tf").body);
  });
});

describe("diagnostics", () => {
  it.each([
    ['a = 1\nb = "open\n', "2:5: this string is not closed on its line"],
    ["\uFEFFa = ?", '1:5: expected a value, found "?"'],
    ["x {\r\n  a = 1\r\n  a = 2\r\n}\r\n", "3:3: a is set twice"],
    ['\nresource "a" "b" {\n  a = 1\n', '2:1: this resource block is never closed with "}"'],
    ["a = <<EOT\ntext\n", "1:5: this heredoc is never closed by EOT and a line break"],
    ["/* old\na = 1\n", "1:1: this comment is never closed with */"],
    ['a = "C:\\data"', "1:8: this is not a valid escape sequence (a backslash itself is written \\\\)"],
    ["a = “x”", "1:5: expected a value, found “ (strings take straight double quotes)"],
    ["a\u00a0= 1", '1:2: expected "=" or "{", found the character U+00A0'],
    ["<<<<<<< HEAD\n", "1:1: expected an attribute or a block, found a merge conflict marker"],
    ["# old Mac\ra = 1\r", "1:10: lines end in a bare carriage return; save the file with LF or CRLF"],
    ["a = <<EOT \nEOT\n", "1:10: expected the end of the line right after <<EOT, found a space"],
    ["a = 1.2.3", "1:5: this is not a number (a version or address needs quotes)"],
    ['a = "%{ if x }y"', "1:6: this directive is never closed by endif"],
  ])("says what is wrong with %j, and where", (text, message) => {
    expect(errorsOf(text)).toEqual([`main.tf:${message}`]);
  });

  it("still shows a backend that is declared above or below an error", () => {
    const backend = 'terraform {\n  backend "local" {}\n}\n';
    for (const text of [`${backend}a = = 1\n`, `x {\n  a = [1 2]\n}\n${backend}`]) {
      const { body, diagnostics } = parse(text, "main.tf");
      expect(diagnostics).toHaveLength(1);
      expect(body.blocks.find((block) => block.type === "terraform")?.body.blocks[0]?.labels).toEqual(["local"]);
    }
  });
});

describe("limits", () => {
  it.each(["(", "[", "{a=", "f(", "!", '"${', "a ? b : ", "a[", "[for x in "])("refuses endless %s", (opener) => {
    expect(errorsOf(`a = ${opener.repeat(100_000)}`)[0]).toMatch(/nested more than 256 levels deep/);
  });

  it("refuses deep blocks, directives and JSON, and a huge file", () => {
    expect(errorsOf("b {\n".repeat(100_000))[0]).toMatch(/nested more than/);
    expect(errorsOf(`a = "${"%{ if x }".repeat(100_000)}"`)[0]).toMatch(/nested more than/);
    expect(errorsOf("[".repeat(100_000), "main.tf.json")[0]).toMatch(/nested more than/);
    expect(errorsOf(" ".repeat(33 * 2 ** 20))).toEqual(["main.tf:1:1: the file is larger than 32 MiB"]);
  });

  it("parses, hashes and evaluates long chains and nesting just under the limit", () => {
    const scope = { variable: () => undefined };
    for (const [source, value] of [
      [`0${" + 1".repeat(100_000)}`, 100_000],
      [`${"(".repeat(250)}7${")".repeat(250)}`, 7],
      [`"${"%{ if true }".repeat(120)}x${"%{ endif }".repeat(120)}"`, "x"],
      [`a${".b".repeat(100_000)}`, expect.objectContaining({ kind: "unknown" })],
      [`[1]${"[*]".repeat(100_000)}`, expect.objectContaining({ kind: "list" })],
    ] as const) {
      const expression = parseExpression(source) as Expression;
      expect(hashExpression(expression)).toHaveLength(64);
      expect(evaluate(expression, scope)).toEqual(value);
    }
  });

  it("never throws on damaged input, in any syntax", () => {
    for (const text of cases(damaged(hclFile), 1000)) {
      const file = parse(text, "main.tf");
      expect(hashFile(file)).toHaveLength(64);
      walkBody(file.body, (node) => void evaluate(node, { variable: () => undefined }));
      const inJson = parse(JSON.stringify({ locals: { text } }), "main.tf.json");
      expect(inJson.diagnostics).toHaveLength(/[$%]\{/.test(text) && !parseTemplate(text) ? 1 : 0);
    }
  });
});

describe("the hash", () => {
  it.each([
    ["a = [1, 2]", "\uFEFF# note\r\na=[\r\n\t1, /* one */\r\n\t2,\r\n]\r\n"],
    ["a = { b = 1, c = 2 }", "a = {\n  b : 1\n  c = 2\n}"],
    ['x "y" { a = b }', 'x y {\n  a = "${b}"\n}'],
    ["a = <<-EOT\n  x\n    y\n  EOT\n", "a = <<-END\n      x\n        y\nEND\n"],
  ])("is the same for %j and %j", (a, b) => {
    expect(hash(a)).toBe(hash(b));
  });

  it("differs between all that differ in meaning", () => {
    const values = [
      ...["1", '"1"', "10000000000000000001", "10000000000000000002", "true", '"true"', "null", "a", '"a"', '"a "'],
      ...['"# x"', '"# y"', '"$${a}"', '"${a}x"', '"${a} x"', '"${a}${b}"', '"${""}${a}"', '"%{ if a }x%{ endif }y"'],
      ...['"%{ if a }xy%{ endif }"', '"%{ if a }x%{ else }y%{ endif }"', "a-b", "a - b", "a - b - c", "a - (b - c)"],
      ...["a.0", "a.1", "a.*.b[0]", "a.*.b.0", "a[*].b[0]", "(a[*].b)[0]", "f(a)", "f(a...)", "f(a, b)", "f([a, b])"],
      ...["[[a], b]", "[[a, b]]", '["a", "b"]', '["ab"]', "{ a = 1 }", "{ (a) = 1 }", "{ a = b\n(c) = 1 }"],
      ...["[for a in b : a]", "[for a, c in b : a]", "{ for a in b : a => a }", "{ for a in b : a => a... }"],
      ...["<<E\nx\nE", "<<E\n x\nE", "<<E\nx\r\nE", "<<E\n# x\nE", "a ? b : c ? d : e", "(a ? b : c) ? d : e"],
    ];
    const files = [
      ...values.map((value) => `v = ${value}\n`),
      "a {\n}\nb {\n}",
      "b {\n}\na {\n}",
      "a {\nb {\n}\n}",
      'a "b" {}',
    ];
    expect(new Set(files.map((file) => hash(file))).size).toBe(files.length);
  });
});

describe("the JSON syntax", () => {
  it("reads as the native syntax does", () => {
    const json = {
      "//": "a comment",
      terraform: [{ backend: { s3: { key: "a" } } }],
      variable: { v: { default: "${verbatim" } },
      module: { app: { source: "./app", text: '${file("${path.module}/x")}' } },
      resource: {
        t: { n: { "//": "why", lifecycle: { create_before_destroy: true }, provisioner: [{ a: {} }, { b: {} }] } },
      },
    };
    const native = `terraform {\n backend "s3" { key = "a" }\n}
      variable "v" { default = "$\${verbatim" }
      module "app" {\n source = "./app"\n text = file("\${path.module}/x")\n}
      resource "t" "n" {\n lifecycle { create_before_destroy = true }\n provisioner "a" {}\n provisioner "b" {}\n}`;
    expect(hash(`\uFEFF${JSON.stringify(json, null, 2)}`, "main.tf.json")).toBe(hash(native));
  });

  it("takes a variable file's strings as they are", () => {
    expect(hash('{"module": "${x}"}', "a.auto.tfvars.json")).toBe(hash('module = "$${x}"'));
  });

  it.each([
    ['{\n  "locals": {"a": 1,}\n}', '2:21: expected a property name in double quotes, found "}"'],
    ['{"resource": 1}', "1:14: expected a JSON object here"],
    ['{"locals": {"a": "${"}}', "1:18: in this string: expected a value, found the end of the file"],
  ])("says what is wrong with %j, and where", (text, message) => {
    expect(errorsOf(text, "main.tf.json")).toEqual([`main.tf.json:${message}`]);
  });
});
