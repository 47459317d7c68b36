/**
 * Judges a list that gains or loses an element as a whole. Its differences cannot be compared one by one: with another
 * length, git's elements pair with other live ones, and inherit other computed attributes. All of it is pure.
 */

import type { RawLiveChange } from "../../drift/live/live-changes.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { markAt } from "../../engine/formats/sensitive.ts";
import { CARRIED_OVER, type Difference, differencesOf, pairElements } from "../../provider/differences.ts";
import { alike, isZero, listAt, type Step, startsWith, valueAt } from "../../provider/values.ts";
import { amended, amendmentFor, byRank, haveOtherNames, sideOf } from "./amendment.ts";
import { asPlanned } from "./zero-values.ts";

/** A list's place in git's values and in the live ones. */
interface ListPlace {
  steps: Step[];
  foundAt: Step[];
}

/** The resized lists in which `after` wants just what `before` did, with the `kept` changes made. */
export function listsAsIntended(
  before: ResourceChange,
  after: ResourceChange,
  kept: readonly RawLiveChange[],
): ListPlace[] {
  const [planned, live] = [sideOf(before, "after"), sideOf(before, "before")];
  const differences = kept.flatMap((change) =>
    change.difference ? { ...change.difference, found: asPlanned(change, change.difference.found) } : [],
  );
  const amendments = differences.map((difference) => amendmentFor(planned, live, difference));
  const intended = amendments.toSorted(byRank).reduce(amended, planned);
  const lists = differences.flatMap(({ steps, foundAt }) =>
    foundAt.length > steps.length ? { steps, foundAt: foundAt.slice(0, -1) } : [],
  );
  const isOutermost = ({ steps }: ListPlace): boolean =>
    !lists.some((outer) => outer.steps.length < steps.length && startsWith(steps, outer.steps));

  return lists.filter(isOutermost).filter(({ steps, foundAt }) => {
    const [earlier, found] = [listAt(planned, ...steps), listAt(live, ...foundAt)];
    const [expected, actual] = [listAt(intended, ...steps), listAt(sideOf(after, "after"), ...steps)];
    if (expected.length !== actual.length) return false;
    const unknown = steps.reduce(markAt, sideOf(after, "after_unknown"));
    return pairElements(actual, expected, alike).every((partner, at) => {
      const [was, is] = [expected[partner ?? -1], actual[at]];
      const formerly = earlier.findIndex((one) => !haveOtherNames(one, was));
      const isInheritedAnew = ({ steps: [name = ""] }: Difference): boolean =>
        CARRIED_OVER.has(name) &&
        formerly >= 0 &&
        agreeOn(name, was, found[formerly]) &&
        agreeOn(name, is, found[at]) &&
        !haveOtherNames(is, found[at]);
      return was !== undefined && differencesBetween(after, was, is, markAt(unknown, at)).every(isInheritedAnew);
    });
  });
}

export function liesIn(list: ListPlace, { steps, foundAt }: Difference): boolean {
  return startsWith(steps, list.steps) && startsWith(foundAt, list.foundAt);
}

/** The known differences between two elements, by the rules of their resource's type. */
function differencesBetween(resource: ResourceChange, a: unknown, b: unknown, unknown: unknown): Difference[] {
  const wrap = (element: unknown): unknown => (resource.type === "kubernetes_manifest" ? { object: element } : element);
  const change = { ...resource.change, before: wrap(a), after: wrap(b), after_unknown: wrap(unknown) };
  return differencesOf({ ...resource, change }).filter((difference) => !difference.unknown);
}

function agreeOn(name: Step, ...elements: [unknown, unknown]): boolean {
  const [a, b] = elements.map((element) => valueAt(element, [name]));
  return alike(a, b) || (isZero(a) && isZero(b));
}
