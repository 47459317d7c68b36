import { canonicalJson } from "../base/digest.ts";
import { isObject } from "../base/json.ts";
import { MASK, type Secrets } from "../base/secrets.ts";
import { shorten } from "../base/words.ts";
import {
  type Action,
  type ActionInvocation,
  actionsOf,
  type Plan,
  type ResourceChange,
} from "../engine/formats/plan.ts";
import { hasMark, markAt, sensitiveMarks } from "../engine/formats/sensitive.ts";
import type { AttributeChange, PlanSummary } from "../ledger/plan-records.ts";
import { nameBefore } from "../provider/names.ts";
import { isNamedSecret, jsonWithoutSecrets } from "../provider/secret-names.ts";

const MOST_CHANGES = 500;
const MOST_ATTRIBUTES = 60;
const LONGEST_VALUE = 400;
const LONGEST_NAME = 200;
const LETS_GO: Action[] = ["delete", "replace", "forget"];
/** Once the attributes so far are this long, further changes are listed without theirs. */
const DETAIL_BUDGET = 150_000;

interface Effect {
  resource: ResourceChange;
  action: Action;
  /** Of a resource's several effects, the one that shows its attributes. */
  main: boolean;
}

/** A plan for people: each change with the attributes that differ, masked and bounded in size. */
export function summarizePlan(plan: Plan, secrets: Secrets): PlanSummary {
  const counts: PlanSummary["counts"] = {};
  const changed: Effect[] = [
    ...(plan.resource_changes ?? []).flatMap((resource) =>
      actionsOf(resource).map((action, index, all) => ({ resource, action, main: index === all.length - 1 })),
    ),
    ...(plan.action_invocations ?? []).map(effectOf),
  ];
  for (const { action } of changed) counts[action] = (counts[action] ?? 0) + 1;
  let budget = DETAIL_BUDGET;
  const changes = changed
    .sort((a, b) => urgencyOf(b) - urgencyOf(a))
    .slice(0, MOST_CHANGES)
    .map(({ resource, action, main }) => {
      const attributes =
        !main || action === "delete" || action === "forget" || budget <= 0 ? [] : attributesOf(resource, secrets);
      budget -= JSON.stringify(attributes).length;
      const name = LETS_GO.includes(action) && nameBefore(resource);
      const named = name && { name: shorten(secrets.mask(name), LONGEST_NAME) };
      return { address: shownAddress(resource, secrets), action, ...named, attributes };
    });
  const outputs = Object.entries(plan.output_changes ?? {}).flatMap(([name, { actions }]) =>
    actions[0] === "no-op" ? [] : [name],
  );
  return {
    counts,
    changes,
    outputs,
    ...(changed.length > changes.length && { omitted: changed.length - changes.length }),
  };
}

/** A `for_each` key can be a value that the engine does not know to be secret. */
export function shownAddress({ address }: ResourceChange, secrets: Secrets): string {
  return address.replace(/\[".*"\]/, (keys) => secrets.mask(keys));
}

/** What is most urgent is listed first, and so is never left out for size. An action can do anything. */
function urgencyOf({ action }: Effect): number {
  return action === "delete" || action === "replace" ? 2 : Number(action === "invoke");
}

/** An action's arguments and its trigger are shown as the attributes of a new resource are. */
function effectOf(invocation: ActionInvocation): Effect {
  const { config_values, config_sensitive, config_unknown, lifecycle_action_trigger: trigger, ...names } = invocation;
  const event = trigger?.action_trigger_event?.replace(/(?<=.)[A-Z]/g, "_$&").toLowerCase();
  const action_trigger = trigger && `${event} of ${trigger.triggering_resource_address}`;
  const after = { action_trigger, ...(isObject(config_values) && config_values) };
  const change = { actions: [], after, after_sensitive: config_sensitive, after_unknown: config_unknown };
  return { resource: { ...names, mode: "managed", change }, action: "invoke", main: true };
}

interface Sides {
  before: unknown;
  after: unknown;
  unknown: unknown;
  beforeMarks: unknown;
  afterMarks: unknown;
}

