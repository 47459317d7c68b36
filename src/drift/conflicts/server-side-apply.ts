/** What a provider sends in a server-side apply, and whether the server would refuse it. */

import { isObject } from "../../base/json.ts";
import { MASK } from "../../base/secrets.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus, type StatusCause } from "../../kube/errors.ts";
import type { KubeObject, ManagedFieldsEntry, ObjectRef } from "../../kube/objects.ts";
import { formatAttribute } from "../../provider/differences.ts";
import { base64, containerOf, templateOf } from "../../provider/field-map.ts";
import { counterpart } from "../../provider/fields.ts";
import type { Identity } from "../../provider/identity.ts";
import { asManifestChange } from "../../provider/kubectl-change.ts";
import { orInDefault, sentManifest } from "../../provider/kubectl-manifest.ts";
import { isNamedSecret } from "../../provider/secret-names.ts";
import { includes, isAbsent, isEmpty, isZero, type Step, textAt, valueAt, withValue } from "../../provider/values.ts";
import { isMarked, type RawFinding } from "../finding.ts";

const COMPUTED_BY_DEFAULT = ["labels", "annotations"];

export interface Conflict {
  raw: RawFinding;
  /** The attribute, as the steps of a `Difference`. */
  attribute: Step[];
}

export interface ConflictOptions {
  /** Also send the declared labels and annotations, which the provider sends only once one of them is edited. */
  latent: boolean;
  /** Tells a person's tool from a controller. */
  isPerson?: ((manager: string) => boolean) | undefined;
  signal: AbortSignal | undefined;
}

/** The fields that the resource's next apply could not write, because another manager owns them. */
export async function conflictsOf(
  client: KubeClient,
  resource: ResourceChange,
  identity: Identity,
  { latent, isPerson, signal }: ConflictOptions,
): Promise<Conflict[]> {
  const { object, manager, force } = identity;
  const metadataOnly = object.kind === "Secret";
  const live = force ? undefined : await client.get(orInDefault(object), { metadataOnly, signal });
  const entries = live?.metadata.managedFields ?? [];
  const isOurs = (entry: ManagedFieldsEntry): boolean =>
    entry.manager === manager && entry.operation === "Apply" && entry.apiVersion === object.apiVersion;
  const rivals = entries.filter((entry) => entry.subresource !== "status" && !isOurs(entry));
  if (live === undefined || (entries.length > 0 && rivals.length === 0)) return [];

  const { type, address } = resource;
  const body = appliedBody(resource, object, live, latent);
  if (body === undefined) return [];
  const marked = type === "kubectl_manifest" ? asManifestChange(resource) : resource;
  try {
    await client.patch(orInDefault(object), "apply", body, {
      dryRun: true,
      fieldManager: manager,
      metadataOnly,
      signal,
    });
    return [];
  } catch (error) {
    // The server looks for conflicts before it validates, so an invalid body has none.
    if (hasStatus(error, 422)) return [];
    if (!hasStatus(error, 409)) throw error;
    return error.causes.filter(({ reason }) => reason === "FieldManagerConflict").map(conflictFor);
  }

  function conflictFor({ field = "", message = "" }: StatusCause): Conflict {
    const quoted = /"(?:[^"\\]|\\.)*"/.exec(message)?.[0];
    const actor = quoted?.slice(1, -1).replace(/\\(.)/g, "$1");
    const steps = stepsOf(field, body);
    const attribute = attributeFor(type, steps);
    const wanted = valueAt(body, steps);
    const raw: RawFinding = {
      ...{ address, type, object, field, actor, wanted, cause: "conflict" },
      path: formatAttribute(type, attribute),
      found: counterpart({ steps, wanted }, body, live) ?? (metadataOnly ? MASK : undefined),
      sensitive: metadataOnly || isNamedSecret(body, steps) || isMarked(marked, "after", attribute),
      changedAt: rivals.find((entry) => entry.manager === actor)?.time,
      evidence: `a dry-run apply as ${manager} is refused: ${message}`,
      ...(actor !== undefined && isPerson?.(actor) && { byHand: true }),
      declared: { client, identity, steps, signal },
    };
    return { raw, attribute };
  }
}

/** The whole object that the provider would send, if that is known. */
export function appliedBody(
  resource: ResourceChange,
  { apiVersion, kind }: ObjectRef,
  live: KubeObject,
  latent: boolean,
): object | undefined {
  const content = bodyOf(resource, live, latent);
  if (content === undefined) return undefined;
  const { name, namespace } = live.metadata;
  const metadata = { ...(valueAt(content, ["metadata"]) as object), name, namespace };
  return { ...(content as object), apiVersion, kind, metadata };
}

