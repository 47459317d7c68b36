/** Which of a release's values its resource's arguments account for. All of it is pure. */
import { unlessBug } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { parseGoYaml } from "./go-yaml.ts";
import type { Release } from "./helm-release.ts";
import { alike, isAbsent, isEmpty, startsWith, textAt, valueAt } from "./values.ts";

export const SETS = ["set", "set_list", "set_sensitive"];
/** What a chart is rendered with, in place of a password that is known only after apply. */
export const STAND_IN = "not-known-yet";
/** In these, Helm's syntax for `--set` has no escape, list or further assignment. */
const PLAIN_NAME = /^[\w/-]+(\.[\w/-]+)*$/;
const PLAIN_VALUE = /^[^\\,{}]*$/;

type Path = string[];

interface Given {
  /** The documents of `values`, merged. */
  merged: unknown;
  /** `value` is absent where it is not plain. */
  sets: { path: Path; value: string | undefined }[];
  /** Whether these are known to be all that the arguments give. */
  isWhole: boolean;
}

/** Helm merges maps key by key, and replaces all else. */
export function overlay(under: unknown, over: unknown): unknown {
  if (!isObject(under) || !isObject(over)) return over;
  const merged = Object.entries(over).map(([key, value]) => [key, overlay(valueAt(under, [key]), value)]);
  return { ...under, ...Object.fromEntries(merged) };
}

/** Helm merges maps, so a list counts as one value. */
export function pathsIn(values: unknown, path: Path = []): Path[] {
  if (!isObject(values)) return isAbsent(values) ? [] : [path];
  return Object.entries(values).flatMap(([key, inner]) => pathsIn(inner, [...path, key]));
}

/** Tells whether a resource with these arguments gives the value at a path, or one around it. */
export function givesValue(args: unknown): (path: Path) => boolean {
  const { merged, sets } = givenBy(args);
  return (path) => hasValue(merged, path) || sets.some((set) => overlaps(set.path, path));
}

/** Whether `values` has the path, or replaces or removes a map on the way to it. */
export function hasValue(values: unknown, [key, ...rest]: Path): boolean {
  if (key === undefined || !isObject(values)) return values !== undefined;
  return hasValue(valueAt(values, [key]), rest);
}

/** The values of a revision that these arguments do not give, as far as that is certain. */
export function valuesBeyond(args: unknown, { values }: Pick<Release, "values">): Path[] {
  const gives = givesValue(args);
  return givenBy(args).isWhole ? pathsIn(values.given).filter((path) => !gives(path)) : [];
}

/** Whether a revision was certainly not deployed with these arguments. */
export function contradicts(args: unknown, release: Pick<Release, "values">): boolean {
  // What a write-only value has replaced is not known.
  if (valueAt(args, ["set_wo_revision"])) return false;
  const { merged, sets } = givenBy(args);
  const differs = (path: Path, value: unknown): boolean => !isSameValue(value, valueAt(release.values.given, path));
  const setsAt = (path: Path): number => sets.filter((set) => overlaps(set.path, path)).length;
  const inherits = valueAt(args, ["reuse_values"]) === true || (isEmpty(merged) && sets.length === 0);
  return (
    pathsIn(merged).some((path) => setsAt(path) === 0 && differs(path, valueAt(merged, path))) ||
    sets.some(({ path, value }) => value !== undefined && setsAt(path) === 1 && differs(path, value)) ||
    (!inherits && valuesBeyond(args, release).length > 0)
  );
}

/** Helm reads `True` and `null` in a `set` as YAML would, and stores a large number as a float. */
function isSameValue(declared: unknown, stored: unknown): boolean {
  if (typeof declared === "object") return alike(declared, stored);
  const [a, b] = [declared, stored ?? null].map((one) => String(one).toLowerCase());
  return a === b || (typeof stored === "number" && Number(declared) === stored);
}

function givenBy(args: unknown): Given {
  const itemsOf = (name: string): unknown[] => [valueAt(args, [name]) ?? []].flat();
  const entries = SETS.flatMap(itemsOf).map((entry) => ({
    name: textAt(entry, "name") ?? "",
    value: valueAt(entry, ["value"]),
  }));
  const sets = entries.map(({ name, value }) => ({
    path: name
      .replace(/\[.*/, "")
      .split(/(?<!\\)\./)
      .map((key) => key.replaceAll("\\", "")),
    value: PLAIN_NAME.test(name) && typeof value === "string" && PLAIN_VALUE.test(value) ? value : undefined,
  }));
  const assignsMore = entries.some(({ value }) => /,.*=/s.test(String(value)));
  try {
    const documents = itemsOf("values").map((text) => parseGoYaml(String(text ?? ""), "values").filter(isObject));
    // Versions of Helm differ in whether they read more than a text's first document.
    if (documents.every(({ length }) => length <= 1))
      return { merged: documents.flat().reduce<unknown>(overlay, {}), sets, isWhole: !assignsMore };
  } catch (error) {
    unlessBug(error);
  }
  return { merged: {}, sets, isWhole: false };
}

function overlaps(a: Path, b: Path): boolean {
  return startsWith(a, b) || startsWith(b, a);
}
