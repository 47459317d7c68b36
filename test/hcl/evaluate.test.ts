import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { isObject } from "../../src/base/json.ts";
import type { Expression } from "../../src/hcl/ast.ts";
import { evaluate, type Scope } from "../../src/hcl/evaluate.ts";
import { parseExpression } from "../../src/hcl/parse.ts";
import { alternatives, is, lazy, object, unknown, type Value } from "../../src/hcl/value.ts";
import { cases, many, one, text } from "./arbitrary.ts";
import { consoleValues } from "./tofu.ts";

/** The engine knows these values, and the evaluator does not. */
const HIDDEN = `
variable "s" { default = "b/c" }
variable "b" { default = true }
variable "l" { default = ["a", "b.txt"] }
variable "n" { default = 1 }`;

const variable: Scope["variable"] = (name) =>
  ({ var: lazy((key) => unknown(`var.${key}`)), path: object([["module", "."]]) })[name];

function valueFor(source: string, call?: Scope["call"]): Value {
  return evaluate(parseExpression(source) as Expression, { variable, call });
}

/** Whether the engine's result is one that the value allows. The engine may have converted a primitive to a string. */
function admits(value: Value, actual: unknown): boolean {
  if (value === null || typeof value !== "object")
    return value === actual || (value !== null && String(value) === actual);
  switch (value.kind) {
    case "unknown":
    case "lazy":
      return true;
    case "choice":
      return value.options.some((option) => admits(option, actual));
    case "partial": {
      const pattern = value.pieces.map((piece) => piece.replace(/[^\w\s]/g, "\\$&")).join(".*");
      return new RegExp(`^${pattern}$`, "s").test(String(actual));
    }
    case "set":
      return Array.isArray(actual) && actual.every((item) => value.items.some((member) => admits(member, item)));
    case "list":
      return (
        Array.isArray(actual) &&
        actual.length === value.items.length &&
        value.items.every((item, at) => admits(item, actual[at]))
      );
    case "object":
      return (
        isObject(actual) &&
        Object.keys(actual).length === value.entries.size &&
        [...value.entries].every(([key, item]) => admits(item, actual[key]))
      );
  }
}

const { any } = fc.letrec<Record<"string" | "number" | "bool" | "list" | "map" | "part" | "any", string>>((tie) => {
  const [s, n, b, l, m] = [tie("string"), tie("number"), tie("bool"), tie("list"), tie("map")];
  const depth = { maxDepth: 3, depthSize: 0.2, depthIdentifier: "value" };
  const call = (names: string, ...args: fc.Arbitrary<string>[]): fc.Arbitrary<string> =>
    text(
      one(...names.split(" ")),
      "(",
      fc.tuple(...args).map((all) => all.join(", ")),
      ")",
    );
  const either = (side: fc.Arbitrary<string>): fc.Arbitrary<string> => text("(", b, " ? ", side, " : ", side, ")");
  const [open, close] = [one("", "", "~"), one("}", "}", "~}")];
  const line = many(fc.oneof(one("x", " ", "  ", "\t", "\\n", "$.", "$${", "%%{"), tie("part")), "", 4);
  return {
    part: fc.oneof(
      depth,
      text("${", open, one('"i"', '" "', "var.s", "1.50"), close),
      text("${", open, fc.oneof(s, n, b), close),
      text("%{", open, "if ", b, close, " y ", "%{", open, "else", close, " n ", "%{", open, "endif", close),
      text("%{", open, "for k, v in ", fc.oneof(l, m), close, " ${k}=${v} ", "%{", open, "endfor", close),
    ),
    string: fc.oneof(
      depth,
      one(
        '"a"',
        '""',
        '"a/b.txt"',
        '"/"',
        '"../x//y/"',
        '" A b\\n"',
        '"e\\u0301ß"',
        '"."',
        '"1"',
        '"😀"',
        '"\\uff5e"',
        "var.s",
      ),
      text('"', line, '"'),
      text("(<<", one("", "-", "-"), "E\n", many(text(one("", "  ", "    "), line, one("\n", "\n", "\r\n"))), "  E\n)"),
      call("basename dirname lower upper trimspace chomp tostring", s),
      call("trim trimprefix trimsuffix coalesce try", s, s),
      call("replace", s, s, s),
      call("substr", s, n, n),
      call("join", s, l),
      call("format", one('"%s/%s"', '"%v%%%d"', '"%q %03d"', '"%[2]s%[1]s"'), s, fc.oneof(s, n)),
      call("element", l, n),
      call("lookup", m, s, s),
      text("try(", fc.oneof(text(l, "[", n, "]"), text(m, "[", s, "]"), text(m, ".a"), call("one", l)), ', "none")'),
      either(s),
    ),
    number: fc.oneof(
      depth,
      one("0", "1", "2", "3", "-1", "0.5", "1e2", "9007199254740993", "var.n"),
      text(n, one(" + ", " - ", " * ", " / ", " % "), n),
      call("length", fc.oneof(s, l, m)),
      call("min max", n, n),
      call("tonumber", s),
      either(n),
    ),
    bool: fc.oneof(
      depth,
      one("true", "false", "var.b"),
      text(b, one(" && ", " || ", " == "), b),
      text("!", b),
      text(n, one(" < ", " <= ", " > ", " >= ", " == ", " != "), n),
      text("(", tie("any"), one(") == (", ") != ("), tie("any"), ")"),
      call("startswith endswith strcontains", s, s),
      call("contains", l, s),
      call("can", tie("any")),
    ),
    list: fc.oneof(
      depth,
      one('["b", "a", "b"]', "[]", '["", "x"]', "var.l"),
      text("[", many(s, ", "), "]"),
      call("distinct compact sort reverse tolist", l),
      text("tolist(", fc.oneof(call("toset", l), call("setunion setsubtract", l, l)), ")"),
      call("concat coalescelist", l, l),
      text("flatten([", l, ", ", s, ", [", l, "]])"),
      text("concat([", l, ", ", l, "]...)"),
      call("split", s, s),
      call("keys values", m),
      call("slice", l, n, n),
      fc.oneof(call("range", n), call("range", n, n), call("range", n, n, n)),
      text("[for k, v in ", fc.oneof(l, m, call("toset", l)), ' : "${k}/${v}" if ', fc.oneof(b, one('v != "a"')), "]"),
      text("([{ a = [", s, "] }, { a = [", s, ", ", s, "] }]", one("[*].a[0]", ".*.a[1]", ".*.a.0"), ")"),
      text("(", s, "[*])"),
      either(l),
    ),
    map: fc.oneof(
      depth,
      one('{ b = "1", a = "2" }', "{}", 'jsondecode("{\\"a\\": \\"x\\"}")'),
      text("{ a = ", s, ", (", s, ") = ", s, " }"),
      call("merge", m, m),
      call("zipmap", l, l),
      call("tomap", m),
      text("{ for v in ", l, " : v => ", s, " }"),
      either(m),
    ),
    any: fc.oneof(depth, s, s, n, b, l, m, text("{ for k, v in ", l, " : v => k... }")),
  };
});

