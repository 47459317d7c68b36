/** Edits an origin so that it gives the live value where it now gives the planned one. Only what differs is touched. */
import { parseDocument } from "yaml";
import { isObject } from "../../../base/json.ts";
import { dataOf } from "../../../base/yaml.ts";
import type { Data } from "../../../hcl/print.ts";
import { pairElements } from "../../../provider/differences.ts";
import { alike, isAbsent, isEmpty, valueAt } from "../../../provider/values.ts";
import {
  documentOf,
  type ListOrigin,
  type MapOrigin,
  memberIn,
  type Origin,
  refuse,
  type Text,
  textIn,
} from "./origin.ts";
import { changedPieces } from "./template-match.ts";

/** Finds an origin anew, since each edit moves what follows it. */
export type Locate<Found extends Origin = Origin> = () => Found;

/** Throws a `Refusal` where it cannot. The draft may then hold part of the work. */
export function rewrite(locate: Locate, planned: unknown, live: unknown): void {
  if (alike(planned, live)) return;
  const origin = locate();
  if (origin.kind === "map" && isObject(live)) rewriteMap(locate as Locate<MapOrigin>, planned, live);
  else if (origin.kind === "list" && Array.isArray(live)) rewriteList(locate as Locate<ListOrigin>, planned, live);
  // Some providers show a block that occurs once as an object.
  else if (origin.kind === "list" && isObject(live)) rewrite(() => memberOf(locate(), "0"), planned, live);
  else if (origin.kind === "text" && typeof live !== "object") rewriteText(locate as Locate<Text>, planned, live);
  else if (origin.kind === "encoded") {
    const document = decodeYaml(live) ?? refuse(origin.at, "the live text is not a document that could be encoded");
    rewrite(() => documentOf(locate()), decodeYaml(planned), document);
  } else if (origin.set) origin.set(changedPart(planned, live));
  else refuse(origin.at, origin.kind === "opaque" ? origin.reason : "the live value has another shape than git's");
}

/** `undefined` for anything but the text of one YAML or JSON document. */
export function decodeYaml(text: unknown): unknown {
  return typeof text === "string" ? dataOf(parseDocument(text, { merge: true, uniqueKeys: false })) : undefined;
}

export function memberOf(origin: Origin, key: string): Origin {
  return memberIn(origin, key) ?? refuse(origin.at, `${key} is not set here`);
}

function rewriteMap(locate: Locate<MapOrigin>, planned: unknown, live: Record<string, unknown>): void {
  for (const key of Object.keys({ ...(isObject(planned) && planned), ...live })) {
    const [from, to] = [valueAt(planned, [key]), valueAt(live, [key])];
    if (alike(from, to)) continue;
    const map = locate();
    if (map.get(key) === undefined) {
      if (isEmpty(to)) refuse(map.at, `${key} is not written here, so it cannot be taken out`);
      map.add(key, changedPart(from, to));
    } else if (isAbsent(to)) map.remove(key);
    else rewrite(() => memberOf(locate(), key), from, to);
  }
}

function rewriteList(locate: Locate<ListOrigin>, planned: unknown, live: unknown[]): void {
  const before = Array.isArray(planned) ? planned : [];
  const partners = before.length === live.length ? [...before.keys()] : pairElements(before, live, alike);
  const written = locate();
  const changed = partners.flatMap((partner, index) =>
    partner !== undefined && alike(before[index], live[partner])
      ? []
      : [{ index, partner, position: positionOf(written, before, index) }],
  );
  for (const { index, partner, position } of changed.toSorted((a, b) => b.position - a.position)) {
    if (partner === undefined) locate().remove(position);
    else rewrite(() => memberOf(locate(), String(position)), before[index], live[partner]);
  }
  for (const [index, element] of live.entries()) {
    if (!partners.includes(index)) locate().insert(index, element as Data);
  }
}

/** A plan has the elements of a set in an order of its own, so one is known by what it says before its position. */
function positionOf({ items, at }: ListOrigin, planned: unknown[], index: number): number {
  const agrees = (origin: Origin | undefined, value: unknown): boolean =>
    typeof value === "object" || [undefined, String(value)].includes(textIn(origin));
  const element = planned[index];
  const matching = [...items.keys()].filter((position) => {
    const item = items[position] as Origin;
    if (!isObject(element)) return agrees(item, element);
    return Object.entries(element).every(([key, value]) => agrees(memberIn(item, key), value));
  });
  if (matching.length === 1) return matching[0] as number;
  if (matching.includes(index) || items.length === planned.length) return index;
  return refuse(at, "it is not clear which of the elements here is the one that changed");
}

function rewriteText(locate: Locate<Text>, planned: unknown, live: unknown): void {
  const { pieces, at } = locate();
  const known = pieces.map(({ origin, literal }) => ({ text: textIn(origin), literal }));
  const changed = changedPieces(known, String(planned ?? ""), String(live));
  if (changed === undefined) refuse(at, "it is not clear which part of the template the live value changes");
  for (const { index, from, to } of changed.toReversed()) {
    rewrite(() => locate().pieces[index]?.origin as Origin, from, to);
  }
}

/** What git left out is written only as far as it has changed. The rest stays with its defaults. */
function changedPart(planned: unknown, live: unknown): Data {
  if (!isObject(live)) return live as Data;
  const changed = Object.entries(live).filter(
    ([key, item]) => !isAbsent(item) && !alike(valueAt(planned, [key]), item),
  );
  return Object.fromEntries(changed.map(([key, item]) => [key, changedPart(valueAt(planned, [key]), item)]));
}
