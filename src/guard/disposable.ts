/** The shipped list of what is known to keep no data. Whatever it leaves out is protected. */
import { groupOf, type Kind } from "../kube/objects.ts";

/** Every API group that Kubernetes serves itself, with its stateless kinds. Any other group is a custom resource's. */
const STATELESS_KINDS = new Map<string, string[]>(
  Object.entries({
    "": [
      "ConfigMap",
      "Endpoints",
      "Event",
      "LimitRange",
      "Pod",
      "PodTemplate",
      "ReplicationController",
      "ResourceQuota",
      "Service",
      "ServiceAccount",
    ],
    "admissionregistration.k8s.io": [
      "MutatingAdmissionPolicy",
      "MutatingAdmissionPolicyBinding",
      "MutatingWebhookConfiguration",
      "ValidatingAdmissionPolicy",
      "ValidatingAdmissionPolicyBinding",
      "ValidatingWebhookConfiguration",
    ],
    "apiextensions.k8s.io": [],
    "apiregistration.k8s.io": ["APIService"],
    apps: ["ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet"],
    autoscaling: ["HorizontalPodAutoscaler"],
    batch: ["CronJob", "Job"],
    "certificates.k8s.io": [],
    "coordination.k8s.io": ["Lease"],
    "discovery.k8s.io": ["EndpointSlice"],
    "events.k8s.io": ["Event"],
    extensions: ["DaemonSet", "Deployment", "Ingress", "NetworkPolicy", "ReplicaSet"],
    "flowcontrol.apiserver.k8s.io": ["FlowSchema", "PriorityLevelConfiguration"],
    "networking.k8s.io": ["Ingress", "IngressClass", "NetworkPolicy"],
    "node.k8s.io": ["RuntimeClass"],
    policy: ["PodDisruptionBudget", "PodSecurityPolicy"],
    "rbac.authorization.k8s.io": ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
    "resource.k8s.io": ["DeviceClass", "ResourceClaimTemplate"],
    "scheduling.k8s.io": ["PriorityClass"],
    "storage.k8s.io": ["CSIDriver", "StorageClass"],
  }),
);

/** Whole names and no globs, so that a type which a provider adds later is not let through unseen. */
const DISPOSABLE_TYPES = new Set([
  // Patches: deleting one takes back fields that git gave.
  "kubernetes_annotations",
  "kubernetes_config_map_v1_data",
  "kubernetes_env",
  "kubernetes_labels",
  "kubernetes_node_taint",
  // These live in state, or in a file made from the configuration, and hold no secret of their own.
  "local_file",
  "null_resource",
  "random_integer",
  "random_pet",
  "random_shuffle",
  "terraform_data",
  "time_offset",
  "time_rotating",
  "time_sleep",
  "time_static",
  // DNS records. A zone is not here, since it takes its records along.
  "aws_route53_record",
  "azurerm_dns_a_record",
  "azurerm_dns_aaaa_record",
  "azurerm_dns_cname_record",
  "azurerm_dns_mx_record",
  "azurerm_dns_txt_record",
  "azurerm_private_dns_a_record",
  "azurerm_private_dns_cname_record",
  "cloudflare_dns_record",
  "cloudflare_record",
  "digitalocean_record",
  "google_dns_record_set",
  // Rules and routes.
  "aws_lb_listener_rule",
  "aws_network_acl_rule",
  "aws_route",
  "aws_security_group_rule",
  "aws_vpc_security_group_egress_rule",
  "aws_vpc_security_group_ingress_rule",
  "azurerm_network_security_rule",
  "azurerm_route",
  "cloudflare_page_rule",
  "google_compute_firewall",
  "google_compute_route",
  // Attachments. A disk's is not here, since detaching one in use can corrupt it.
  "aws_autoscaling_attachment",
  "aws_iam_group_policy_attachment",
  "aws_iam_role_policy_attachment",
  "aws_iam_user_policy_attachment",
  "aws_lb_target_group_attachment",
  "aws_route_table_association",
  "azurerm_role_assignment",
  "azurerm_subnet_network_security_group_association",
  "azurerm_subnet_route_table_association",
  "google_project_iam_member",
]);

const KIND_RISKS = new Map([
  ["CustomResourceDefinition", "a CRD takes all its objects along"],
  ["Namespace", "a namespace takes all that is in it along"],
  ["PersistentVolume", "a volume holds data"],
  ["PersistentVolumeClaim", "a volume claim holds data"],
  ["Secret", "a Secret may hold the only copy"],
  ["StatefulSet", "a StatefulSet may take its volume claims along"],
]);

const STORES_A_SECRET = ["local_sensitive_file", "kubernetes_secret_v1_data"];

export function generatesSecret(type: string): boolean {
  return /^(random_(password|string|id|bytes|uuid\d?)|tls_private_key)$/.test(type);
}

export function isCustom(kind: Kind): boolean {
  return !STATELESS_KINDS.has(groupOf(kind));
}

/** Why an object of a built-in kind is protected, or `undefined` if it is not. */
export function riskOfKind(kind: Kind): string | undefined {
  if (STATELESS_KINDS.get(groupOf(kind))?.includes(kind.kind)) return undefined;
  return KIND_RISKS.get(kind.kind) ?? "its kind is not known to keep no data";
}

/** Why a resource that is no whole Kubernetes object is protected, or `undefined` if it is not. */
export function riskOfType(type: string): string | undefined {
  if (DISPOSABLE_TYPES.has(type)) return undefined;
  const isSecret = generatesSecret(type) || STORES_A_SECRET.includes(type);
  return isSecret ? "it may hold the only copy of a secret" : "its type is not known to keep no data";
}
