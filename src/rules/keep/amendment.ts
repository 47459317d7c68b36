/** What keeping a live change does to the values that git wants. All of it is pure. */
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { APPEND, type Difference, elementKey, pairElements } from "../../provider/differences.ts";
import { alike, includes, listAt, type Step, valueAt, withValue } from "../../provider/values.ts";

export type Amendment = {
  steps: Step[];
  /**
   * Those of a lower rank go first. Those that add or remove an element come last, and from the end of each list, so
   * that none moves an element which another is yet to look for.
   */
  rank: number[];
} & (
  | { kind: "set"; value: unknown }
  | { kind: "insert"; index: number; value: unknown }
  | { kind: "remove"; index: number }
);

export function amendmentFor(planned: unknown, live: unknown, difference: Difference): Amendment {
  const { steps, foundAt, wanted, found: value } = difference;
  if (foundAt.length === steps.length) return { kind: "set", steps, value, rank: [0] };

  const list = listAt(planned, ...steps);
  const position = foundAt.at(-1) as number;
  const rankAt = (index: number): number[] => [1, -steps.length, -index, -position];
  if (position === APPEND) {
    const index = list.findIndex((element) => alike(element, wanted));
    return { kind: "remove", steps, index, rank: rankAt(index) };
  }
  // It goes after the last of git's elements that comes before it in the live list.
  const found = listAt(live, ...foundAt.slice(0, -1));
  const comesBefore = (partner: number | undefined, at: number): boolean =>
    partner !== undefined && partner < position && !haveOtherNames(list[at], found[partner]);
  const index = pairElements(list, found, includes).findLastIndex(comesBefore) + 1;
  return { kind: "insert", steps, index, value, rank: rankAt(index) };
}

export function amended(planned: unknown, amendment: Amendment): unknown {
  const { steps } = amendment;
  switch (amendment.kind) {
    case "set":
      return withValue(planned, steps, amendment.value);
    case "insert":
      return withValue(planned, steps, listAt(planned, ...steps).toSpliced(amendment.index, 0, amendment.value));
    case "remove":
      return withValue(planned, steps, listAt(planned, ...steps).toSpliced(amendment.index, 1));
  }
}

export function byRank({ rank: a }: { rank: number[] }, { rank: b }: { rank: number[] }): number {
  const differences = [...a.keys(), ...b.keys()].map((index) => (a[index] ?? 0) - (b[index] ?? 0));
  return differences.find((difference) => difference !== 0) ?? 0;
}

/** One side of a resource, under the names that its differences use. */
export function sideOf({ type, change }: ResourceChange, side: "before" | "after" | "after_unknown"): unknown {
  return type === "kubernetes_manifest" ? { manifest: valueAt(change[side], ["object"]) } : change[side];
}

export function haveOtherNames(a: unknown, b: unknown): boolean {
  const key = elementKey([a], [b]);
  return key !== undefined && !alike(valueAt(a, [key]), valueAt(b, [key]));
}
