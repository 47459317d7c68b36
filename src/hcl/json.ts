/**
 * HCL's JSON syntax, read into the same tree as the native one. JSON does not say which properties are blocks, so
 * those of the Terraform and Terragrunt languages are listed here. A block that only a provider defines, such as
 * `metadata`, comes out as an attribute that holds an object.
 */
import type { Body, Expression, ObjectItem, Span } from "./ast.ts";
import * as char from "./characters.ts";
import { expression } from "./parse-expression.ts";
import { parseBareTemplate } from "./parse-template.ts";
import { Scanner, SyntaxFault } from "./scanner.ts";
import { walkExpression } from "./walk.ts";

type Schema = Record<string, { labels: number; blocks?: Schema }>;

const PLAIN = { labels: 0 };
const NAMED = { labels: 1 };
const RESOURCE = {
  labels: 2,
  blocks: {
    lifecycle: { labels: 0, blocks: { precondition: PLAIN, postcondition: PLAIN } },
    connection: PLAIN,
    provisioner: { labels: 1, blocks: { connection: PLAIN } },
    dynamic: { labels: 1, blocks: { content: PLAIN } },
  },
};

const TERRAFORM: Schema = {
  terraform: { labels: 0, blocks: { backend: NAMED, cloud: PLAIN, required_providers: PLAIN, encryption: PLAIN } },
  resource: RESOURCE,
  data: RESOURCE,
  ephemeral: RESOURCE,
  provider: NAMED,
  module: NAMED,
  variable: { labels: 1, blocks: { validation: PLAIN } },
  output: NAMED,
  locals: PLAIN,
  check: { labels: 1, blocks: { data: RESOURCE, assert: PLAIN } },
  import: PLAIN,
  moved: PLAIN,
  removed: PLAIN,
};

const TERRAGRUNT: Schema = {
  terraform: {
    labels: 0,
    blocks: { extra_arguments: NAMED, before_hook: NAMED, after_hook: NAMED, error_hook: NAMED },
  },
  include: NAMED,
  dependency: NAMED,
  dependencies: PLAIN,
  generate: NAMED,
  remote_state: PLAIN,
  locals: PLAIN,
};

/** Attributes whose strings the engine takes as they are, not as templates. */
const VERBATIM = new Set(["variable.default", "variable.description", "output.description"]);

const SCALAR = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

export function parseJsonBody(scanner: Scanner, filename: string, body: Body): void {
  const root = jsonValue(scanner);
  if (peek(scanner) !== char.END) scanner.fail("the end of the file");
  if (!filename.endsWith(".tfvars.json")) {
    fillBody(body, root, "", filename.endsWith(".hcl.json") ? TERRAGRUNT : TERRAFORM);
    return;
  }
  for (const { key, value } of properties(root)) {
    if (nameOf(key) !== "//") body.attributes.push({ start: key.start, end: value.end, name: nameOf(key), value });
  }
}

function fillBody(body: Body, content: Expression, type: string, schema: Schema): void {
  for (const { key, value } of properties(content)) {
    const name = nameOf(key);
    const shape = Object.hasOwn(schema, name) ? schema[name] : undefined;
    if (name === "//") continue;
    if (shape === undefined) {
      const read = VERBATIM.has(`${type}.${name}`) ? value : withTemplates(value);
      body.attributes.push({ start: key.start, end: value.end, name, value: read });
      continue;
    }
    const unlabelled = name === "include" && properties(value).some((item) => item.value.kind === "literal");
    for (const [labels, head, inner] of blocksIn(value, unlabelled ? 0 : shape.labels, [], key)) {
      const child: Body = { start: inner.start + 1, end: inner.end - 1, attributes: [], blocks: [] };
      body.blocks.push({ start: head.start, end: inner.end, type: name, labels, body: child });
      fillBody(child, inner, name, shape.blocks ?? {});
    }
  }
}

/** Each level of labels is an object, and an array at any level repeats what it holds. */
function blocksIn(value: Expression, missing: number, labels: string[], head: Span): [string[], Span, Expression][] {
  if (value.kind === "literal" && value.value === null) return [];
  if (missing === 0) return (value.kind === "tuple" ? value.items : [value]).map((inner) => [labels, head, inner]);
  return properties(value).flatMap((item) =>
    blocksIn(item.value, missing - 1, [...labels, nameOf(item.key)], item.key),
  );
}

