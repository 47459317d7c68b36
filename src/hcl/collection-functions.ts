import { isObject, parseJson } from "../base/json.ts";
import { type Builtin, isPlainAscii } from "./string-functions.ts";
import {
  booleanOf,
  byBytes,
  choice,
  elementsOf,
  equal,
  is,
  itemsOf,
  list,
  MAX_ITEMS,
  memberOf,
  numberOf,
  object,
  set,
  textOf,
  unknown,
  type Value,
} from "./value.ts";

/** The engine's own limit. */
const MAX_RANGE = 1024;
const MAX_DEPTH = 64;

function ofItems(apply: (items: Value[], rest: Value[]) => Value | undefined): Builtin {
  return ([first, ...rest]) => {
    const items = itemsOf(first);
    return items && apply(items, rest);
  };
}

/** A function of a list of known strings. */
function ofTexts(apply: (texts: string[], rest: Value[]) => Value | undefined): Builtin {
  return ofItems((items, rest) => (items.every((item) => typeof item === "string") ? apply(items, rest) : undefined));
}

function integers(values: Value[]): number[] | undefined {
  const numbers = values.map((value) => numberOf(value) ?? Number.NaN);
  return numbers.length > 0 && numbers.every(Number.isInteger) ? numbers : undefined;
}

function membersOf(value: Value | undefined): Value[] | undefined {
  return is(value, "list") || is(value, "set") ? value.items : undefined;
}

function joined(lists: (Value[] | undefined)[], make: (items: Value[]) => Value): Value | undefined {
  if (!lists.every((items) => items !== undefined)) return undefined;
  return lists.reduce((size, items) => size + items.length, 0) > MAX_ITEMS ? undefined : make(lists.flat());
}

function flatten(items: Value[]): Value | undefined {
  const flat: Value[] = [];
  const pending = items.toReversed();
  for (let steps = 0; pending.length > 0; steps++) {
    const item = pending.pop() ?? null;
    const inner = itemsOf(item);
    const mayBeList = is(item, "unknown") || is(item, "choice") || is(item, "set");
    if (steps + pending.length > MAX_ITEMS || (!inner && mayBeList)) return undefined;
    if (inner) for (const member of inner.toReversed()) pending.push(member);
    else flat.push(item);
  }
  return list(flat);
}

function merge(args: Value[]): Value | undefined {
  const maps = args.filter((argument) => argument !== null);
  if (maps.length === 0 || !maps.every((map) => is(map, "object"))) return undefined;
  return object(maps.flatMap((map) => [...map.entries]));
}

function lookup([map = null, key = null, fallback]: Value[]): Value | undefined {
  if (!is(map, "object")) return undefined;
  const name = textOf(key);
  if (typeof name !== "string") return choice([...map.entries.values(), ...(fallback === undefined ? [] : [fallback])]);
  return map.entries.has(name) ? map.entries.get(name) : fallback;
}

function coalesce(args: Value[]): Value | undefined {
  const candidates = args.filter((argument) => argument !== null && argument !== "");
  const certain = candidates.findIndex((candidate) => !is(candidate, "unknown"));
  return choice(certain < 0 ? candidates : candidates.slice(0, certain + 1));
}

function contains([collection, wanted = null]: Value[]): Value | undefined {
  const answers = membersOf(collection)?.map((item) => equal(item, wanted));
  if (answers?.includes(true)) return true;
  return answers?.every((answer) => answer === false) ? false : undefined;
}

function length([value]: Value[]): Value | undefined {
  if (typeof value === "string") return isPlainAscii(value) ? value.length : undefined;
  return is(value, "object") ? value.entries.size : itemsOf(value)?.length;
}

function range(args: Value[]): Value | undefined {
  const [start, limit, given] = integers(args.length === 1 ? [0, ...args] : args) ?? [];
  if (start === undefined || limit === undefined || given === 0) return undefined;
  const step = given ?? (limit < start ? -1 : 1);
  const size = Math.ceil((limit - start) / step);
  return size < 0 || size > MAX_RANGE ? undefined : list(Array.from({ length: size }, (_, at) => start + at * step));
}

