/** Follows an HCL expression to where its value is set. */
import type { Expression, For, ObjectConstructor, Span, Step, Tuple } from "../../../hcl/ast.ts";
import { appendToObject, insertIntoList, removeItem } from "../../../hcl/insert.ts";
import { type Data, printData } from "../../../hcl/print.ts";
import { booleanOf, type Value } from "../../../hcl/value.ts";
import { describe } from "../../locate.ts";
import { followCall } from "./calls.ts";
import { pageIn, placeIn } from "./draft.ts";
import { evaluateIn, type Frame, withNames } from "./frame.ts";
import { entriesIn, memberIn, type Origin, opaque, refuse, removeEntry, typedLike, valueIn } from "./origin.ts";
import { stringOrigin } from "./strings.ts";

export function follow(node: Expression, frame: Frame): Origin {
  const reason = (): string => `the value comes from ${describe(node)}, which is not followed`;
  return attempt(node, frame) ?? opaque(placeIn(frame.source, node.start), reason(), () => evaluateIn(frame, node));
}

function attempt(node: Expression, frame: Frame): Origin | undefined {
  switch (node.kind) {
    case "literal":
      return typeof node.value === "string" ? stringOrigin(node, frame) : scalar(node, node.value, frame);
    case "number":
      return scalar(node, Number(node.digits), frame);
    case "unary":
      return node.operand.kind === "number" ? scalar(node, evaluateIn(frame, node), frame) : undefined;
    case "template":
      return stringOrigin(node, frame);
    case "parentheses":
      return follow(node.inner, frame);
    case "variable":
      return frame.name(node.name);
    case "traversal": {
      const start = attempt(node.source, frame);
      return start && traverse(start, node.steps, frame);
    }
    case "conditional": {
      const taken = booleanOf(evaluateIn(frame, node.condition));
      return taken === undefined ? undefined : follow(taken ? node.whenTrue : node.whenFalse, frame);
    }
    case "object":
      return objectOrigin(node, frame);
    case "tuple":
      return tupleOrigin(node, frame);
    case "for":
      return loopOrigin(node, frame);
    case "call":
      return followCall(node, frame);
    case "operation":
      return undefined;
  }
}

function scalar({ start, end }: Span, value: Value, { draft, source }: Frame): Origin {
  const set = (live: Data): void => draft.editHcl(source, [{ start, end, text: printData(typedLike(value, live)) }]);
  return { kind: "scalar", at: placeIn(source, start), value, set };
}

function traverse(origin: Origin, [step, ...rest]: Step[], frame: Frame): Origin | undefined {
  if (step === undefined) return origin;
  if (step.kind === "splat") return undefined;
  const key = step.kind === "member" ? step.name : evaluateIn(frame, step.key);
  if (typeof key === "object") return undefined;
  const member = memberIn(origin, String(key));
  if (member) return traverse(member, rest, frame);
  if (origin.kind !== "map" || origin.keys === undefined) return undefined;
  // The plan got through, so the key is optional in its variable's type, or a `try` stands around this.
  const names = rest.flatMap((later) => (later.kind === "member" ? later.name : []));
  if (names.length < rest.length) return undefined;
  const nested = (value: Data): Data => names.reduceRight<Data>((inner, name) => ({ [name]: inner }), value);
  return { kind: "scalar", at: origin.at, value: null, set: (value) => origin.add(String(key), nested(value)) };
}

function objectOrigin(node: ObjectConstructor, frame: Frame): Origin {
  const { draft, source } = frame;
  const keys = node.items
    .map(({ key }) => evaluateIn(frame, key))
    .map((key) => (typeof key === "object" ? null : `${key}`));
  const spans = node.items.map(({ key, value }) => ({ start: key.start, end: value.end }));
  return {
    kind: "map",
    at: placeIn(source, node.start),
    keys: keys.every((key) => key !== null) ? keys : undefined,
    get(key) {
      const item = node.items[keys.lastIndexOf(key)];
      return item && follow(item.value, frame);
    },
    add(key, value) {
      const note = { lines: [], anchor: node.start };
      draft.editHcl(source, appendToObject(pageIn(source, node.start), node, key, value, note));
    },
    remove: (key) => draft.editHcl(source, [removeItem(source.text, node, spans, keys.lastIndexOf(key))]),
  };
}

function tupleOrigin(node: Tuple, frame: Frame): Origin {
  const { draft, source } = frame;
  return {
    kind: "list",
    at: placeIn(source, node.start),
    items: node.items.map((item) => follow(item, frame)),
    insert(index, value) {
      draft.editHcl(source, insertIntoList(pageIn(source, node.start), node, index, printData(value)));
    },
    remove: (index) => draft.editHcl(source, [removeItem(source.text, node, node.items, index)]),
  };
}

/** Each result leads back to the element that it was made from. */
function loopOrigin(node: For, frame: Frame): Origin | undefined {
  const at = placeIn(frame.source, node.start);
  const collection = follow(node.collection, frame);
  const entries = entriesIn(collection);
  if (entries === undefined || node.grouped) return undefined;
  const results: { from: string | number; key: string; origin: Origin }[] = [];
  for (const [from, member] of entries) {
    const index = opaque(at, "the value is the key of a for expression", () => from);
    const inner = withNames(frame, { [node.keyName ?? node.valueName]: index, [node.valueName]: member });
    const included = node.condition ? booleanOf(evaluateIn(inner, node.condition)) : true;
    if (included === false) continue;
    const key = node.key ? valueIn(follow(node.key, inner)) : "";
    if (included === undefined || typeof key === "object") return undefined;
    results.push({ from, key: String(key), origin: follow(node.value, inner) });
  }
  const add = (): never => refuse(at, "the entries are made by a for expression");
  const remove = (position: number): void => removeEntry(collection, results[position]?.from);
  if (!node.key) return { kind: "list", at, items: results.map(({ origin }) => origin), insert: add, remove };
  const keys = results.map(({ key }) => key);
  const get = (key: string): Origin | undefined => results[keys.indexOf(key)]?.origin;
  return { kind: "map", at, keys, get, add, remove: (key) => remove(keys.indexOf(key)) };
}
