import { isObject } from "../../base/json.ts";
import { MASK } from "../../base/secrets.ts";
import { type Plan, priorResources, type ResourceChange } from "./plan.ts";
import { addressOf, type State, withoutTypes } from "./state.ts";

const HELM_INPUTS = ["values", "set", "set_list", "set_sensitive"];

/** The mark for a part of a value. A mark on the whole covers every part. */
export function markAt(marks: unknown, key: string | number): unknown {
  return typeof marks === "object" && marks !== null ? (marks as Record<string | number, unknown>)[key] : marks;
}

/** Whether a value or any part of it is marked. */
export function hasMark(marks: unknown): boolean {
  return marks === true || (typeof marks === "object" && marks !== null && Object.values(marks).some(hasMark));
}

/** What is not to be shown of one side of a change: the secrets in it, and what a provider has made from them. */
export function sensitiveMarks(resource: ResourceChange, side: "before" | "after"): unknown {
  const marks = secretMarks(resource, side);
  if (resource.type !== "helm_release" || marks === true) return marks;
  // Helm repeats the values in all of these, with no mark. `metadata` is a list before version 3 of the provider.
  const copies = { values: true, notes: true };
  const metadata = Array.isArray(markAt(resource.change[side], "metadata")) ? [copies] : copies;
  const { before_sensitive, after_sensitive } = resource.change;
  const secretInput = [before_sensitive, after_sensitive].some((own) =>
    HELM_INPUTS.some((name) => hasMark(markAt(own, name))),
  );
  return { ...(isObject(marks) && marks), metadata, ...(secretInput && { manifest: true, resources: true }) };
}

/** The engine's marks for one side of a change, plus the data of a Secret in a manifest, which it leaves unmarked. */
function secretMarks({ type, change }: ResourceChange, side: "before" | "after"): unknown {
  const marks = change[`${side}_sensitive`];
  const value = change[side];
  if (type !== "kubernetes_manifest" || marks === true || !isObject(value)) return marks;
  if (![value.manifest, value.object].some((object) => isObject(object) && object.kind === "Secret")) return marks;
  const withData = (key: string): unknown => {
    const own = markAt(marks, key);
    return own === true || { ...(isObject(own) && own), data: true, stringData: true };
  };
  return { ...(isObject(marks) && marks), manifest: withData("manifest"), object: withData("object") };
}

function marked(value: unknown, marks: unknown): unknown[] {
  if (marks === true) return [value];
  if (typeof marks !== "object" || marks === null) return [];
  return Object.entries(marks).flatMap(([key, mark]) => marked(markAt(value, key), mark));
}

/** Every value that a plan marks as sensitive. They turn up unmarked elsewhere: in a copy, a provider's error. */
export function sensitiveInPlan(plan: Plan): unknown[] {
  const variables = Object.entries(plan.configuration?.root_module?.variables ?? {});
  return [
    ...variables.flatMap(([name, { sensitive }]) => (sensitive ? [plan.variables?.[name]?.value] : [])),
    ...priorResources(plan).flatMap((resource) => marked(resource.values, resource.sensitive_values)),
    ...(plan.action_invocations ?? []).flatMap((action) => marked(action.config_values, action.config_sensitive)),
    ...(["before", "after"] as const).flatMap((side) => [
      ...[...(plan.resource_changes ?? []), ...(plan.resource_drift ?? [])].flatMap((resource) =>
        marked(resource.change[side], secretMarks(resource, side)),
      ),
      ...Object.values(plan.output_changes ?? {}).flatMap((change) =>
        marked(change[side], change[`${side}_sensitive`]),
      ),
    ]),
  ];
}

/** Whether applying the plan makes or reads a secret that the plan does not have. */
export function hasUnknownSecrets({ resource_changes = [], output_changes = {} }: Plan): boolean {
  const overlap = (unknown: unknown, marks: unknown): boolean => {
    if (unknown === true || marks === true) return hasMark(unknown) && hasMark(marks);
    if (typeof unknown !== "object" || unknown === null) return false;
    return Object.entries(unknown).some(([key, part]) => overlap(part, markAt(marks, key)));
  };
  const changes = [...resource_changes.map(({ change }) => change), ...Object.values(output_changes)];
  return (
    resource_changes.some(({ change }) => change.actions.includes("read")) ||
    changes.some(({ after_unknown, after_sensitive }) => overlap(after_unknown, after_sensitive))
  );
}

/**
 * Every value that a state marks as sensitive. It does not always record what a provider's schema marks, least of all
 * for a data source, so the marks of the `plan` that led to it count too.
 */
export function sensitiveInState({ outputs, resources }: State, plan: Plan = {}): unknown[] {
  const planned = new Map(plan.resource_changes?.map((change) => [change.address, secretMarks(change, "after")]));
  const inResources = resources.flatMap(({ module, mode, type, name, instances }) =>
    instances.flatMap(({ index_key, attributes, sensitive_attributes = [] }) => {
      const address = addressOf({ module, type: mode === "data" ? `data.${type}` : type, name }, index_key);
      const values = withoutTypes(attributes);
      // A step is `{ value: "name" }`, or for an index `{ value: { value: 0 } }`.
      const paths = sensitive_attributes.map((path) =>
        path.map(({ value }) => (isObject(value) ? value.value : value)),
      );
      const own = paths.map((path) => path.reduce((value, step) => markAt(value, String(step)), values));
      return [...own, ...marked(values, planned.get(address))];
    }),
  );
  return [...Object.values(outputs).flatMap(({ value, sensitive }) => (sensitive ? [value] : [])), ...inResources];
}

/** The text of a plan, without the `metadata` of its Helm releases. */
export function withoutHelmMetadata(text: string): string {
  return text.replace(/^(?: {2}.|.{3}) resource "helm_release" .*\n(?:(?: {5}.*)?\n)*/gm, (release) =>
    release.replace(/^( {6}. metadata +=) [[{].*\n(?:(?: {9}.*)?\n)* {8}[\]}].*/m, `$1 ${MASK}`),
  );
}
