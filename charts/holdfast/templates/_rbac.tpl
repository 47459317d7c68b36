{{- /* Takes a dict: root, name, namespace (none: the whole cluster), role, account, accountNamespace, keep. */}}
{{- define "holdfast.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
{{ include "holdfast.rbacMetadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ if not .namespace }}Cluster{{ end }}Role
  name: {{ .role | default .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "holdfast.name" .root) | quote }}
    namespace: {{ .accountNamespace | default .root.Release.Namespace | quote }}
{{- end }}

{{- /* A role and its binding. Takes the same dict, with `rules`: the names of the templates that list them. */}}
{{- define "holdfast.grant" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}Role
{{ include "holdfast.rbacMetadata" . }}
rules:
  {{- range .rules }}
  {{- include (printf "holdfast.%sRules" .) $.root | nindent 2 }}
  {{- end }}
{{- include "holdfast.binding" . }}
{{- end }}

{{- define "holdfast.rbacMetadata" -}}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "holdfast.labels" .root | nindent 4 }}
  {{- if .keep }}
  annotations: { helm.sh/resource-policy: keep }
  {{- end }}
{{- end }}
