{{- define "holdfast.name" -}}
{{- if contains "holdfast" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-holdfast{{ end }}
{{- end }}

{{- /* Two releases in different namespaces may share a name, and objects outside the namespace must not. */}}
{{- define "holdfast.wideName" -}}
{{ include "holdfast.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "holdfast.plansNamespace" -}}
{{ .Values.serve.plans.namespace | default (print (.Release.Namespace | trunc 57) "-plans") }}
{{- end }}

{{- define "holdfast.plansAccount" -}}
{{ include "holdfast.name" . }}-plan
{{- end }}

{{- define "holdfast.selector" -}}
app.kubernetes.io/name: holdfast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "holdfast.labels" -}}
{{ include "holdfast.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "holdfast.image" -}}
{{ required "set image.repository to an image built from Holdfast's Dockerfile" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- /* Takes (list $ apiVersion kind namespace name). "true" if that object exists and is not this release's. */}}
{{- define "holdfast.foreign" -}}
{{- $release := (index . 0).Release }}
{{- with lookup (index . 1) (index . 2) (index . 3) (index . 4) }}
{{- $notes := .metadata.annotations | default dict }}
{{- if or (ne (get $notes "meta.helm.sh/release-name") $release.Name) (ne (get $notes "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end }}
{{- end }}
{{- end }}
