/**
 * What can be known of a value without running the engine. Whatever is called known is what the engine would
 * compute; anything doubtful, and every error, is unknown.
 */
export type Value = null | boolean | number | string | Sequence | ObjectValue | Lazy | Unknown | PartialText | Choice;

/** Its members may be unknown. */
interface Sequence {
  kind: "list" | "set";
  items: Value[];
}

interface ObjectValue {
  kind: "object";
  entries: Map<string, Value>;
  /** Set where no type conversion can have added a key, so that reading one that it lacks is an error. */
  closed?: boolean;
}

/** An object whose members are worked out when they are read, such as `local`. Its keys are unknown. */
export interface Lazy {
  kind: "lazy";
  get(name: string): Value;
}

export interface Unknown {
  kind: "unknown";
  reason: string;
}

/** A string with gaps: any text may stand between two pieces. The first and the last piece may be empty. */
export interface PartialText {
  kind: "partial";
  pieces: string[];
  reason: string;
}

/** One of several values, none of which is a choice itself. */
interface Choice {
  kind: "choice";
  options: Value[];
}

const MAX_OPTIONS = 256;
export const MAX_ITEMS = 100_000;
export const MAX_TEXT = 2 ** 20;

export function unknown(reason: string): Unknown {
  return { kind: "unknown", reason };
}

/** The one error that is certain: a member that a `closed` object lacks. `try` passes over it. */
export const MISSING = unknown("there is no such value");

export function list(items: Value[]): Value {
  return items.length > MAX_ITEMS ? unknown("the list is too long") : { kind: "list", items };
}

export function set(items: Value[]): Value {
  const distinct = [...new Set(items)];
  if (distinct.length > MAX_ITEMS) return unknown("the set is too large");
  if (distinct.every((item) => typeof item === "string")) distinct.sort(byBytes);
  else if (distinct.every((item) => typeof item === "number")) distinct.sort((a, b) => a - b);
  return { kind: "set", items: distinct };
}

export function object(entries: Iterable<readonly [string, Value]>): ObjectValue {
  return { kind: "object", entries: new Map(entries) };
}

export function lazy(get: (name: string) => Value): Lazy {
  return { kind: "lazy", get };
}

export function choice(options: Value[]): Value {
  if (options.length === 1 && options[0] !== undefined) return options[0];
  const distinct = [...new Set(options.flatMap(alternatives))];
  if (distinct.length > MAX_OPTIONS) return unknown(`it can take more than ${MAX_OPTIONS} values`);
  if (distinct.length > 1) return { kind: "choice", options: distinct };
  return distinct[0] === undefined ? unknown("there is nothing to choose from") : distinct[0];
}

export function alternatives(value: Value): Value[] {
  return is(value, "choice") ? value.options : [value];
}

type Compound = Exclude<Value, null | boolean | number | string>;

export function is<Kind extends Compound["kind"]>(
  value: Value | undefined,
  kind: Kind,
): value is Kind extends Sequence["kind"] ? Sequence & { kind: Kind } : Extract<Compound, { kind: Kind }> {
  return typeof value === "object" && value?.kind === kind;
}

/** The unknown result of an operation on `operands`, for the reason of the first that is unknown itself. */
export function unknownFrom(operands: readonly (Value | undefined)[], otherwise: string): Unknown {
  for (const operand of operands) {
    for (const option of alternatives(operand ?? null)) {
      if (is(option, "unknown") || is(option, "partial")) return unknown(option.reason);
    }
  }
  return unknown(otherwise);
}

/** Applies `operate` to every combination of the operands' alternatives. Past a limit, choices become unknown. */
export function across(operands: Value[], operate: (operands: Value[]) => Value): Value {
  if (!operands.some((operand) => is(operand, "choice"))) return operate(operands);
  let combinations = [operands];
  for (const [index, operand] of operands.entries()) {
    if (!is(operand, "choice")) continue;
    const fits = combinations.length * operand.options.length <= MAX_OPTIONS;
    const options = fits ? operand.options : [unknown(`it can take more than ${MAX_OPTIONS} values`)];
    combinations = combinations.flatMap((earlier) => options.map((option) => earlier.with(index, option)));
  }
  return choice(combinations.map(operate));
}

