{{- /* A namespace that is being deleted starts no runner and loses its Secrets, so its objects must go first. */}}
{{- $hasPolicies := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- if and (eq .Values.mode "controller") .Values.controller.protectNamespaces $hasPolicies }}
{{- $name := printf "%s.%s.destroy-first" (include "holdfast.name" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
spec:
  # Without the CRD, the policy would refuse to delete any namespace.
  failurePolicy: Ignore
  paramKind: { apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform }
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
        {{- with .Values.controller.namespace }}
        resourceNames: [{{ . | quote }}]
        {{- end }}
  validations:
    - expression: "!params.?spec.?destroyResourcesOnDeletion.orValue(false)"
      messageExpression: >-
        'Terraform ' + params.metadata.name + ' has destroyResourcesOnDeletion, and would lose its state with nothing destroyed.'
        + ' First run: kubectl delete terraform -n ' + params.metadata.namespace + ' ' + params.metadata.name
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
  # With no namespace named, these are all the objects in the one that is to be deleted.
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
{{- end }}