function element(items: Value[], [index = null]: Value[]): Value | undefined {
  if (is(index, "unknown")) return memberOf(list(items), index);
  const [at] = integers([index]) ?? [];
  return at === undefined || at < 0 ? undefined : items[at % items.length];
}

function slice(items: Value[], bounds: Value[]): Value | undefined {
  const [from, to] = integers(bounds) ?? [];
  if (from === undefined || to === undefined || from < 0 || from > to || to > items.length) return undefined;
  return list(items.slice(from, to));
}

function zipmap(keys: string[], [values]: Value[]): Value | undefined {
  const items = itemsOf(values);
  return items?.length === keys.length ? object(keys.map((key, index) => [key, items[index] ?? null])) : undefined;
}

function setsubtract(texts: string[], [other]: Value[]): Value | undefined {
  const dropped = new Set(membersOf(other) ?? [null]);
  return [...dropped].every((item) => typeof item === "string")
    ? set(texts.filter((text) => !dropped.has(text)))
    : undefined;
}

/** Plain data, as JSON or YAML gives it. */
export function fromData(data: unknown, depth = 0): Value {
  if (data === null || typeof data === "boolean") return data;
  if (typeof data === "string") return data.normalize();
  if (depth < MAX_DEPTH && Array.isArray(data)) return list(data.map((item) => fromData(item, depth + 1)));
  if (depth < MAX_DEPTH && isObject(data)) {
    return object(Object.entries(data).map(([key, item]) => [key.normalize(), fromData(item, depth + 1)]));
  }
  const amount = typeof data === "number" ? numberOf(String(data)) : undefined;
  return amount ?? unknown("the data is too deep or too precise");
}

function jsondecode([text]: Value[]): Value | undefined {
  const data = typeof text === "string" ? parseJson(text) : undefined;
  return data === undefined ? undefined : fromData(data);
}

function side(index: 0 | 1): Builtin {
  return ([map]) => (is(map, "object") ? list((elementsOf(map) ?? []).map((entry) => entry[index])) : undefined);
}

export const COLLECTION_FUNCTIONS: Record<string, Builtin> = {
  coalesce,
  coalescelist: (args) => args.find((argument) => itemsOf(argument)?.length !== 0 && argument !== null),
  compact: ofItems((items) => {
    const kept = items.filter((item) => item !== null && item !== "");
    return kept.every((item) => typeof item !== "object" || is(item, "partial")) ? list(kept) : undefined;
  }),
  concat: (args) => joined(args.map(itemsOf), list),
  contains,
  distinct: ofTexts((texts) => list([...new Set(texts)])),
  element: ofItems(element),
  flatten: ofItems(flatten),
  jsondecode,
  keys: side(0),
  length,
  lookup,
  max: (args) => integers(args)?.reduce((a, b) => Math.max(a, b)),
  merge,
  min: (args) => integers(args)?.reduce((a, b) => Math.min(a, b)),
  nonsensitive: ([value]) => value,
  one: ofItems((items) => (items.length > 1 ? undefined : (items[0] ?? null))),
  range,
  reverse: ofItems((items) => list(items.toReversed())),
  sensitive: ([value]) => value,
  setsubtract: ofTexts(setsubtract),
  setunion: (args) => joined(args.map(membersOf), set),
  slice: ofItems(slice),
  sort: ofTexts((texts) => list(texts.toSorted(byBytes))),
  tobool: ([value]) => booleanOf(value),
  tolist: ofItems(list),
  tomap: ([value]) => (is(value, "object") ? value : undefined),
  tonumber: ([value]) => numberOf(value),
  toset: ([value]) => joined([membersOf(value)], set),
  values: side(1),
  zipmap: ofTexts(zipmap),
};
