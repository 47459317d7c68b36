import { isObject } from "../base/json.ts";

/** One step into plain data: a key, or a position in a list. */
export type Step = string | number;

export function valueAt(value: unknown, steps: readonly Step[]): unknown {
  let current = value;
  for (const step of steps) {
    if (typeof current !== "object" || current === null || !Object.hasOwn(current, step)) return undefined;
    current = (current as Record<Step, unknown>)[step];
  }
  return current;
}

export function textAt(value: unknown, ...steps: Step[]): string | undefined {
  const found = valueAt(value, steps);
  return typeof found === "string" && found !== "" ? found : undefined;
}

/** Empty where there is no list. */
export function listAt(value: unknown, ...steps: Step[]): unknown[] {
  const found = valueAt(value, steps);
  return Array.isArray(found) ? found : [];
}

export function startsWith(steps: readonly Step[], prefix: readonly Step[]): boolean {
  return prefix.every((step, depth) => steps[depth] === step);
}

/** A copy with `replacement` at `steps`. `undefined` removes what is there; a position past the end appends. */
export function withValue(value: unknown, [step, ...rest]: readonly Step[], replacement: unknown): unknown {
  if (step === undefined) return replacement;
  const child = withValue(valueAt(value, [step]), rest, replacement);
  if (child === undefined && isAbsent(value)) return value;
  if (typeof step === "number") {
    return (Array.isArray(value) ? value : []).toSpliced(step, 1, ...(child === undefined ? [] : [child]));
  }
  const { [step]: _old, ...others } = isObject(value) ? value : {};
  return child === undefined ? others : { ...others, [step]: child };
}

export function isAbsent(value: unknown): value is null | undefined {
  return value === null || value === undefined;
}

/** Nothing, or containers with nothing in them. */
export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) ? Object.values(value).every(isEmpty) : isAbsent(value);
}

/** What Go leaves out of JSON, and what a provider writes for an attribute that is not set. */
export function isZero(value: unknown): boolean {
  return value === "" || value === 0 || value === false || isEmpty(value);
}

/** Whether `whole` has all that `part` says. Scalars compare as text: a provider holds many numbers as strings. */
export function includes(whole: unknown, part: unknown): boolean {
  if (isAbsent(part)) return true;
  if (Array.isArray(part)) {
    const items = whole ?? [];
    return Array.isArray(items) && items.length === part.length && part.every((item, at) => includes(items[at], item));
  }
  if (isObject(part)) return Object.entries(part).every(([key, item]) => includes(valueAt(whole, [key]), item));
  return !isAbsent(whole) && typeof whole !== "object" && String(whole) === String(part);
}

export function alike(a: unknown, b: unknown): boolean {
  return includes(a, b) && includes(b, a);
}
