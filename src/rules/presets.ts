import type { PresetName, RuleSettings } from "../fleet/settings/rules.ts";

function types(...families: string[]): string[] {
  return families.flatMap((family) => [`kubernetes_${family}`, `kubernetes_${family}_v1`]);
}

const ROLLED = types("deployment", "stateful_set", "daemonset", "daemon_set");

export const PRESETS: Record<PresetName, RuleSettings> = {
  "kyverno-ndots": {
    match: { type: ["workload"] },
    ignoreChanges: ["$pod.dns_config"],
    comment: "kyverno-ndots: an admission policy sets ndots on every pod",
  },
  goldilocks: {
    match: { type: types("namespace") },
    ignoreChanges: ['metadata[0].labels["goldilocks.fairwinds.com/vpa-update-mode"]'],
    comment: "goldilocks: this label is set in the cluster",
  },
  keel: {
    match: { type: ROLLED },
    ignoreChanges: [
      'metadata[0].annotations["kubernetes.io/change-cause"]',
      '$template.metadata[0].annotations["keel.sh/update-time"]',
      "$pod.container[*].image",
    ],
    comment: "keel: written when Keel updates an image",
  },
  "external-secrets": {
    match: { type: ["kubernetes_manifest"], where: { "manifest.kind": "ExternalSecret" } },
    set: { "field_manager.force_conflicts": true },
    comment: "external-secrets: the operator takes over fields that are set here",
  },
  reloader: {
    match: { type: ROLLED },
    ignoreChanges: ['$template.metadata[0].annotations["reloader.stakater.com/last-reloaded-from"]'],
    comment: "reloader: written when a ConfigMap or Secret changes",
  },
  "rollout-restart": {
    match: { type: ROLLED },
    ignoreChanges: ['$template.metadata[0].annotations["kubectl.kubernetes.io/restartedAt"]'],
    comment: "rollout-restart: written by kubectl rollout restart",
  },
  "volume-autoresizer": {
    match: {
      type: types("persistent_volume_claim"),
      where: { 'metadata.annotations["resize.topolvm.io/storage_limit"]': "*" },
    },
    ignoreChanges: [
      'spec[0].resources[0].requests["storage"]',
      'metadata[0].annotations["resize.topolvm.io/pre_capacity_bytes"]',
    ],
    declared: true,
    comment: "volume-autoresizer: the claim grows in the cluster, and shrinking it would replace it",
  },
  "autoscaled-replicas": {
    match: { type: types("deployment", "stateful_set") },
    ignoreChanges: ["spec[0].replicas"],
    declared: true,
    comment: "autoscaled-replicas: an autoscaler decides the number of replicas",
  },
  metallb: {
    match: { type: types("service"), where: { "spec.type": "LoadBalancer" } },
    ignoreChanges: [
      'metadata[0].annotations["metallb.io/ip-allocated-from-pool"]',
      'metadata[0].annotations["metallb.universe.tf/ip-allocated-from-pool"]',
    ],
    comment: "metallb: names the pool that the address came from",
  },
};
