{{- /* Templates, unlike a crds/ directory, are upgraded. Each CRD carries the annotation that keeps it on uninstall. */}}
{{- if eq .Values.mode "controller" }}
{{- $wanted := dict "Terraform" .Values.controller.crds.terraform "GitRepository" .Values.controller.crds.gitRepository }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $foreign := include "holdfast.foreign" (list $ $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- if and (get $wanted $crd.spec.names.kind) (not $foreign) }}
---
{{ . }}
{{- end }}
{{- end }}
{{- end }}
