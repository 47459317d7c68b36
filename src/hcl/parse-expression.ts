import type { Expression, NumberLiteral, ObjectItem, Operation, Operator, Step } from "./ast.ts";
import * as char from "./characters.ts";
import { parseHeredoc, parseLoop, parseQuoted } from "./parse-template.ts";
import { type Scanner, SyntaxFault } from "./scanner.ts";

const PRECEDENCE: Record<Operator, number> = {
  "||": 1,
  "&&": 2,
  "==": 3,
  "!=": 3,
  "<": 4,
  "<=": 4,
  ">": 4,
  ">=": 4,
  "+": 5,
  "-": 5,
  "*": 6,
  "/": 6,
  "%": 6,
};

/** The engine reads as much as looks like a number, and only then asks whether it is one. */
const NUMBER_LIKE = /\d+(?:\.*(?:\d+|[eE][+-]?\d+)){0,8}/y;
const NUMBER = /^\d+(?:\.\d*)?(?:[eE][+-]?\d+)?$/;

export function expression(scanner: Scanner): Expression {
  const condition = operation(scanner, 1);
  if (!scanner.take(char.QUESTION)) return condition;
  const outer = scanner.enter(scanner.multiline);
  const whenTrue = expression(scanner);
  scanner.expect(char.COLON, '":" and the result for a false condition');
  const whenFalse = expression(scanner);
  scanner.leave(outer);
  return { kind: "conditional", start: condition.start, end: whenFalse.end, condition, whenTrue, whenFalse };
}

/** Reads operators that bind at least as tightly as `weakest`. */
function operation(scanner: Scanner, weakest: number): Expression {
  let first = traversal(scanner);
  let operator = peekOperator(scanner);
  while (operator !== undefined && PRECEDENCE[operator] >= weakest) {
    const level = PRECEDENCE[operator];
    const run: Operation = { kind: "operation", start: first.start, end: first.end, first, rest: [] };
    const outer = scanner.enter(scanner.multiline);
    while (operator !== undefined && PRECEDENCE[operator] === level) {
      scanner.at += operator.length;
      const operand = operation(scanner, level + 1);
      run.rest.push({ operator, operand });
      run.end = operand.end;
      operator = peekOperator(scanner);
    }
    scanner.leave(outer);
    first = run;
  }
  return first;
}

function peekOperator(scanner: Scanner): Operator | undefined {
  switch (scanner.peek()) {
    case char.PLUS:
      return "+";
    case char.MINUS:
      return "-";
    case char.STAR:
      return "*";
    case char.SLASH:
      return "/";
    case char.PERCENT:
      return "%";
    case char.LESS:
      return scanner.ahead(1) === char.EQUALS ? "<=" : "<";
    case char.GREATER:
      return scanner.ahead(1) === char.EQUALS ? ">=" : ">";
    case char.EQUALS:
      return scanner.ahead(1) === char.EQUALS ? "==" : undefined;
    case char.BANG:
      return scanner.ahead(1) === char.EQUALS ? "!=" : undefined;
    case char.AMPERSAND:
      return scanner.ahead(1) === char.AMPERSAND ? "&&" : undefined;
    case char.PIPE:
      return scanner.ahead(1) === char.PIPE ? "||" : undefined;
    default:
      return undefined;
  }
}

function traversal(scanner: Scanner): Expression {
  const source = term(scanner);
  let steps: Step[] | undefined;
  let end = source.end;
  let inLegacySplat = false;
  for (;;) {
    const code = scanner.peek();
    let step: Step;
    if (code === char.OPEN_BRACKET) step = bracketStep(scanner);
    else if (code === char.DOT && scanner.ahead(1) !== char.DOT) step = dotStep(scanner);
    else return steps ? { kind: "traversal", start: source.start, end, source, steps } : source;
    if (code === char.OPEN_BRACKET) inLegacySplat = false;
    else if (step.kind === "splat") {
      if (inLegacySplat) throw new SyntaxFault(scanner.at - 1, "a .* cannot follow another; write [*]");
      inLegacySplat = true;
    }
    if (steps) steps.push(step);
    else steps = [step];
    end = scanner.at;
  }
}

function dotStep(scanner: Scanner): Step {
  scanner.at++;
  if (scanner.take(char.STAR)) return { kind: "splat", legacy: true };
  if (!char.isDigit(scanner.peek())) return { kind: "member", name: scanner.name('a name after "."') };
  const key = number(scanner);
  if (key.digits.includes(".")) throw new SyntaxFault(key.start, "indexes after a dot cannot be chained; write [0][1]");
  return { kind: "index", key, legacy: true };
}

function bracketStep(scanner: Scanner): Step {
  scanner.at++;
  if (scanner.take(char.STAR)) {
    scanner.expect(char.CLOSE_BRACKET, '"]" after [*');
    return { kind: "splat", legacy: false };
  }
  const outer = scanner.enter(true);
  const key = expression(scanner);
  scanner.expect(char.CLOSE_BRACKET, '"]" to close the index');
  scanner.leave(outer);
  return { kind: "index", key, legacy: false };
}

function term(scanner: Scanner): Expression {
  const code = scanner.peek();
  if (code === char.QUOTE) return parseQuoted(scanner, expression);
  if (char.isLetter(code)) return named(scanner);
  if (char.isDigit(code)) return number(scanner);
  if (code === char.OPEN_BRACKET) return tuple(scanner);
  if (code === char.OPEN_BRACE) return object(scanner);
  if (code === char.OPEN_PAREN) return parentheses(scanner);
  if (code === char.MINUS || code === char.BANG) return unary(scanner, code === char.MINUS ? "-" : "!");
  if (code === char.LESS && scanner.ahead(1) === char.LESS) return parseHeredoc(scanner, expression);
  return named(scanner);
}