function attributesOf(resource: ResourceChange, secrets: Secrets): AttributeChange[] {
  const { before, after, after_unknown, replace_paths = [] } = resource.change;
  const found: AttributeChange[] = [];
  const show = (value: unknown, hidden: boolean): string | undefined => {
    if (isEmpty(value)) return undefined;
    return hidden ? MASK : shorten(secrets.mask(jsonWithoutSecrets(value)), LONGEST_VALUE);
  };

  const visit = (path: (string | number)[], sides: Sides): void => {
    const hidden = sides.beforeMarks === true || sides.afterMarks === true;
    const unknown = sides.unknown === true;
    const keys = hidden || unknown ? undefined : keysOf(sides);
    for (const key of keys ?? []) visit([...path, key], within(sides, key));
    if (keys || (isEmpty(sides.before) && (unknown || isEmpty(sides.after)))) return;
    if (!unknown && canonicalJson(sides.before) === canonicalJson(sides.after)) return;
    const forces = replace_paths.some((forcing) =>
      forcing.every((key, depth) => depth >= path.length || key === path[depth]),
    );
    const shown = unknown ? "(known after apply)" : show(sides.after, hidden || hasMark(sides.afterMarks));
    // What a secret replaces is the old secret, whose value nothing else knows any more.
    const rotated = shown?.includes(MASK) === true;
    if (rotated && typeof sides.before === "string") secrets.suspect(sides.before);
    found.push({
      path: spell(path),
      before: show(sides.before, rotated || hidden || hasMark(sides.beforeMarks) || isNamedSecret(before, path)),
      after: !unknown && isNamedSecret(after, path) ? show(sides.after, true) : shown,
      ...(forces && { forcesReplacement: true }),
    });
  };

  const marks = { beforeMarks: sensitiveMarks(resource, "before"), afterMarks: sensitiveMarks(resource, "after") };
  visit([], { before, after, unknown: after_unknown, ...marks });
  const rank = ({ forcesReplacement, after }: AttributeChange): number =>
    forcesReplacement ? 0 : after === "(known after apply)" ? 2 : 1;
  // The provider repeats every change to a manifest under `object`.
  const repeats = resource.type === "kubernetes_manifest" && found.some(({ path }) => path.startsWith("manifest"));
  return found
    .filter(({ path }) => !(repeats && path.startsWith("object")))
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MOST_ATTRIBUTES);
}

function isEmpty(value: unknown): boolean {
  return (
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value === "object" && Object.keys(value).length === 0)
  );
}

/** The parts to compare one by one, or `undefined` where the sides are compared whole. */
function keysOf({ before, after, unknown, beforeMarks, afterMarks }: Sides): (string | number)[] | undefined {
  const values = [before, after].filter((value) => value !== undefined && value !== null);
  const marked = hasMark(beforeMarks) || hasMark(afterMarks) || hasMark(unknown);
  const parts = [
    ...new Set([...values, unknown].flatMap((value) => (typeof value === "object" && value ? Object.keys(value) : []))),
  ];
  if (values.length === 0) return undefined;
  if (values.every(isObject)) return parts;
  if (values.every(Array.isArray) && (marked || values.flat().some((item) => typeof item === "object")))
    return parts.map(Number);
  return undefined;
}

function within(sides: Sides, key: string | number): Sides {
  const part = (value: unknown): unknown => (typeof value === "object" ? markAt(value, key) : undefined);
  return {
    before: part(sides.before),
    after: part(sides.after),
    unknown: markAt(sides.unknown, key),
    beforeMarks: markAt(sides.beforeMarks, key),
    afterMarks: markAt(sides.afterMarks, key),
  };
}

function spell(path: (string | number)[]): string {
  return path
    .map((key, depth) =>
      typeof key === "string" && /^[a-z_]\w*$/i.test(key) ? `${depth ? "." : ""}${key}` : `[${JSON.stringify(key)}]`,
    )
    .join("");
}

/** `2 to create, 1 to replace`. */
export function describePlan({ counts, outputs }: PlanSummary): string {
  const parts = Object.entries(counts).map(([action, amount]) => `${amount} to ${action}`);
  if (parts.length > 0) return parts.join(", ");
  return outputs.length > 0 ? "only outputs change" : "no changes";
}
