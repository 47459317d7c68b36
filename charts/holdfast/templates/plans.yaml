{{- /* Where pull requests are planned. The account has no standing rights here: the daemon lets each Job at its own Secrets. */}}
{{- if and (eq .Values.mode "serve") (eq .Values.serve.plans.isolation "job") }}
{{- $plans := .Values.serve.plans }}
{{- $namespace := include "holdfast.plansNamespace" . }}
{{- $account := include "holdfast.plansAccount" . }}
{{- $name := print (include "holdfast.wideName" .) ":plans" }}
{{- if has .Release.Namespace (append $plans.readNamespaces $namespace) }}
{{- fail "serve.plans.namespace and serve.plans.readNamespaces must not name the release's namespace, which has the daemon's secrets" }}
{{- end }}
{{- if and $plans.createNamespace (not (include "holdfast.foreign" (list $ "v1" "Namespace" "" $namespace))) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account | quote }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
  annotations: {{- toYaml $plans.annotations | nindent 4 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- if $plans.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $account | quote }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{ key: holdfast.dev/plans, operator: Exists }]
  policyTypes: [Ingress, Egress]
  egress:
    # All but link-local addresses, and the other ones at which Alibaba, Azure, AWS and Google give out a node's identity.
    - to:
        - ipBlock: { cidr: 0.0.0.0/0, except: [169.254.0.0/16, 100.100.100.200/32, 168.63.129.16/32] }
        - ipBlock: { cidr: "::/0", except: ["fe80::/10", "fd00:ec2::/32", "fd20:ce::254/128"] }
        - namespaceSelector: {}
    # A node's DNS cache is link-local, and on Google Cloud and Azure the resolver has the metadata service's address.
    - ports: [{ port: 53, protocol: UDP }, { port: 53 }]
    {{- with $plans.networkPolicy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- if .Capabilities.APIVersions.Has "cilium.io/v2/CiliumNetworkPolicy" }}
---
# Under Cilium no ipBlock matches a node, where the API server may be.
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  name: {{ $account | quote }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
spec:
  endpointSelector:
    matchExpressions: [{ key: holdfast.dev/plans, operator: Exists }]
  egress:
    - toEntities: [kube-apiserver]
      toPorts: [{ ports: [{ port: "443", protocol: TCP }, { port: "6443", protocol: TCP }] }]
{{- end }}
{{- end }}
{{- include "holdfast.grant" (dict "root" . "name" $name "namespace" $namespace "rules" (list "job" "planStarter")) }}
{{- $subject := dict "root" $ "account" $account "accountNamespace" $namespace }}
{{- range $read := uniq $plans.readNamespaces }}
{{- include "holdfast.grant" (merge (dict "name" (print $name ":read") "namespace" $read "rules" (list "read")) $subject) }}
{{- end }}
{{- include "holdfast.grant" (merge (dict "name" (print $name ":cluster") "rules" (list "planCluster")) $subject) }}
{{- with $plans.clusterRole }}
{{- include "holdfast.binding" (merge (dict "name" (print $name ":role:" .) "role" .) $subject) }}
{{- end }}
{{- end }}
