import { isObject } from "../base/json.ts";
import type { ObjectRef } from "../kube/objects.ts";
import { isServerSide, kubectlObjectOf } from "./kubectl-manifest.ts";
import { kindOfType } from "./resource-types.ts";
import { textAt, valueAt } from "./values.ts";

/** The Kubernetes object behind a resource or data source. */
export interface Identity {
  object: ObjectRef;
  /** `typed` and `manifest` resources create their object. A `patch` writes some fields of someone else's. */
  form: "typed" | "manifest" | "patch";
  /** The field manager that the provider writes as. */
  manager: string;
  /** Whether a server-side apply takes fields from their owners. */
  force: boolean;
}

/** Typed resources name no manager, so the server takes it from the provider's User-Agent. */
export const TYPED_MANAGER = "HashiCorp";
export const APPLY_MANAGER = "Terraform";

const PATCHED_KINDS = new Map<string, string | undefined>([
  ["kubernetes_annotations", undefined],
  ["kubernetes_labels", undefined],
  ["kubernetes_env", undefined],
  ["kubernetes_config_map_v1_data", "ConfigMap"],
  ["kubernetes_secret_v1_data", "Secret"],
  ["kubernetes_node_taint", "Node"],
  // A data source, which names its object in the same way.
  ["kubernetes_resource", undefined],
]);

/** `undefined` for another provider's type, one with no object, and where the plan does not know the name yet. */
export function identityOf(type: string, values: unknown): Identity | undefined {
  if (!isObject(values)) return undefined;
  if (type === "kubectl_manifest") {
    const object = kubectlObjectOf(values);
    const manager = kubectlManagerOf(values);
    return object && { object, form: "manifest", manager, force: values.force_conflicts === true };
  }
  if (type === "kubernetes_manifest") {
    const object = refOf(
      textAt(values.manifest, "apiVersion"),
      textAt(values.manifest, "kind"),
      valueAt(values.manifest, ["metadata"]),
    );
    const manager = textAt(values, "field_manager", 0, "name") ?? APPLY_MANAGER;
    const force = valueAt(values, ["field_manager", 0, "force_conflicts"]) === true;
    return object && { object, form: "manifest", manager, force };
  }
  const metadata: unknown = Array.isArray(values.metadata) ? values.metadata[0] : values.metadata;
  if (PATCHED_KINDS.has(type)) {
    // These default the namespace whatever the kind. A client ignores it where the kind has none.
    const kind = PATCHED_KINDS.get(type) ?? textAt(values, "kind");
    const object = refOf(textAt(values, "api_version") ?? "v1", kind, metadata, "default");
    const manager = textAt(values, "field_manager") ?? APPLY_MANAGER;
    return object && { object, form: "patch", manager, force: values.force === true };
  }
  const kind = kindOfType(type, values);
  const object = kind && refOf(kind.apiVersion, kind.kind, metadata);
  // A namespace that the plan does not know yet is absent, while the default one is spelled out.
  if (!object || (kind.namespaced && object.namespace === undefined)) return undefined;
  const form = type.startsWith("kubernetes_default_service_account") ? "patch" : "typed";
  return { object, form, manager: TYPED_MANAGER, force: false };
}

/** On the client side this provider names no manager either. gavinbunney's has no `field_manager`. */
export function kubectlManagerOf(values: unknown): string {
  return isServerSide(values) ? (textAt(values, "field_manager") ?? "kubectl") : TYPED_MANAGER;
}

/** The id for the engine's `import`, or `undefined` where the resource cannot be imported. */
export function importIdOf({ object, form }: Pick<Identity, "object" | "form">): string | undefined {
  const { apiVersion, kind, namespace, name } = object;
  if (form === "manifest") {
    return `apiVersion=${apiVersion},kind=${kind},${namespace ? `namespace=${namespace},` : ""}name=${name}`;
  }
  if (form === "patch" || kind === "EndpointSlice" || kind === "CertificateSigningRequest") return undefined;
  return namespace ? `${namespace}/${name}` : name;
}

function refOf(
  apiVersion: string | undefined,
  kind: string | undefined,
  metadata: unknown,
  defaultNamespace?: string,
): ObjectRef | undefined {
  const name = textAt(metadata, "name");
  const namespace = textAt(metadata, "namespace") ?? defaultNamespace;
  return apiVersion && kind && name ? { apiVersion, kind, ...(namespace && { namespace }), name } : undefined;
}
