/**
 * Some typed resources send their whole spec with an update. That drops every live field which the provider does not
 * read, such as a Deployment's `paused`, and the plan shows none of it.
 */
import { canonicalJson } from "../../base/digest.ts";
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { toKubernetes } from "../../provider/field-map.ts";
import { counterpart, formatField, ownedFields } from "../../provider/fields.ts";
import { identityOf } from "../../provider/identity.ts";
import { shapeOf } from "../../provider/openapi.ts";
import { isNamedSecret } from "../../provider/secret-names.ts";
import { isAbsent, isEmpty, isZero, type Step, startsWith, valueAt } from "../../provider/values.ts";
import type { DiagnosisContext } from "../diagnose/resource-drift.ts";
import type { RawFinding } from "../finding.ts";
import type { RawLiveChange } from "./live-changes.ts";

/** By kind, the field that is sent whole, and the attribute whose change causes that. With none, any update does. */
const SENT_WHOLE: Record<string, { field: Step[]; attribute?: Step[] }> = {
  Deployment: { field: ["spec"], attribute: ["spec"] },
  DaemonSet: { field: ["spec"], attribute: ["spec"] },
  StatefulSet: { field: ["spec", "template"], attribute: ["spec", 0, "template"] },
  CronJob: { field: ["spec"] },
  Ingress: { field: ["spec"] },
};

/** Those that the resource's update would drop. */
export async function unreadFieldsIn(resource: ResourceChange, context: DiagnosisContext): Promise<RawLiveChange[]> {
  const { type, change } = resource;
  const { attribute = [] } = SENT_WHOLE[identityOf(type, change.before)?.object.kind ?? ""] ?? {};
  if (actionOf(resource) !== "update") return [];
  const [before, after] = [change.before, change.after].map((side) => canonicalJson(valueAt(side, attribute) ?? null));
  const found = before === after ? [] : await unreadFields(resource, context, () => true);
  return found.map((finding) => ({ ...finding, fate: "undone" }));
}

/** Those that people have set, whatever the plan does. A controller's are left out, since no rule could settle them. */
export function unreadHandEdits(resource: ResourceChange, context: DiagnosisContext): Promise<RawFinding[]> {
  return unreadFields(resource, context, context.causes.isPerson);
}

/** Without those that a finding of the plan has already. */
export function notAmong<One extends RawFinding>(shown: RawFinding[], unread: One[] = []): One[] {
  return unread.filter(({ field = "" }) => !shown.some((one) => one.field && field.startsWith(one.field)));
}

async function unreadFields(
  resource: ResourceChange,
  { clusters, causes, signal }: DiagnosisContext,
  counts: (manager: string) => boolean,
): Promise<RawFinding[]> {
  const { address, type, change } = resource;
  const { object, form, manager } = identityOf(type, change.before) ?? {};
  const sent = object && form === "typed" && change.after ? SENT_WHOLE[object.kind] : undefined;
  if (!object || !sent) return [];
  const { client } = await clusters.of(resource);
  const live = await client.get(object, { signal });
  const written = live ? writtenSince(live, manager, counts) : [];
  if (!live || written.length === 0) return [];
  const shape = await shapeOf(client, object);
  const sides = [change.before, change.after];
  const [set, zeroOrSet] = [sides, sides.map(withZerosAsText)].map((both) =>
    both.map((side) => toKubernetes(side, shape, "")),
  ) as [unknown[], unknown[]];
  const isUnread = (steps: Step[]): boolean => {
    const value = valueAt(live, steps);
    if (!startsWith(steps, sent.field) || isEmpty(value) || value === "") return false;
    // The server copies a pod's `serviceAccountName` to this older name, and records the same writer for both.
    if (steps.slice(-2).join(".") === "spec.serviceAccount") return false;
    const known = isZero(value) ? zeroOrSet : set;
    return known.every((side) => isAbsent(counterpart({ steps, wanted: undefined }, live, side)));
  };
  const places = written.flatMap((owned) => ownedFields(owned, live, isUnread));
  const fields = [...new Map(places.map((steps) => [JSON.stringify(steps), { steps, wanted: undefined }])).values()];

  const attributions = await causes.of({ client, object, live, signal }, fields, manager);
  return fields.flatMap((unread, at): RawFinding[] => {
    const attribution = attributions[at];
    if (attribution?.cause !== "manual" && attribution?.cause !== "controller") return [];
    const field = formatField(unread, live);
    const evidence = `${attribution.evidence}; the provider does not read it, so its update would drop it`;
    const value = { found: valueAt(live, unread.steps), sensitive: isNamedSecret(live, unread.steps) };
    return [
      {
        ...attribution,
        ...value,
        address,
        type,
        object,
        path: field.slice(1),
        field,
        evidence,
        unread: true,
      },
    ];
  });
}

/** A `false` or a 0 accounts for the same live value, but `toKubernetes` would take it for a field that is not set. */
function withZerosAsText(values: unknown): unknown {
  return JSON.parse(JSON.stringify(values), (_, value) => (value === false || value === 0 ? String(value) : value));
}

/** What others have written since the provider last did. All that is older has outlived one of its updates. */
function writtenSince(
  { metadata: { managedFields = [] } }: KubeObject,
  provider: string | undefined,
  counts: (manager: string) => boolean,
): unknown[] {
  const own = managedFields.find(({ manager }) => manager === provider)?.time ?? "";
  return managedFields
    .filter(
      ({ manager = "", subresource, time = "" }) =>
        manager !== provider && counts(manager) && !subresource && time >= own,
    )
    .map(({ fieldsV1 }) => fieldsV1);
}
