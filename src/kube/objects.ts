/** A kind of object. With `plural`, its path is known without discovery, and is namespaced if a namespace is given. */
export interface Kind {
  apiVersion: string;
  kind: string;
  plural?: string | undefined;
}

export interface ObjectRef extends Kind {
  namespace?: string | undefined;
  name: string;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: "Apply" | "Update";
  apiVersion?: string;
  time?: string;
  subresource?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  managedFields?: ManagedFieldsEntry[];
}

/** The least that every object has. */
export interface HasMetadata {
  metadata: ObjectMeta;
}

/** An object as raw JSON. The items of a list lack `apiVersion` and `kind`. */
export interface KubeObject extends HasMetadata {
  apiVersion?: string;
  kind?: string;
  [field: string]: unknown;
}

/** `apps` for `apps/v1`, and the empty string for `v1`. */
export function groupOf({ apiVersion }: Pick<Kind, "apiVersion">): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));
}

/** `Deployment.apps`, `Secret`. */
export function qualifiedKind(kind: Kind): string {
  return groupOf(kind) ? `${kind.kind}.${groupOf(kind)}` : kind.kind;
}

/** `apps/web`, or `/apps` outside any namespace. */
export function namespacedName({ namespace = "", name }: Pick<ObjectMeta, "namespace" | "name">): string {
  return `${namespace}/${name}`;
}

/** `Deployment apps/web`, `Namespace apps`. */
export function describeObject({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** A `MicroTime`, as in a Lease. The server refuses one with fewer than six decimals. */
export function microTime(time: Date = new Date()): string {
  return time.toISOString().replace("Z", "000Z");
}
