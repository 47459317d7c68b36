import type { Call, Expression, For, Loop, ObjectItem, Step, TemplatePart } from "./ast.ts";
import { COLLECTION_FUNCTIONS } from "./collection-functions.ts";
import { applyBinary, applyUnary } from "./operators.ts";
import { STRING_FUNCTIONS } from "./string-functions.ts";
import {
  across,
  alternatives,
  booleanOf,
  choice,
  concat,
  elementsOf,
  is,
  itemsOf,
  list,
  MISSING,
  memberOf,
  numberOf,
  object,
  textOf,
  unknown,
  unknownFrom,
  type Value,
} from "./value.ts";
import { walkExpression } from "./walk.ts";

export interface Scope {
  /** A root name such as `local`. `undefined` makes it unknown. */
  variable(name: string): Value | undefined;
  /** Asked first for each call, whose arguments may be unknown or choices. `undefined` leaves it to the built-ins. */
  call?(name: string, args: Value[], node: Call): Value | undefined;
}

const BUILTINS = new Map(Object.entries({ ...STRING_FUNCTIONS, ...COLLECTION_FUNCTIONS }));
const MAX_STEPS = 500_000;
const MAX_DEPTH = 300;

/** One account for an evaluation and all that its scope starts within it, such as a chain of locals. */
const spent = { depth: 0, steps: 0, doubts: 0 };

/**
 * Works out what can be known of an expression. It never fails: an error gives an unknown value. The scope hears of
 * every call that the engine might make, so both sides of an unknown condition are evaluated, and the body of a loop
 * over an unknown collection is evaluated once.
 */
export function evaluate(node: Expression, scope: Scope): Value {
  if (spent.depth === 0) spent.steps = 0;
  if (++spent.steps > MAX_STEPS || spent.depth > MAX_DEPTH) return giveUp(node, scope);
  spent.depth++;
  try {
    const value = compute(node, scope);
    if (is(value, "unknown") || is(value, "partial") || is(value, "choice")) spent.doubts++;
    return value;
  } finally {
    spent.depth--;
  }
}

/** A scope in which `names` hide those of `scope`. */
export function bind(scope: Scope, names: Record<string, Value>): Scope {
  return {
    variable: (name) => (Object.hasOwn(names, name) ? names[name] : scope.variable(name)),
    call: (name, args, node) => scope.call?.(name, args, node),
  };
}

function giveUp(expression: Expression, scope: Scope): Value {
  const result = unknown("the expression is too large to work out");
  spent.doubts++;
  walkExpression(expression, (node) => {
    if (node.kind !== "call") return;
    const args = node.args.map((argument) => (argument.kind === "literal" ? argument.value : result));
    scope.call?.(functionName(node), args, node);
  });
  return result;
}

function compute(node: Expression, scope: Scope): Value {
  switch (node.kind) {
    case "literal":
      return typeof node.value === "string" ? node.value.normalize() : node.value;
    case "number":
      return numberOf(node.digits) ?? unknown(`the number ${node.digits} is left to the engine`);
    case "template": {
      const [only] = node.parts;
      const passesThrough = node.parts.length === 1 && typeof only === "object" && "start" in only;
      return passesThrough ? evaluate(only, scope) : render(node.parts, scope);
    }
    case "variable": {
      const value = scope.variable(node.name);
      return value === undefined ? unknown(`${node.name} is known only to the engine`) : value;
    }
    case "traversal": {
      const keys = node.steps.map((step) => (step.kind === "index" ? evaluate(step.key, scope) : null));
      return traverse(evaluate(node.source, scope), node.steps, keys, 0, node.steps.length);
    }
    case "call":
      return call(node, scope);
    case "tuple":
      return list(node.items.map((item) => evaluate(item, scope)));
    case "object":
      return construct(node.items, scope);
    case "for":
      return comprehend(node, scope);
    case "conditional":
      return branch(evaluate(node.condition, scope), (taken) =>
        evaluate(taken ? node.whenTrue : node.whenFalse, scope),
      );
    case "operation":
      return node.rest.reduce<Value>(
        (left, { operator, operand }) => applyBinary(operator, left, evaluate(operand, scope)),
        evaluate(node.first, scope),
      );
    case "unary":
      return applyUnary(node.operator, evaluate(node.operand, scope));
    case "parentheses":
      return evaluate(node.inner, scope);
  }
}

function branch(condition: Value, take: (taken: boolean) => Value): Value {
  const known = booleanOf(condition);
  return known === undefined ? choice([take(true), take(false)]) : take(known);
}

function render(parts: TemplatePart[], scope: Scope): Value {
  spent.depth++;
  try {
    return concat(parts.map((part) => renderPart(part, scope)));
  } finally {
    spent.depth--;
  }
}

function renderPart(part: TemplatePart, scope: Scope): Value {
  if (typeof part === "string") return part;
  if (part.kind === "if-directive") {
    return branch(evaluate(part.condition, scope), (taken) => render(taken ? part.whenTrue : part.whenFalse, scope));
  }
  if (part.kind !== "for-directive") return evaluate(part, scope);
  return iterate(part, scope, (scopes) => concat(scopes.map((inner) => render(part.parts, inner))));
}

/** Gives `gather` a scope for each element. Its result counts only if the elements and their order are certain. */
function iterate(loop: Loop, scope: Scope, gather: (scopes: Scope[]) => Value): Value {
  return across([evaluate(loop.collection, scope)], ([collection = null]) => {
    const doubt = unknownFrom([collection], "the loop's elements are not known");
    const known = spent.steps > MAX_STEPS ? undefined : elementsOf(collection);
    spent.steps += known?.length ?? 0;
    const elements: [Value, Value][] = known ?? [[doubt, doubt]];
    const result = gather(
      elements.map(([key, value]) => bind(scope, { [loop.keyName ?? loop.valueName]: key, [loop.valueName]: value })),
    );
    return known && (is(collection, "object") || itemsOf(collection)) ? result : doubt;
  });
}

