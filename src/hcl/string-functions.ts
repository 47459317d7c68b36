import { posix } from "node:path";
import { concat, is, itemsOf, list, MAX_TEXT, numberOf, textOf, unknown, type Value } from "./value.ts";

/** Gives `undefined` where the result is unknown or an error. No argument is a choice. */
export type Builtin = (args: Value[]) => Value | undefined;

/** A function of exactly `arity` known strings. */
function ofStrings(arity: number, apply: (a: string, b: string, c: string) => Value | undefined): Builtin {
  return (args) => {
    const texts = args.map(textOf);
    if (texts.length !== arity || !texts.every((text) => typeof text === "string")) return undefined;
    const [a = "", b = "", c = ""] = texts;
    return apply(a, b, c);
  };
}

/** Beyond these, the engine counts grapheme clusters and maps case by its own tables. */
export function isPlainAscii(text: string): boolean {
  return /^[\t\n -~]*$/.test(text);
}

function trimWhile(text: string, drop: (character: string) => boolean): string {
  const characters = [...text];
  const keep = (character: string): boolean => !drop(character);
  return characters.slice(Math.max(0, characters.findIndex(keep)), characters.findLastIndex(keep) + 1).join("");
}

function dirname(path: string): string {
  const directory = posix.normalize(path.slice(0, path.lastIndexOf("/") + 1));
  return directory.length > 1 && directory.endsWith("/") ? directory.slice(0, -1) : directory;
}

function replace(text: string, search: string, replacement: string): Value | undefined {
  const isPattern = search.length > 1 && search.startsWith("/") && search.endsWith("/");
  if (isPattern || search === "") return undefined;
  const parts = text.split(search);
  return text.length + parts.length * replacement.length > MAX_TEXT ? undefined : parts.join(replacement);
}

function substr([value = null, from, count]: Value[]): Value | undefined {
  const text = textOf(value);
  const offset = numberOf(from);
  const length = numberOf(count);
  if (typeof text !== "string" || !isPlainAscii(text) || offset === undefined || length === undefined) return undefined;
  if (!Number.isInteger(offset) || !Number.isInteger(length) || (offset < 0 && length === 0)) return undefined;
  const rest = text.slice(offset);
  return length < 0 ? rest : rest.slice(0, length);
}

function join([separator = null, ...lists]: Value[]): Value | undefined {
  const known = lists.map(itemsOf);
  if (!known.every((items) => items !== undefined)) return undefined;
  return concat(known.flat().flatMap((item, index) => (index > 0 ? [separator, item] : [item])));
}

/** Plain `%s`, `%v` and `%d` are worked out; any other verb leaves a gap. */
function format([layout, ...args]: Value[]): Value | undefined {
  if (typeof layout !== "string" || /%[^a-zA-Z%]{0,20}\[/.test(layout)) return undefined;
  let next = 0;
  const parts = layout.split(/(%[^a-zA-Z%]{0,20}[a-zA-Z%]?)/).map((part, index): Value => {
    if (index % 2 === 0) return part;
    if (part === "%%") return "%";
    const argument = args[next++] ?? null;
    const amount = numberOf(argument);
    if (part === "%s" || (part === "%v" && typeof argument !== "number")) return argument;
    if (part === "%d" && Number.isInteger(amount)) return String(amount);
    return unknown(`the format ${part} is left to the engine`);
  });
  return next === args.length ? concat(parts) : undefined;
}

export const STRING_FUNCTIONS: Record<string, Builtin> = {
  basename: ofStrings(1, (path) => posix.basename(path) || (path === "" ? "." : "/")),
  chomp: ofStrings(1, (text) => text.slice(0, text.split("").findLastIndex((unit) => !"\r\n".includes(unit)) + 1)),
  dirname: ofStrings(1, dirname),
  endswith: ofStrings(2, (text, suffix) => text.endsWith(suffix)),
  format,
  join,
  lower: ofStrings(1, (text) => (isPlainAscii(text) ? text.toLowerCase() : undefined)),
  replace: ofStrings(3, replace),
  split: ofStrings(2, (separator, text) => list(separator === "" ? [...text] : text.split(separator))),
  startswith: ofStrings(2, (text, prefix) => text.startsWith(prefix)),
  strcontains: ofStrings(2, (text, part) => text.includes(part)),
  substr,
  tostring: ([value = null]) => (value === null || is(value, "unknown") ? value : concat([value])),
  trim: ofStrings(2, (text, characters) => trimWhile(text, (character) => characters.includes(character))),
  trimprefix: ofStrings(2, (text, prefix) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimspace: ofStrings(1, (text) => trimWhile(text, (character) => /\p{White_Space}/u.test(character))),
  trimsuffix: ofStrings(2, (text, suffix) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  upper: ofStrings(1, (text) => (isPlainAscii(text) ? text.toUpperCase() : undefined)),
};