/** A value converted to a string, as far as that is known. */
export function textOf(value: Value): string | PartialText {
  if (value !== null && typeof value !== "object") return String(value);
  if (is(value, "partial")) return value;
  return { kind: "partial", pieces: ["", ""], reason: unknownFrom([value], "it is not a string").reason };
}

/** Joins values as strings, and keeps what is known around what is not. */
export function concat(values: Value[]): Value {
  return across(values, (operands) => {
    const pieces: string[] = [];
    let current = "";
    let size = 0;
    let reason: string | undefined;
    for (const operand of operands) {
      const text = textOf(operand);
      if (typeof text !== "string") reason ??= text.reason;
      for (const [index, piece] of (typeof text === "string" ? [text] : text.pieces).entries()) {
        size += piece.length;
        if (size > MAX_TEXT) return unknown("the string is too long");
        if (index > 0 && (current !== "" || pieces.length === 0)) pieces.push(current);
        current = index > 0 ? piece : current + piece;
      }
    }
    if (reason === undefined) return current.normalize();
    return size === 0 ? unknown(reason) : { kind: "partial", pieces: [...pieces, current], reason };
  });
}

/** The keys and values that a `for` goes through, in its order. A set's keys are its values. */
export function elementsOf(value: Value): [key: Value, value: Value][] | undefined {
  if (is(value, "object")) return [...value.entries].sort(([a], [b]) => byBytes(a, b));
  if (is(value, "list")) return value.items.map((item, index) => [index, item]);
  return is(value, "set") ? value.items.map((item) => [item, item]) : undefined;
}

/** The items of a list, or of a set whose size and order are certain. */
export function itemsOf(value: Value | undefined): Value[] | undefined {
  if (is(value, "list")) return value.items;
  if (!is(value, "set")) return undefined;
  const certain = ["string", "number"].some((type) => value.items.every((item) => typeof item === type));
  return certain ? value.items : undefined;
}

/** `value.name` or `value[key]`. An unknown key gives a choice of all members. */
export function memberOf(value: Value, key: Value): Value {
  return across([value, key], ([source = null, index = null]) => {
    const name = textOf(index);
    if (typeof name !== "string") {
      const members = elementsOf(source)?.map(([, member]) => member) ?? [];
      return members.length > 0 && members.length <= MAX_OPTIONS ? choice(members) : unknown(name.reason);
    }
    if (is(source, "lazy")) return source.get(name);
    const found = is(source, "object") ? source.entries.get(name) : listItem(source, name);
    if (found === undefined && is(source, "object") && source.closed) return MISSING;
    return found === undefined ? unknownFrom([source], `it has no member ${name}`) : found;
  });
}

function listItem(source: Value, name: string): Value | undefined {
  return is(source, "list") && /^\d+$/.test(name) ? source.items[Number(name)] : undefined;
}

/** A number or numeric string, if JavaScript holds and prints it exactly as the engine does. */
export function numberOf(value: Value | undefined): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "string" || value.length > 15 || !/^-?\d+(\.\d*)?([eE][+-]?\d\d?)?$/.test(value))
    return undefined;
  const result = Number(value);
  const exact = Math.abs(result) <= Number.MAX_SAFE_INTEGER && !String(result).includes("e") && !Object.is(result, -0);
  return exact ? result : undefined;
}

export function booleanOf(value: Value | undefined): boolean | undefined {
  if (value === true || value === "true") return true;
  return value === false || value === "false" ? false : undefined;
}

/**
 * Types are not tracked, so whatever they could decide stays open: the engine may have converted `1` to `"1"`, and a
 * list never equals a tuple.
 */
export function equal(a: Value, b: Value): boolean | undefined {
  const open = (value: Value): boolean => is(value, "unknown") || is(value, "choice") || is(value, "lazy");
  if (open(a) || open(b)) return undefined;
  if (a === null || b === null) return a === b;
  if (typeof a === "object" || typeof b === "object") return undefined;
  if (a === b) return true;
  return String(a) === String(b) ? undefined : false;
}

/** The engine orders strings by their UTF-8 bytes. */
export function byBytes(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
