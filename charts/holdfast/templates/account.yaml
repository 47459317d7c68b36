{{- $name := include "holdfast.name" . }}
{{- $wide := include "holdfast.wideName" . }}
{{- $here := .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $here | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
{{- if eq .Values.mode "controller" }}
{{- include "holdfast.grant" (dict "root" . "name" $wide "namespace" .Values.controller.namespace "rules" (list "controller" "job" "storage")) }}
{{- include "holdfast.grant" (dict "root" . "name" (print $name "-election") "namespace" $here "rules" (list "election")) }}
{{- include "holdfast.grant" (dict "root" . "name" (print $wide ":cluster") "rules" (list "cluster")) }}
{{- else if eq .Values.mode "pipeline" }}
{{- include "holdfast.grant" (dict "root" . "name" $name "namespace" $here "rules" (list "job" "storage")) }}
{{- else if eq .Values.mode "serve" }}
{{- include "holdfast.grant" (dict "root" . "name" $name "namespace" $here "rules" (ternary (list "job" "storage" "watch") (list "storage" "watch") (eq .Values.serve.runner "job"))) }}
{{- with .Values.serve.clusterRole }}
{{- include "holdfast.binding" (dict "root" $ "name" (print $wide ":" .) "role" .) }}
{{- end }}
{{- end }}
