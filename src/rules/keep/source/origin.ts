/** Where a value is set, whatever the language: HCL, YAML or JSON. An origin is stale once its file has been edited. */
import type { Data } from "../../../hcl/print.ts";
import { concat, lazy, list, memberOf, object, unknown, type Value } from "../../../hcl/value.ts";

export interface Place {
  /** Relative to the fleet's root. */
  file: string;
  line: number;
}

export type Origin = Scalar | MapOrigin | ListOrigin | Text | Encoded | Opaque;

interface Written {
  at: Place;
  /** Replaces all of it. */
  set?(value: Data): void;
  /** For a string, what it holds when it is read as YAML or JSON. */
  document?(): Origin;
  /** The same for a file or a heredoc that `---` may divide. */
  documents?(): Origin[];
}

export interface Scalar extends Written {
  kind: "scalar";
  value: Value;
}

/** An object, a mapping, or the body of a block. */
export interface MapOrigin extends Written {
  kind: "map";
  /** Absent if they are not all known. */
  keys?: string[] | undefined;
  get(key: string): Origin | undefined;
  add(key: string, value: Data): void;
  remove(key: string): void;
}

/** A list, or the blocks of one type. */
export interface ListOrigin extends Written {
  kind: "list";
  items: Origin[];
  insert(index: number, value: Data): void;
  remove(index: number): void;
}

/** A string that is put together from pieces. A `literal` one is the template's own text. */
export interface Text extends Written {
  kind: "text";
  pieces: { origin: Origin; literal: boolean }[];
}

/** The result of `yamlencode` or `jsonencode`. */
interface Encoded extends Written {
  kind: "encoded";
  document(): Origin;
}

/** What cannot be followed any further. Its value may still be known. */
interface Opaque extends Written {
  kind: "opaque";
  reason: string;
  value(): Value;
}

/** Why a value cannot be written, and where a person should look. */
export class Refusal extends Error {
  readonly at: Place;

  constructor(at: Place, reason: string) {
    super(reason);
    this.at = at;
  }
}

export function refuse(at: Place, reason: string): never {
  throw new Refusal(at, reason);
}

export function opaque(at: Place, reason: string, value: () => Value = () => unknown(reason)): Origin {
  return { kind: "opaque", at, reason, value };
}

/** A name such as `local`, whose members are only looked up. */
export function namespace(at: Place, get: (name: string) => Origin | undefined): MapOrigin {
  const known = new Map<string, Origin | undefined>();
  const fixed = (key: string): never => refuse(at, `${key} would have to be declared or taken out by hand`);
  const remembered = (name: string): Origin | undefined => {
    if (!known.has(name)) known.set(name, get(name));
    return known.get(name);
  };
  return { kind: "map", at, get: remembered, add: fixed, remove: fixed };
}

/** `undefined` if it has no such member. */
export function memberIn(origin: Origin, key: string): Origin | undefined {
  if (origin.kind === "map") return origin.get(key);
  if (origin.kind === "list") return origin.items[Number(key)];
  return origin.kind === "opaque" ? opaque(origin.at, origin.reason, () => memberOf(origin.value(), key)) : undefined;
}

/** The keys and members that a `for` or a `for_each` goes through, in the engine's order. */
export function entriesIn(origin: Origin): [key: string | number, member: Origin][] | undefined {
  if (origin.kind === "list") return [...origin.items.entries()];
  if (origin.kind !== "map") return undefined;
  return origin.keys?.toSorted().map((key) => [key, origin.get(key) as Origin]);
}

/** Takes out what `entriesIn` gave under `key`. */
export function removeEntry(origin: Origin, key: string | number | undefined): void {
  if (origin.kind === "map") origin.remove(String(key));
  else if (origin.kind === "list") origin.remove(Number(key));
}

export function documentOf(origin: Origin): Origin {
  if (origin.document) return origin.document();
  return origin.kind === "opaque" ? origin : opaque(origin.at, "the text cannot be read as YAML where it is written");
}

/** What can be known of an origin's value without the engine. */
export function valueIn(origin: Origin | undefined): Value {
  switch (origin?.kind) {
    case "scalar":
      return origin.value;
    case "map":
      if (origin.keys === undefined) return lazy((key) => valueIn(origin.get(key)));
      return object(origin.keys.map((key) => [key, valueIn(origin.get(key))]));
    case "list":
      return list(origin.items.map(valueIn));
    case "text":
      return concat(origin.pieces.map((piece) => valueIn(piece.origin)));
    case "opaque":
      return origin.value();
    default:
      return unknown("it is left to the engine");
  }
}

/** A string, a number or a boolean as text, if it is known. */
export function textIn(origin: Origin | undefined): string | undefined {
  const value = origin?.kind === "map" || origin?.kind === "list" ? null : valueIn(origin);
  return typeof value === "object" ? undefined : String(value);
}

/** Providers hold many numbers and booleans as text. The source keeps the type that its author gave it. */
export function typedLike(model: unknown, value: Data): Data {
  if (typeof value === "object") return value;
  if (typeof model === "string") return String(value);
  if (typeof model === "number" && String(Number(value)) === value) return Number(value);
  return typeof model === "boolean" && (value === "true" || value === "false") ? value === "true" : value;
}
