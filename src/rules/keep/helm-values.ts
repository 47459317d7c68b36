/** Which of a release's values may set a field of one of its objects, and where that value is written. */
import { isObject } from "../../base/json.ts";
import { looksSecret } from "../../base/secrets.ts";
import type { RawLiveChange } from "../../drift/live/live-changes.ts";
import { type Data, enclose, printAssignment, printKey } from "../../hcl/print.ts";
import { APPEND } from "../../provider/differences.ts";
import { overlay } from "../../provider/helm-arguments.ts";
import {
  alike,
  includes,
  isAbsent,
  isEmpty,
  listAt,
  type Step,
  textAt,
  valueAt,
  withValue,
} from "../../provider/values.ts";
import type { Chart } from "../proof/observation.ts";
import { addToBlock, blockOrigin } from "./source/blocks.ts";
import { type Located, placeOf } from "./source/modules.ts";
import { documentOf, type Origin, refuse } from "./source/origin.ts";
import { decodeYaml, memberOf, rewrite } from "./source/rewrite.ts";

/** Each costs a plan and a rendering. */
const MOST_TRIED = 4;

export interface ValueChange {
  steps: Step[];
  /** All of the release's values, with the chart's defaults under them. */
  values: unknown;
  /** `undefined` takes the key out. */
  to: unknown;
}

type Lead = Omit<ValueChange, "values">;

/** Templates cannot be read backwards, so these are leads, by value and by name. A rendering must bear one out. */
export function valuesToTry(change: RawLiveChange, release: unknown, chart: Chart): ValueChange[] {
  const given = setEntries(release).reduce(
    (values, { steps, value }) => withValue(values, steps, value),
    documentsIn(release).reduce(overlay, {}),
  );
  const values = overlay(chart.defaults, given);
  const field = change.patchTarget?.field?.steps ?? [];
  const leads = nodesIn(values, []).flatMap(({ steps, value }) => [
    ...(typeof value === "object" && value !== null ? [] : byValue(change, steps, value)),
    ...byName(change, field, steps, value),
  ]);
  const words = wordsOf(`${change.object?.name} ${change.field}`);
  const score = ({ steps }: Lead): number => {
    const own = steps.filter((step) => typeof step === "string").flatMap(wordsOf);
    const shared = own.filter((word) => words.includes(word)).length;
    return 4 * shared - (own.length - shared) + (valueAt(given, steps) === undefined ? 0 : 1);
  };
  const ranked = [byHand(change, chart.given, values), leads].flatMap((some) =>
    some.sort((a, b) => score(b) - score(a)),
  );
  return [...new Map(ranked.map((lead) => [JSON.stringify(lead), lead])).values()]
    .slice(0, MOST_TRIED)
    .map((lead) => ({ ...lead, values }));
}

/** Writes it where it takes effect: in a `set`, in the last document that has it, or else in the last document. */
export function writeValue(locate: () => Located, release: unknown, { steps, values, to }: ValueChange): void {
  const body = (): Origin => blockOrigin(locate().block, locate().frame);
  const name = steps.findLast((step) => typeof step === "string") ?? "";
  if (looksSecret(name)) refuse(placeOf(locate()), `the value ${name} may be a secret, which is never written`);

  const entry = setEntries(release).findLast((one) => one.steps.join("\0") === steps.join("\0"));
  if (entry) {
    const set = valueAt(release, ["set"]);
    const value = String(to).replace(/[\\,]/g, "\\$&");
    const live =
      to === undefined ? withValue(set, [entry.index], undefined) : withValue(set, [entry.index, "value"], value);
    rewrite(() => memberOf(body(), "set"), set, live);
    return;
  }
  const written = body();
  if (written.kind === "map" && written.get("values") === undefined) {
    const top = steps.findIndex((step) => typeof step === "number");
    const path = top < 0 ? steps : steps.slice(0, top);
    addValues(locate(), withValue({}, path, valueAt(withValue(values, steps, to), path)));
    return;
  }
  const holder = documentsIn(release).findLastIndex((document) => valueAt(document, steps) !== undefined);
  const document = (): Origin => {
    const list = memberOf(body(), "values");
    const last = list.kind === "list" ? list.items.length - 1 : 0;
    return documentOf(memberOf(list, String(holder < 0 ? last : holder)));
  };
  rewrite(document, values, withValue(values, steps, to));
}

