import type { Kind } from "../kube/objects.ts";
import { listAt } from "./values.ts";

const ADMISSION = "admissionregistration.k8s.io/v1";
const RBAC = "rbac.authorization.k8s.io/v1";

/** By type, without `kubernetes_` and `_v1`: API version, kind, and whether it lives outside any namespace. */
const TYPES: Record<string, [apiVersion: string, kind: string, scope?: "cluster"]> = {
  api_service: ["apiregistration.k8s.io/v1", "APIService", "cluster"],
  certificate_signing_request: ["certificates.k8s.io/v1", "CertificateSigningRequest", "cluster"],
  cluster_role: [RBAC, "ClusterRole", "cluster"],
  cluster_role_binding: [RBAC, "ClusterRoleBinding", "cluster"],
  config_map: ["v1", "ConfigMap"],
  cron_job: ["batch/v1", "CronJob"],
  csi_driver: ["storage.k8s.io/v1", "CSIDriver", "cluster"],
  daemon_set: ["apps/v1", "DaemonSet"],
  daemonset: ["apps/v1", "DaemonSet"],
  default_service_account: ["v1", "ServiceAccount"],
  deployment: ["apps/v1", "Deployment"],
  endpoint_slice: ["discovery.k8s.io/v1", "EndpointSlice"],
  endpoints: ["v1", "Endpoints"],
  horizontal_pod_autoscaler: ["autoscaling/v1", "HorizontalPodAutoscaler"],
  horizontal_pod_autoscaler_v2: ["autoscaling/v2", "HorizontalPodAutoscaler"],
  horizontal_pod_autoscaler_v2beta2: ["autoscaling/v2beta2", "HorizontalPodAutoscaler"],
  ingress: ["networking.k8s.io/v1", "Ingress"],
  ingress_class: ["networking.k8s.io/v1", "IngressClass", "cluster"],
  job: ["batch/v1", "Job"],
  limit_range: ["v1", "LimitRange"],
  mutating_webhook_configuration: [ADMISSION, "MutatingWebhookConfiguration", "cluster"],
  namespace: ["v1", "Namespace", "cluster"],
  network_policy: ["networking.k8s.io/v1", "NetworkPolicy"],
  persistent_volume: ["v1", "PersistentVolume", "cluster"],
  persistent_volume_claim: ["v1", "PersistentVolumeClaim"],
  pod: ["v1", "Pod"],
  pod_disruption_budget: ["policy/v1", "PodDisruptionBudget"],
  priority_class: ["scheduling.k8s.io/v1", "PriorityClass", "cluster"],
  replication_controller: ["v1", "ReplicationController"],
  resource_quota: ["v1", "ResourceQuota"],
  role: [RBAC, "Role"],
  role_binding: [RBAC, "RoleBinding"],
  runtime_class: ["node.k8s.io/v1", "RuntimeClass", "cluster"],
  secret: ["v1", "Secret"],
  service: ["v1", "Service"],
  service_account: ["v1", "ServiceAccount"],
  stateful_set: ["apps/v1", "StatefulSet"],
  storage_class: ["storage.k8s.io/v1", "StorageClass", "cluster"],
  validating_admission_policy: [ADMISSION, "ValidatingAdmissionPolicy", "cluster"],
  validating_webhook_configuration: [ADMISSION, "ValidatingWebhookConfiguration", "cluster"],
};

/** The types that use a beta API when written without `_v1`. */
const BETA: Record<string, string> = {
  kubernetes_certificate_signing_request: "certificates.k8s.io/v1beta1",
  kubernetes_cron_job: "batch/v1beta1",
  kubernetes_csi_driver: "storage.k8s.io/v1beta1",
  kubernetes_ingress: "extensions/v1beta1",
  kubernetes_pod_disruption_budget: "policy/v1beta1",
};

/** The kind behind a typed resource or data source of the Kubernetes provider. */
export function kindOfType(
  type: string,
  values: Record<string, unknown> = {},
): (Kind & { namespaced: boolean }) | undefined {
  const name = /^kubernetes_(.+?)(_v1)?$/.exec(type)?.[1];
  const entry = name !== undefined && Object.hasOwn(TYPES, name) ? TYPES[name] : undefined;
  if (entry === undefined) return undefined;
  const [apiVersion, kind, scope] = entry;
  return {
    apiVersion: BETA[type] ?? (usesMetrics(type, values) ? "autoscaling/v2" : apiVersion),
    kind,
    namespaced: !scope,
  };
}

/** The unversioned autoscaler changes API with its content. */
function usesMetrics(type: string, values: Record<string, unknown>): boolean {
  const isSet = (block: string): boolean => listAt(values, "spec", 0, block).length > 0;
  return type === "kubernetes_horizontal_pod_autoscaler" && (isSet("metric") || isSet("behavior"));
}