function properties(value: Expression): ObjectItem[] {
  return (value.kind === "tuple" ? value.items : [value]).flatMap((object) => {
    if (object.kind !== "object") throw new SyntaxFault(object.start, "expected a JSON object here");
    return object.items;
  });
}

function nameOf(key: Expression): string {
  return key.kind === "literal" ? String(key.value) : "";
}

function withTemplates(value: Expression): Expression {
  if (value.kind === "tuple") return { ...value, items: value.items.map(withTemplates) };
  if (value.kind === "object") {
    const items = value.items.map((item) => ({
      ...item,
      key: withTemplates(item.key),
      value: withTemplates(item.value),
    }));
    return { ...value, items };
  }
  if (value.kind !== "literal" || typeof value.value !== "string" || !/[$%]\{/.test(value.value)) return value;
  try {
    const template = parseBareTemplate(new Scanner(value.value), expression);
    // JSON's escapes shift the offsets, so everything in a string has the span of the whole string.
    walkExpression(template, (node) => Object.assign(node, { start: value.start, end: value.end }));
    return template;
  } catch (error) {
    throw error instanceof SyntaxFault ? new SyntaxFault(value.start, `in this string: ${error.message}`) : error;
  }
}

function peek(scanner: Scanner): number {
  for (; scanner.at < scanner.text.length; scanner.at++) {
    const code = scanner.ahead(0);
    if (code !== char.SPACE && code !== char.NEWLINE && code !== char.RETURN && code !== char.TAB) return code;
  }
  return char.END;
}

function jsonValue(scanner: Scanner): Expression {
  const code = peek(scanner);
  const start = scanner.at;
  if (code === char.QUOTE) return jsonString(scanner);
  if (code === char.OPEN_BRACKET) {
    const items = separated(scanner, char.CLOSE_BRACKET, jsonValue);
    return { kind: "tuple", start, end: scanner.at, items };
  }
  if (code === char.OPEN_BRACE) {
    const items = separated(scanner, char.CLOSE_BRACE, jsonProperty);
    return { kind: "object", start, end: scanner.at, items };
  }
  SCALAR.lastIndex = start;
  const word = SCALAR.exec(scanner.text)?.[0] ?? scanner.fail("a JSON value");
  scanner.at += word.length;
  if (!char.isLetter(code)) return { kind: "number", start, end: scanner.at, digits: word };
  return { kind: "literal", start, end: scanner.at, value: word === "null" ? null : word === "true" };
}

function separated<Item>(scanner: Scanner, close: number, item: (scanner: Scanner) => Item): Item[] {
  scanner.at++;
  const outer = scanner.enter(true);
  const items: Item[] = [];
  while (peek(scanner) !== close) {
    if (items.length > 0) {
      if (peek(scanner) !== char.COMMA) scanner.fail(`"," or "${String.fromCharCode(close)}"`);
      scanner.at++;
    }
    items.push(item(scanner));
  }
  scanner.at++;
  scanner.leave(outer);
  return items;
}

function jsonProperty(scanner: Scanner): ObjectItem {
  if (peek(scanner) !== char.QUOTE) scanner.fail("a property name in double quotes");
  const key = jsonString(scanner);
  if (peek(scanner) !== char.COLON) scanner.fail('":"');
  scanner.at++;
  return { key, bare: false, value: jsonValue(scanner) };
}

function jsonString(scanner: Scanner): Expression {
  const { text, at: start } = scanner;
  let at = start + 1;
  while (at < text.length && text.charCodeAt(at) !== char.QUOTE) at += text.charCodeAt(at) === char.BACKSLASH ? 2 : 1;
  scanner.at = at + 1;
  try {
    return { kind: "literal", start, end: scanner.at, value: String(JSON.parse(text.slice(start, scanner.at))) };
  } catch {
    throw new SyntaxFault(start, "this is not a valid JSON string");
  }
}
