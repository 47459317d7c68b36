import { groupBy } from "../../base/group-by.ts";
import type { Plan, ResourceChange } from "../../engine/formats/plan.ts";
import { APPEND, type Difference, differencesOf } from "../../provider/differences.ts";
import { listAt, type Step, valueAt, withValue } from "../../provider/values.ts";
import type { RawLiveChange } from "./live-changes.ts";

/** The plan as it would be had nothing changed outside git: what the commit asks for. */
export function askedOf(plan: Plan, live: readonly RawLiveChange[]): Plan {
  const isUnasked = ({ fate, part, release, unread }: RawLiveChange): boolean =>
    fate !== "overwritten" && !part && !release && !unread;
  const unasked = groupBy(live.filter(isUnasked), ({ address }) => address);
  const resource_changes = plan.resource_changes?.flatMap((resource) => {
    const own = unasked.get(resource.address);
    if (!own) return [resource];
    // Its plan has git's text on both sides, and no live value.
    if (resource.type === "kubectl_manifest" && resource.change.before)
      return differencesOf(resource).some(({ unknown }) => !unknown) ? [resource] : [];
    const differences = own.flatMap(({ difference }) => difference ?? []);
    if (differences.length === 0) return [];
    const rest = withoutDifferences(resource, differences);
    if (differencesOf(rest).some(({ unknown }) => !unknown)) return [rest];
    return rest.change.importing ? [{ ...rest, change: { ...rest.change, actions: ["no-op" as const] } }] : [];
  });
  return { ...plan, resource_changes };
}

function withoutDifferences(resource: ResourceChange, differences: Difference[]): ResourceChange {
  const { type, change } = resource;
  const inValues = ([first = "", ...rest]: Step[]): Step[] => [
    type === "kubernetes_manifest" ? "object" : first,
    ...rest,
  ];
  const { after } = change;
  let { before } = change;
  // Adding or removing an element renumbers what follows it, so those edits come last, from the end.
  const isElement = ({ steps, foundAt }: Difference): boolean => foundAt.length > steps.length;
  for (const { foundAt, steps } of differences.filter((one) => !isElement(one)))
    before = withValue(before, inValues(foundAt), valueAt(after, inValues(steps)));
  for (const { foundAt, steps, wanted } of differences.filter(isElement).reverse()) {
    const place = inValues(foundAt.slice(0, -1));
    const list = listAt(before, ...place);
    const at = foundAt.at(-1) as number;
    const position = (valueAt(after, inValues(steps)) as unknown[] | undefined)?.indexOf(wanted) ?? 0;
    before = withValue(before, place, at === APPEND ? list.toSpliced(position, 0, wanted) : list.toSpliced(at, 1));
  }
  return { ...resource, change: { ...change, before } };
}
