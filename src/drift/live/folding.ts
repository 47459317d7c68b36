/**
 * Makes a large resource fit into the baseline: its largest parts are folded into one hash each. Such a part can be
 * unfolded again from any version of the resource that still has it, as git does if the commit is about something else.
 */
import { canonicalJson, digest } from "../../base/digest.ts";
import type { Hashed } from "../../ledger/baseline.ts";
import { type Step, valueAt } from "../../provider/values.ts";
import { UNKNOWN } from "./hasher.ts";

/** No hash of a value begins so. */
const MARK = "#";
const FOLD_LENGTH = 12;

/** `size` is in bytes of JSON. It folds as deep as it can, so that a change elsewhere leaves the fold as it is. */
export function folded(hashed: Hashed, size: number): Hashed {
  let excess = sizeOf(hashed) - size;
  if (excess <= 0 || typeof hashed === "string") return hashed;
  const parts = new Map(Object.entries(hashed));
  for (const { key, part, own } of [...parts]
    .map(([key, part]) => ({ key, part, own: sizeOf(part) }))
    .sort((a, b) => b.own - a.own)) {
    if (excess <= 0 || own <= FOLD_LENGTH + 2) break;
    const smaller = folded(part, own - excess);
    parts.set(key, smaller);
    excess -= own - sizeOf(smaller);
  }
  if (excess > 0) return foldOf(hashed);
  return Array.isArray(hashed) ? [...parts.values()] : Object.fromEntries(parts);
}

/** `undefined` if it has a fold that none of `versions` has the content of. They are asked for only then. */
export function unfolded(hashed: Hashed, versions: () => unknown[]): Hashed | undefined {
  let known: unknown[] | undefined;
  const unfold = (part: Hashed, steps: Step[]): Hashed | undefined => {
    if (typeof part === "string") {
      if (!part.startsWith(MARK)) return part;
      known ??= versions();
      return known.map((version) => valueAt(version, steps) as Hashed).find((one) => one && foldOf(one) === part);
    }
    const entries = Object.entries(part).map(([key, inner]) => [key, unfold(inner, [...steps, key])] as const);
    if (entries.some(([, inner]) => inner === undefined)) return undefined;
    return (Array.isArray(part) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries)) as Hashed;
  };
  return unfold(hashed, []);
}

/** Whether it is a fold with a value that is known only after apply. No version of the resource will ever open that. */
export function foldsUnknown(hashed: Hashed): boolean {
  return typeof hashed === "string" && hashed.startsWith(MARK + UNKNOWN);
}

function foldOf(hashed: Hashed): string {
  const text = canonicalJson(hashed);
  return (MARK + (text.includes(UNKNOWN) ? UNKNOWN : "") + digest(text)).slice(0, FOLD_LENGTH);
}

function sizeOf(hashed: Hashed): number {
  return JSON.stringify(hashed).length;
}
