{{- /* The ledger, and state in the `kubernetes` backend. */}}
{{- define "holdfast.storageRules" -}}
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, create, update, patch, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, create, update, patch, delete]
{{- end }}

{{- /* The daemon watches what its stacks manage, and with no further rights those are of these kinds. */}}
{{- define "holdfast.watchRules" -}}
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [watch]
{{- end }}

{{- /* Starting and following Jobs. Pods, accounts and Events are read to say why one did not start. */}}
{{- define "holdfast.jobRules" -}}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, create, patch, delete]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [list]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get]
{{- end }}

{{- /* Sending a pull request to its Job, and letting that Job at its own Secrets alone. */}}
{{- define "holdfast.planStarterRules" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [create, patch]
{{- end }}

{{- /* A plan reads its objects, its state, and the Secrets in which Helm keeps releases. */}}
{{- define "holdfast.readRules" -}}
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list]
{{- end }}

{{- /* Every `kubernetes_manifest` lists the CRDs, and the uid of kube-system tells which cluster this is. */}}
{{- define "holdfast.planClusterRules" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
{{- end }}

{{- define "holdfast.controllerRules" -}}
- apiGroups: [infra.contrib.fluxcd.io]
  resources: [terraforms]
  verbs: [get, list, watch, patch]
- apiGroups: [infra.contrib.fluxcd.io]
  resources: [terraforms/status]
  verbs: [patch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories, buckets]
  verbs: [get, list, watch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- /* For the Healthy condition between runs. The rules for Jobs have the rest. */}}
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [get, list]
- apiGroups: [""]
  resources: [services, persistentvolumeclaims]
  verbs: [get, list]
{{- end }}

{{- /* Whether Flux is installed, and whether objects are going only because their CRD is. */}}
{{- define "holdfast.clusterRules" -}}
- apiGroups: [""]
  resources: [services]
  resourceNames: [source-controller]
  verbs: [list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [terraforms.infra.contrib.fluxcd.io]
  verbs: [get]
{{- end }}

{{- define "holdfast.electionRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
{{- end }}