function number(scanner: Scanner): NumberLiteral {
  const start = scanner.at;
  NUMBER_LIKE.lastIndex = start;
  NUMBER_LIKE.test(scanner.text);
  scanner.at = NUMBER_LIKE.lastIndex;
  const digits = scanner.text.slice(start, scanner.at);
  if (!NUMBER.test(digits)) throw new SyntaxFault(start, "this is not a number (a version or address needs quotes)");
  return { kind: "number", start, end: scanner.at, digits };
}

function named(scanner: Scanner): Expression {
  const start = scanner.at;
  let name = scanner.name("a value");
  const end = scanner.at;
  const next = scanner.peek();
  if (next === char.OPEN_PAREN || (next === char.COLON && scanner.ahead(1) === char.COLON)) {
    while (scanner.takeSymbol("::")) name += `::${scanner.name("a function name after ::")}`;
    return call(scanner, start, name);
  }
  if (name === "true" || name === "false") return { kind: "literal", start, end, value: name === "true" };
  return name === "null" ? { kind: "literal", start, end, value: null } : { kind: "variable", start, end, name };
}

function call(scanner: Scanner, start: number, name: string): Expression {
  scanner.expect(char.OPEN_PAREN, '"(" after the function name');
  const outer = scanner.enter(true);
  const args: Expression[] = [];
  let expands = false;
  while (scanner.peek() !== char.CLOSE_PAREN) {
    args.push(expression(scanner));
    expands = scanner.takeSymbol("...");
    if (expands || !scanner.take(char.COMMA)) break;
  }
  scanner.expect(char.CLOSE_PAREN, expands ? '")" after ...' : '"," or ")"');
  scanner.leave(outer);
  return { kind: "call", start, end: scanner.at, name, args, expands };
}

function unary(scanner: Scanner, operator: "-" | "!"): Expression {
  const start = scanner.at++;
  const outer = scanner.enter(scanner.multiline);
  const operand = traversal(scanner);
  scanner.leave(outer);
  return { kind: "unary", start, end: operand.end, operator, operand };
}

function parentheses(scanner: Scanner): Expression {
  const start = scanner.at++;
  const outer = scanner.enter(true);
  const inner = expression(scanner);
  scanner.expect(char.CLOSE_PAREN, '")"');
  scanner.leave(outer);
  return { kind: "parentheses", start, end: scanner.at, inner };
}

function tuple(scanner: Scanner): Expression {
  const start = scanner.at++;
  const outer = scanner.enter(true);
  if (scanner.takeKeyword("for")) return forExpression(scanner, start, outer);
  const items: Expression[] = [];
  while (scanner.peek() !== char.CLOSE_BRACKET) {
    items.push(expression(scanner));
    if (!scanner.take(char.COMMA)) break;
  }
  scanner.expect(char.CLOSE_BRACKET, '"," or "]"');
  scanner.leave(outer);
  return { kind: "tuple", start, end: scanner.at, items };
}

function object(scanner: Scanner): Expression {
  const start = scanner.at++;
  const outer = scanner.enter(true);
  if (scanner.takeKeyword("for")) return forExpression(scanner, start, outer);
  scanner.multiline = false;
  const items: ObjectItem[] = [];
  for (let code = scanner.peek(); code !== char.CLOSE_BRACE; code = scanner.peekPastLines()) {
    if (code === char.END) throw new SyntaxFault(start, 'this "{" is never closed');
    items.push(objectItem(scanner));
    const next = scanner.peek();
    if (next === char.COMMA) scanner.at++;
    else if (next !== char.NEWLINE && next !== char.CLOSE_BRACE) scanner.fail('",", a new line or "}"');
  }
  scanner.leave(outer);
  return { kind: "object", start, end: ++scanner.at, items };
}

function objectItem(scanner: Scanner): ObjectItem {
  let key = expression(scanner);
  const { start, end } = key;
  const bare = key.kind === "variable" || (key.kind === "literal" && typeof key.value !== "string");
  if (bare) key = { kind: "literal", start, end, value: scanner.text.slice(start, end) };
  if (!scanner.take(char.EQUALS)) scanner.expect(char.COLON, '"=" after the key');
  return { key, bare, value: expression(scanner) };
}

function forExpression(scanner: Scanner, start: number, outer: boolean): Expression {
  const makesObject = scanner.text.charCodeAt(start) === char.OPEN_BRACE;
  const loop = parseLoop(scanner, expression);
  scanner.expect(char.COLON, '":" after the collection');
  const key = makesObject ? expression(scanner) : undefined;
  if (makesObject && !scanner.takeSymbol("=>")) scanner.fail('"=>" after the key');
  const value = expression(scanner);
  const grouped = makesObject && scanner.takeSymbol("...");
  const condition = scanner.takeKeyword("if") ? expression(scanner) : undefined;
  scanner.expect(makesObject ? char.CLOSE_BRACE : char.CLOSE_BRACKET, `"${makesObject ? "}" : "]"}" to close the for`);
  scanner.leave(outer);
  return { kind: "for", start, end: scanner.at, ...loop, key, value, grouped, condition };
}
