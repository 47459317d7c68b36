/** What the values of a `kubectl_manifest` say: which object it is, what is sent, and what may be shown. */

import { isObject } from "../base/json.ts";
import { LAST_APPLIED } from "../kube/names.ts";
import type { ObjectRef } from "../kube/objects.ts";
import { firstGoDocument } from "./go-yaml.ts";
import { listAt, type Step, textAt, valueAt, withValue } from "./values.ts";

type Manifest = Record<string, unknown>;

/** The provider makes up a self link as the id, from the object that the server returned. */
const NAMESPACE_IN_ID = /\/namespaces\/([^/]+)\/[^/]+\/[^/]+$/;

/** Until it is created, an object whose YAML names no namespace has none here: see `orInDefault`. */
export function kubectlObjectOf(values: unknown): ObjectRef | undefined {
  const [apiVersion, kind, name, id] = ["api_version", "kind", "name", "id"].map((key) => textAt(values, key));
  const namespace = id ? NAMESPACE_IN_ID.exec(id)?.[1] : textAt(values, "namespace");
  return apiVersion && kind && name ? { apiVersion, kind, ...(namespace && { namespace }), name } : undefined;
}

/** Where the provider puts an object. A client ignores the namespace where the kind has none. */
export function orInDefault(object: ObjectRef): ObjectRef {
  return { ...object, namespace: object.namespace ?? "default" };
}

export function isServerSide(values: unknown): boolean {
  return valueAt(values, ["server_side_apply"]) === true;
}

/** The first document of `yaml_body`, as the provider sends it. `undefined` where only the apply will know it. */
export function sentManifest(values: unknown): Manifest | undefined {
  const manifest = firstGoDocument(textAt(values, "yaml_body") ?? "");
  const namespace = textAt(values, "override_namespace");
  if (!isObject(manifest)) return undefined;
  return namespace ? (withValue(manifest, ["metadata", "namespace"], namespace) as Manifest) : manifest;
}

/** The same as the server would hold it, without the status and the metadata that the server keeps. */
export function declaredManifest(values: unknown): Manifest | undefined {
  const sent = sentManifest(values);
  if (!sent) return undefined;
  const { status: _status, metadata, ...content } = withEncodedData(sent);
  const { name, namespace, labels, annotations } = isObject(metadata) ? metadata : {};
  const kept = withValue({ name, namespace, labels, annotations }, ["annotations", LAST_APPLIED], undefined);
  return { ...content, metadata: kept };
}

/** The server moves a Secret's `stringData` into its `data`. */
export function withEncodedData(manifest: Manifest): Manifest {
  const { stringData, ...rest } = manifest;
  if (manifest.kind !== "Secret" || !isObject(stringData)) return manifest;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString("base64")]);
  return { ...rest, data: { ...(isObject(rest.data) && rest.data), ...Object.fromEntries(encoded) } };
}

/** Whether `ignore_fields` covers a path such as `spec.containers.0.image`. */
export function isIgnored(values: unknown, path: string): boolean {
  return pathsIn(values, "ignore_fields").some((entry) => path === entry || path.startsWith(`${entry}.`));
}

/** The fields whose values are not to be shown. A Secret's data is among them, whatever `sensitive_fields` lists. */
export function sensitiveFields(values: unknown): Step[][] {
  const data = textAt(values, "kind") === "Secret" ? ["data", "stringData"] : [];
  return [...pathsIn(values, "sensitive_fields"), ...data].map((path) => path.split("."));
}

function pathsIn(values: unknown, name: string): string[] {
  return listAt(values, name).filter((entry): entry is string => typeof entry === "string" && entry !== "");
}
