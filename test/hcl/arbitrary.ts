import fc from "fast-check";

export const one = fc.constantFrom;

/** Concatenates fixed text and generated text. */
export function text(...parts: (string | fc.Arbitrary<string>)[]): fc.Arbitrary<string> {
  return fc
    .tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part)))
    .map((all) => all.join(""));
}

export function many(part: fc.Arbitrary<string>, separator = "", maxLength = 3, minLength = 0): fc.Arbitrary<string> {
  return fc.array(part, { minLength, maxLength }).map((all) => all.join(separator));
}

const name = one("a", "b_1", "with-dash", "größe", "名前", "_x", "for_each", "in", "if");
const space = one("", " ", " ", "  ", "\t", " /* c */ ");
const gap = fc.oneof(space, one("\n", " # c\n", " // }\n  "));
const quotedText = one(
  "x",
  " ",
  "\\n",
  '\\"',
  "\\\\",
  "\\u00e9",
  "$${a}",
  "%%{b}",
  "$",
  "%",
  "#",
  "/*",
  "é",
  "😀",
  "}",
);
const heredocText = one("x", "  ", "\n", "\n  ", "\\", '"', "$${a}", "$", "EOT x", "# no comment", "}");

const grammar = fc.letrec<Record<"expression" | "term" | "sequence" | "body", string>>((tie) => {
  const inner = text(gap, tie("expression"), gap);
  const items = text(many(inner, ",", 3, 1), one("", ","));
  // `tofu fmt` loses the key of `a[true]` and `a[null]`, so it is no oracle for those.
  const index = text(
    "[",
    inner.filter((key) => !/true|null/.test(key)),
    "]",
  );
  const loop = text("for ", one("v", "k, v"), " in ", tie("expression"));
  const filter = fc.oneof(fc.constant(""), text(" if ", tie("expression")));
  const entry = text(fc.oneof(name, one('"k"', "(a)", "1")), one(" = ", "=", " : "), tie("expression"));
  const depth = { maxDepth: 6, depthSize: 0.15, depthIdentifier: "hcl" };
  const label = one(' "x"', " bare", ' "a b"', ' "é\\n"');
  const item = (place: number): fc.Arbitrary<string> =>
    fc.oneof(
      depth,
      text(space, name, `${place}`, space, "=", space, tie("expression"), one("", " # c", " // c")),
      one("", "# note", '/* resource "a" "b" {\n} */'),
      text(name, many(label, "", 2), " {", one("", " # c"), "\n", tie("body"), "}"),
      text(name, many(label, "", 2), " {", fc.oneof(space, text(" a = ", tie("term"), " ")), "}"),
    );
  return {
    sequence: fc.oneof(
      depth,
      text("${", one("", "~ "), name, one("", " ~"), "}"),
      text("${", inner, "}"),
      text("%{ if ", tie("expression"), " }y", tie("sequence"), one("", "%{~ else ~} n"), "%{ endif }"),
      text("%{", loop, "}", tie("sequence"), "%{endfor~}"),
    ),
    term: fc.oneof(
      depth,
      fc.oneof(name, one("1", "0.5", "1e3", "2E-2", "007", "true", "null", "[]", "{}", '""')),
      text('"', many(fc.oneof(quotedText, tie("sequence"))), '"'),
      text(
        "(<<",
        one("", "-"),
        "EOT\n",
        many(fc.oneof(heredocText, tie("sequence")), "", 5),
        "\n",
        one("", "  "),
        "EOT\n)",
      ),
      text(name, many(fc.oneof(one(".a", ".0.b", "[*]", ".*.c[0]", '["k"]'), index), "", 3, 1)),
      text(one("f", "provider::aws::arn"), "(", fc.oneof(fc.constant(""), items, text(inner, "...")), ")"),
      text("[", items, "]"),
      text("{", gap, many(entry, ", "), gap, "}"),
      text("{\n", many(text(entry, one("\n", ",\n", " # c\n"))), "}"),
      text("[", gap, loop, " : ", inner, filter, "]"),
      text("{", gap, loop, " : ", tie("expression"), " => ", inner, one("", "..."), filter, "}"),
      text("(", inner, ")"),
    ),
    expression: fc.oneof(
      depth,
      tie("term"),
      text(one("-", "!"), tie("term")),
      text(
        tie("term"),
        " ",
        one("+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||"),
        " ",
        tie("expression"),
      ),
      text(tie("term"), " ? ", tie("expression"), " : ", tie("expression")),
    ),
    body: text(...[0, 1, 2].flatMap((place) => [item(place), "\n"])),
  };
});

/** Valid files that use all of the native syntax, as editors on any system save them. */
export const hclFile = fc
  .tuple(one("", "", "\uFEFF"), grammar.body, one("\n", "\n", "\r\n"))
  .map(([mark, body, newline]) => mark + body.replaceAll("\n", newline));

const DEBRIS = [
  ...'{}[]()"\\$%~.,:=?*<>-!#/ \n\r0e',
  "${",
  "%{",
  "<<EOT\n",
  "EOT",
  "...",
  "=>",
  "::",
  "/*",
  "*/",
  "for ",
  "'",
];

/** A file with a few characters dropped, or others put in. */
export function damaged(file: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const slip = fc.tuple(fc.noBias(fc.nat(9999)), fc.nat(2), one("", "", ...DEBRIS));
  return fc.tuple(file, fc.array(slip, { minLength: 1, maxLength: 2 })).map(([source, slips]) => {
    const characters = [...source];
    for (const [place, drop, add] of slips) characters.splice(place % characters.length, drop, add);
    return characters.join("");
  });
}

/** The same cases on every run. `HOLDFAST_SEED` asks for others. */
export function cases<T>(arbitrary: fc.Arbitrary<T>, numRuns: number): T[] {
  return fc.sample(fc.noBias(arbitrary), { seed: Number(process.env.HOLDFAST_SEED ?? 1), numRuns });
}
