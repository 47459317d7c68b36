import type { Attribute, Block, Body } from "./ast.ts";
import * as char from "./characters.ts";
import { expression } from "./parse-expression.ts";
import { type Scanner, SyntaxFault } from "./scanner.ts";

/** Up to this many attributes, a search for a repeated name is cheaper than a set. */
const FEW = 16;

/** Reads attributes and blocks into `body`, up to a `}` or the end. What was read before a fault stays there. */
export function parseItems(scanner: Scanner, body: Body): void {
  const { attributes } = body;
  let names: Set<string> | undefined;
  for (;;) {
    const code = scanner.peekPastLines();
    if (code === char.END || code === char.CLOSE_BRACE) return;
    const start = scanner.at;
    const name = scanner.name("an attribute or a block");
    if (scanner.take(char.EQUALS)) {
      if (attributes.length >= FEW) names ??= new Set(attributes.map((other) => other.name));
      if (names ? names.has(name) : attributes.some((other) => other.name === name)) {
        throw new SyntaxFault(start, `${name} is set twice`);
      }
      names?.add(name);
      attributes.push(attribute(scanner, start, name));
    } else {
      block(scanner, start, name, body);
    }
    const next = scanner.peek();
    if (next !== char.NEWLINE && next !== char.END) scanner.fail("the end of the line");
  }
}

function attribute(scanner: Scanner, start: number, name: string): Attribute {
  const value = expression(scanner);
  return { start, end: value.end, name, value };
}

function block(scanner: Scanner, start: number, type: string, parent: Body): void {
  const labels: string[] = [];
  while (!scanner.take(char.OPEN_BRACE)) labels.push(label(scanner, labels.length === 0));
  const body: Body = { start: scanner.at, end: scanner.at, attributes: [], blocks: [] };
  const result: Block = { start, end: scanner.at, type, labels, body };
  parent.blocks.push(result);
  const outer = scanner.enter(false);
  const next = scanner.peek();
  if (next === char.NEWLINE || next === char.END || next === char.CLOSE_BRACE) {
    parseItems(scanner, body);
    if (!scanner.take(char.CLOSE_BRACE)) throw new SyntaxFault(start, `this ${type} block is never closed with "}"`);
  } else {
    const at = scanner.at;
    const name = scanner.name('an attribute or "}"');
    scanner.expect(char.EQUALS, '"=" (a block on one line holds one attribute and no block)');
    body.attributes.push(attribute(scanner, at, name));
    scanner.expect(char.CLOSE_BRACE, '"}" (a block that starts with an attribute on its first line ends there)');
  }
  scanner.leave(outer);
  body.end = scanner.at - 1;
  result.end = scanner.at;
}

function label(scanner: Scanner, first: boolean): string {
  if (scanner.peek() !== char.QUOTE) return scanner.name(first ? '"=" or "{"' : 'a label or "{"');
  const quoted = expression(scanner);
  if (quoted.kind === "literal") return String(quoted.value);
  throw new SyntaxFault(quoted.start, "a block's label must be a plain string");
}