function addValues({ block, frame }: Located, values: unknown): void {
  addToBlock(block, frame, (unit) => {
    const lines = Object.entries(values as Record<string, Data>).flatMap(([key, value]) =>
      printAssignment(printKey(key), value, unit),
    );
    return enclose("values = [yamlencode({", lines, "})]", unit);
  });
}

/** What `helm upgrade --set` has given. Only a value that the field shows is taken, since any other may be a secret. */
function byHand({ found, release }: RawLiveChange, given: unknown, values: unknown): Lead[] {
  if (release?.madeBy === undefined) return [];
  const texts = [{ value: found }, ...nodesIn(found, [])].flatMap(({ value }) =>
    typeof value === "object" || value === undefined ? [] : String(value),
  );
  const isShown = (value: unknown): boolean =>
    typeof value !== "object" && value !== "" && texts.some((text) => text.includes(String(value)));
  return nodesIn(given, [])
    .filter(({ steps, value }) => isShown(value) && !alike(value, valueAt(values, steps)))
    .map(({ steps, value }) => ({ steps, to: value }));
}

/** A value that is the field's text, or the part of it that has changed. */
function byValue({ wanted, found, field = "" }: RawLiveChange, steps: Step[], value: unknown): Lead[] {
  if (typeof wanted === "object" || typeof found === "object" || wanted === undefined) return [];
  if (String(value) === String(wanted)) return [{ steps, to: found }];
  if (typeof wanted !== "string" || typeof found !== "string") return [];
  // Most charts fall back on their appVersion where the tag is empty.
  const isDefaultTag = !value && steps.at(-1) === "tag" && field.endsWith(".image");
  const part = isDefaultTag ? wanted.slice(wanted.lastIndexOf(":") + 1) : String(value ?? "");
  if (part === "") return [];
  return [...new Set([wanted.lastIndexOf(part), wanted.indexOf(part)])].flatMap((start) => {
    const [before, after] = [wanted.slice(0, start), wanted.slice(start + part.length)];
    const fits = start >= 0 && found.length > before.length + after.length;
    if (!fits || !found.startsWith(before) || !found.endsWith(after)) return [];
    return [{ steps, to: found.slice(before.length, found.length - after.length) }];
  });
}

/** A value that a chart passes on as it is, such as `resources`, `podAnnotations` or `extraEnv`. */
function byName({ wanted, found }: RawLiveChange, field: Step[], steps: Step[], value: unknown): Lead[] {
  const own = wordsOf(String(steps.at(-1)));
  return field.flatMap((step, depth): Lead[] => {
    if (typeof step !== "string" || !wordsOf(step).every((word) => own.includes(word))) return [];
    const rest = field.slice(depth + 1);
    if (rest.every((inner) => typeof inner === "string")) {
      const fits = rest.length === 0 ? isEmpty(value) || Array.isArray(value) : isObject(value) || isAbsent(value);
      return fits ? [{ steps: [...steps, ...rest], to: found }] : [];
    }
    if (rest.length !== 1 || !Array.isArray(value)) return [];
    const kept = value.filter((element) => !includes(wanted, element));
    return [{ steps, to: rest[0] === APPEND ? kept : [...value, found] }];
  });
}

function nodesIn(value: unknown, steps: Step[]): { steps: Step[]; value: unknown }[] {
  const members = Array.isArray(value) ? [...value.entries()] : isObject(value) ? Object.entries(value) : [];
  return members.flatMap(([step, member]) => [
    { steps: [...steps, step], value: member },
    ...nodesIn(member, [...steps, step]),
  ]);
}

/** In the singular and in lower case: `replica` and `count` for `replicaCount`. */
function wordsOf(name: string): string[] {
  return (name.match(/[A-Z]?[a-z]+|[A-Z]+/g) ?? []).map((word) => word.toLowerCase().replace(/s$/, ""));
}

function documentsIn(release: unknown): unknown[] {
  return listAt(release, "values").map((text) => decodeYaml(text) ?? {});
}

/** A name such as `ingress.hosts[0].host`, in which a backslash escapes a dot. */
function setEntries(release: unknown): { index: number; steps: Step[]; value: unknown }[] {
  return listAt(release, "set").map((entry, index) => {
    const parts = textAt(entry, "name")?.match(/\[\d+\]|(\\.|[^.[\\])+/g) ?? [];
    const steps = parts.map((part) => (part[0] === "[" ? Number(part.slice(1, -1)) : part.replace(/\\(.)/g, "$1")));
    return { index, steps, value: valueAt(entry, ["value"]) };
  });
}