function bodyOf(resource: ResourceChange, live: KubeObject, latent: boolean): unknown {
  const { type, change } = resource;
  if (type === "kubectl_manifest") return sentManifest(change.after);
  return type === "kubernetes_manifest" ? manifestBody(resource, live, latent) : patchBody(type, change.after);
}

/** The provider sends the planned `object`. Where that is computed, it sends what the manifest declares. */
export function manifestBody({ change }: ResourceChange, live: KubeObject, latent: boolean): unknown {
  const { after, after_unknown } = change;
  const manifest = valueAt(after, ["manifest"]);
  let body = merge(valueAt(after, ["object"]), valueAt(after_unknown, ["object"]), manifest, live);
  const givenUp = [valueAt(after, ["computed_fields"])].flat();
  for (const map of latent ? COMPUTED_BY_DEFAULT : []) {
    for (const [key, value] of Object.entries(valueAt(manifest, ["metadata", map]) ?? {})) {
      const notations = [`metadata.${map}.${key}`, `metadata.${map}[${JSON.stringify(key)}]`];
      if (isAbsent(value) || notations.some((notation) => givenUp.includes(notation))) continue;
      body = withValue(body, ["metadata", map, key], String(value));
    }
  }
  return body;
}

/** The provider holds a number-or-text field as text, and sends a number. The live object shows which those are. */
function merge(planned: unknown, unknown: unknown, declared: unknown, live: unknown): unknown {
  const value = unknown === true ? declared : planned;
  const part = (step: Step): unknown =>
    merge(valueAt(value, [step]), valueAt(unknown, [step]), valueAt(declared, [step]), valueAt(live, [step]));
  if (Array.isArray(value)) return value.map((_, at) => part(at) ?? {});
  if (isObject(value)) {
    const keys = Object.keys({ ...value, ...(isObject(unknown) && unknown) });
    const fields = Object.fromEntries(keys.map((key) => [key, part(key)]).filter(([, item]) => !isAbsent(item)));
    return Object.keys(fields).length === 0 && isAbsent(declared) ? undefined : fields;
  }
  if (typeof live === "number" && typeof value === "string" && /^-?\d+$/.test(value)) return Number(value);
  return unknown === true && typeof live === "string" && !isAbsent(value) ? String(value) : value;
}

function patchBody(type: string, values: unknown): unknown {
  const attribute = (name: string): unknown => {
    const value = valueAt(values, [name]);
    return isEmpty(value) ? undefined : value;
  };
  const template = templateOf(textAt(values, "kind"));
  if (type === "kubernetes_env") {
    const { list, name } = containerOf(values);
    const env = ((attribute("env") ?? []) as unknown[]).map(inCamelCase);
    return withValue({}, [...template, "spec", list], [{ name, env }]);
  }
  const encode = type === "kubernetes_secret_v1_data" ? base64 : String;
  const data = Object.entries(attribute("data") ?? {}).map(([key, value]) => [key, encode(value)]);
  const body = {
    metadata: { labels: attribute("labels"), annotations: attribute("annotations") },
    data: data.length > 0 ? Object.fromEntries(data) : undefined,
  };
  return withValue(body, [...template, "metadata", "annotations"], attribute("template_annotations"));
}

/** An environment variable's block. All blocks within it occur once. */
function inCamelCase(value: unknown): unknown {
  if (Array.isArray(value)) return inCamelCase(value[0]);
  if (!isObject(value)) return value;
  const camel = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, item]) => (isZero(item) ? [] : [[camel(name), inCamelCase(item)]])),
  );
}

function attributeFor(type: string, steps: Step[]): Step[] {
  if (type.endsWith("_manifest")) return ["manifest", ...steps];
  if (type === "kubernetes_env") return ["env"];
  return steps[0] === "spec" ? ["template_annotations", ...steps.slice(-1)] : steps.slice(-2);
}

/** Reads `.spec.ports[port=80,protocol="TCP"].name` against the body, since a key may itself hold dots. */
function stepsOf(field: string, value: unknown): Step[] {
  if (Array.isArray(value)) {
    const [selector = ""] = /^\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]/.exec(field) ?? [];
    const keys = [...selector.matchAll(/(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^,\]]*))/g)];
    // A key that the body leaves to its default, such as a port's protocol, cannot tell elements apart.
    const at = value.findIndex((element) =>
      keys.every(([, key = "", text, bare]) => includes(text ?? bare, valueAt(element, [key]))),
    );
    return keys.length === 0 || at < 0 ? [] : [at, ...stepsOf(field.slice(selector.length), value[at])];
  }
  const [key] = Object.keys(isObject(value) ? value : {})
    .filter((name) => field.startsWith(`.${name}`) && /^$|^[.[]/.test(field.slice(name.length + 1)))
    .sort((a, b) => b.length - a.length);
  return key === undefined ? [] : [key, ...stepsOf(field.slice(key.length + 1), valueAt(value, [key]))];
}