it("claims nothing that tofu console contradicts, and knows most of what it could", async () => {
  const expressions = cases(any, 2500);
  const results = await consoleValues(expressions, HIDDEN);
  const compared = expressions.flatMap((source, at) =>
    (results[at] ?? []).map((actual) => ({ source, actual, value: valueFor(source) })),
  );
  expect(compared.filter(({ value, actual }) => !admits(value, actual))).toEqual([]);
  const closed = compared.filter(({ source }) => !source.includes("var."));
  expect(closed.length).toBeGreaterThan(800);
  expect(closed.filter(({ value }) => !is(value, "unknown")).length / closed.length).toBeGreaterThan(0.85);
});

describe("what is not known", () => {
  it.each([
    ['"${path.module}/files/${var.x}"', ["./files/", ""]],
    ['format("%s/%s.yaml", path.module, var.x)', ["./", ".yaml"]],
    ['join("/", [var.x, "a", "${var.y}${var.z}.json"])', ["", "/a/", ".json"]],
  ])("leaves a gap in %s", (source, pieces) => {
    expect(valueFor(source)).toEqual({ kind: "partial", pieces, reason: "var.x" });
  });

  it.each([
    ['"${var.x ? "a" : "b"}.${var.y ? 1 : 2}"', ["a.1", "a.2", "b.1", "b.2"]],
    ['upper({ dev = "d", prod = "p" }[var.x])', ["D", "P"]],
    ['lookup({ dev = "d" }, var.x, "other")', ["d", "other"]],
  ])("keeps every alternative of %s", (source, options) => {
    expect(alternatives(valueFor(source))).toEqual(options);
  });

  it.each([
    ['var.x ? file("a") : file("b")', ["a", "b"]],
    ['false ? file("a") : file("b")', ["b"]],
    ['[for name in ["a", "b"] : file(name) if name != "b"]', ["a"]],
    ['[for name in var.x : file("a") if var.y]', ["a"]],
    ['"%{ for name in var.x }${file("a")}%{ endfor }"', ["a"]],
    ['provider::x::y(var.x[file("a")], { (file("b")) = core::file("c") })', ["a", "b", "c"]],
    ['try(file("a"), file("b"))', ["a", "b"]],
  ])("tells the scope of each call that %s may make", (source, expected) => {
    const read: Value[] = [];
    valueFor(source, (name, args) => void (name === "file" && read.push(...args)));
    expect(read).toEqual(expected);
  });

  it("gives up on endless work, but still tells the scope of the calls in it", () => {
    const read = new Set<Value>();
    const loops = `${"[for x in range(1000) : ".repeat(4)}x${"]".repeat(4)}`;
    valueFor(`[${loops}, file("a")]`, (name, [path = null]) => void (name === "file" && read.add(path)));
    expect([...read]).toEqual(["a"]);
  });

  it("gives up on a chain of locals that would overflow the stack, and on a string that keeps doubling", () => {
    const chain = (step: string, length: number): Value => {
      const at = (level: number): Value => {
        let previous: Value | undefined;
        const scope = { variable: (): Value => (previous ??= level === 0 ? "x" : at(level - 1)) };
        return evaluate(parseExpression(step) as Expression, scope);
      };
      return at(length);
    };
    expect(chain("lower(previous)", 50)).toBe("x");
    expect(chain("lower(previous)", 50_000)).toMatchObject({ kind: "unknown" });
    expect(chain('"${previous}${previous}"', 60)).toMatchObject({ kind: "unknown" });
  });
});