function comprehend(node: For, scope: Scope): Value {
  return iterate(node, scope, (scopes) => {
    const groups = new Map<string, Value[]>();
    let doubt: Value | undefined;
    for (const inner of scopes) {
      const condition = node.condition ? evaluate(node.condition, inner) : true;
      if (booleanOf(condition) === false) continue;
      const key = node.key ? textOf(evaluate(node.key, inner)) : "";
      const value = evaluate(node.value, inner);
      if (booleanOf(condition) === undefined) doubt ??= unknownFrom([condition], "the loop's condition is not known");
      if (typeof key !== "string") doubt ??= unknown(key.reason);
      else if (groups.has(key)) groups.get(key)?.push(value);
      else groups.set(key, [value]);
    }
    if (doubt !== undefined) return doubt;
    if (!node.key) return list(groups.get("") ?? []);
    if (node.grouped) return object([...groups].map(([key, values]) => [key, list(values)]));
    if ([...groups.values()].some((values) => values.length > 1)) return unknown("the loop repeats a key");
    return object([...groups].map(([key, [value = null]]) => [key, value]));
  });
}

function construct(items: ObjectItem[], scope: Scope): Value {
  const keys = items.map((item) => textOf(evaluate(item.key, scope)));
  const values = items.map((item) => evaluate(item.value, scope));
  if (!keys.every((key) => typeof key === "string")) return unknownFrom(keys, "a key is not known");
  return object(keys.map((key, index) => [key, values[index] ?? null]));
}

/** Applies the steps from `from` up to `to`. `keys` holds the value of each index. */
function traverse(source: Value, steps: Step[], keys: Value[], from: number, to: number, splats = 0): Value {
  let value = source;
  for (let at = from; at < to && !is(value, "unknown"); at++) {
    const step = steps[at];
    if (++spent.steps > MAX_STEPS || splats > 8) return unknown("the expression is too large to work out");
    if (step?.kind !== "splat") {
      value = memberOf(value, step?.kind === "member" ? step.name : (keys[at] ?? null));
      continue;
    }
    const first = at + 1;
    let end = step.legacy ? first : to;
    while (end < to && isDotted(steps[end])) end++;
    value = across([value], ([each = null]) => {
      const single = typeof each !== "object" || is(each, "object") || is(each, "partial");
      const items = each === null ? [] : single ? [each] : itemsOf(each);
      if (items === undefined) return unknownFrom([each], "the elements are not known");
      return list(items.map((item) => traverse(item, steps, keys, first, end, splats + 1)));
    });
    at = end - 1;
  }
  return value;
}

function isDotted(step: Step | undefined): boolean {
  return step?.kind === "member" || (step?.kind === "index" && step.legacy);
}

function functionName(node: Call): string {
  return node.name.startsWith("core::") ? node.name.slice("core::".length) : node.name;
}

function call(node: Call, scope: Scope): Value {
  const name = functionName(node);
  if ((name === "try" || name === "can") && !node.expands) return attempt(name, node.args, scope);
  const given = node.args.map((argument) => evaluate(argument, scope));
  if (!node.expands) return invoke(name, given, node, scope);
  const results = alternatives(given.pop() ?? null).map((last) => {
    const items = itemsOf(last);
    if (items) return invoke(name, [...given, ...items], node, scope);
    const doubt = unknownFrom([last], "the arguments are not known");
    scope.call?.(name, [...given, doubt], node);
    return doubt;
  });
  return choice(results);
}

export function isBuiltin(name: string): boolean {
  return BUILTINS.has(name);
}

function invoke(name: string, args: Value[], node: Call, scope: Scope): Value {
  const supplied = scope.call?.(name, args, node);
  if (supplied !== undefined) return supplied;
  const builtin = BUILTINS.get(name);
  if (builtin === undefined) return unknown(`${name}() is left to the engine`);
  return across(args, (operands) => {
    // A function's work grows with its arguments, so they count towards the limit.
    for (const operand of operands) spent.steps += sizeOf(operand) >> 4;
    const result = spent.steps > MAX_STEPS ? undefined : builtin(operands);
    if (result === undefined) return unknownFrom(operands, `${name}() is left to the engine`);
    return typeof result === "string" ? result.normalize() : result;
  });
}

function sizeOf(value: Value): number {
  if (typeof value === "string") return value.length >> 4;
  if (is(value, "object")) return value.entries.size;
  return is(value, "list") || is(value, "set") ? value.items.length : 0;
}

/** Anything unknown inside an argument may be an error, which would pass the turn to the next. */
function attempt(name: "try" | "can", args: Expression[], scope: Scope): Value {
  const options: Value[] = [];
  for (const argument of args) {
    const before = spent.doubts;
    const value = evaluate(argument, scope);
    if (value === MISSING) {
      spent.doubts = before;
      if (name === "can") return false;
      continue;
    }
    options.push(value);
    if (spent.doubts === before && !hasDoubtfulMember(value)) return name === "can" || choice(options);
  }
  return name === "can" ? unknownFrom(options, "can() is left to the engine") : choice(options);
}

/** A splat makes its members without evaluating an expression for each. */
function hasDoubtfulMember(value: Value, depth = 0): boolean {
  if (!is(value, "list")) return is(value, "unknown");
  spent.steps += value.items.length;
  return depth > 8 || spent.steps > MAX_STEPS || value.items.some((item) => hasDoubtfulMember(item, depth + 1));
}
