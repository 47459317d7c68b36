{{- if ne .Values.mode "pipeline" }}
{{- $name := include "holdfast.name" . }}
{{- $serving := eq .Values.mode "serve" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
spec:
  {{- if $serving }}
  replicas: 1
  strategy: { type: Recreate }
  {{- else }}
  replicas: {{ .Values.controller.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "holdfast.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml (merge (fromYaml (include "holdfast.labels" .)) .Values.podLabels) | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      # The daemon's engines need time to save state. The controller's run on in their Jobs.
      terminationGracePeriodSeconds: {{ ternary 150 30 $serving }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: holdfast
          image: {{ include "holdfast.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ .Values.mode }}
            - {{ printf "--listen=%s:%d" .Values.listen.host (int .Values.listen.port) | quote }}
            {{- if $serving }}
            - --data
            - /data/holdfast
            - --allow-host={{ $name }},{{ $name }}.{{ .Release.Namespace }},{{ $name }}.{{ .Release.Namespace }}.svc
            {{- range $flag, $value := pick .Values.serve "branch" "path" "url" "runner" }}
            {{- with $value }}
            - {{ printf "--%s=%v" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- else }}
            - --runner=job
            - {{ print "--image=" (include "holdfast.image" .) | quote }}
            - --advertise=http://$(POD_IP):{{ .Values.listen.port }}
            {{- range $flag, $value := pick .Values.controller "namespace" "concurrency" "sources" "engine" "eventsAddr" }}
            {{- with $value }}
            - {{ printf "--%s=%v" (kebabcase $flag) . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.controller.allowCrossNamespaceRefs }}
            - --allow-cross-namespace-refs
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: HOME
              value: /home/runner
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            {{- if $serving }}
            - name: HOLDFAST_IMAGE
              value: {{ include "holdfast.image" . | quote }}
            {{- $plans := .Values.serve.plans }}
            - name: HOLDFAST_PLAN_ISOLATION
              value: {{ $plans.isolation | quote }}
            {{- if eq $plans.isolation "job" }}
            - name: HOLDFAST_PLAN_NAMESPACE
              value: {{ include "holdfast.plansNamespace" . | quote }}
            - name: HOLDFAST_PLAN_SERVICE_ACCOUNT
              value: {{ include "holdfast.plansAccount" . | quote }}
            {{- $template := deepCopy $plans.podTemplate }}
            {{- with $plans.secret }}
            {{- $spec := $template.spec | default dict }}
            {{- $_ := set $spec "envFrom" (append ($spec.envFrom | default list) (dict "secretRef" (dict "name" .))) }}
            {{- $_ := set $template "spec" $spec }}
            {{- end }}
            - name: HOLDFAST_PLAN_POD_TEMPLATE
              value: {{ toJson $template | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            {{- if $serving }}
            # Not an argument, which `ps` would show with its password. It is last, so that it can name any other variable.
            - name: HOLDFAST_REPO
              value: {{ required "set serve.repo to the fleet's git URL" .Values.serve.repo | quote }}
            {{- end }}
          {{- $envFrom := .Values.envFrom }}
          {{- if and $serving .Values.serve.secret }}
          {{- $envFrom = append $envFrom (dict "secretRef" (dict "name" .Values.serve.secret)) }}
          {{- end }}
          envFrom: {{- toYaml $envFrom | nindent 12 }}
          ports:
            - { name: http, containerPort: {{ .Values.listen.port }} }
          readinessProbe:
            httpGet: { path: {{ ternary "/healthz" "/readyz" $serving }}, port: http }
            timeoutSeconds: 5
          # Slow to give up: a restart of the daemon kills its engines.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            periodSeconds: 30
            failureThreshold: 10
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: temp, mountPath: /tmp }
            - { name: home, mountPath: /home/runner }
            {{- if $serving }}
            - { name: data, mountPath: /data }
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - { name: temp, emptyDir: {} }
        - { name: home, emptyDir: {} }
        {{- if $serving }}
        - { name: data, persistentVolumeClaim: { claimName: {{ $name }} } }
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
spec:
  selector: {{- include "holdfast.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.listen.port }}, targetPort: http }
{{- if $serving }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "holdfast.labels" . | nindent 4 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.serve.storage.className }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: { storage: {{ .Values.serve.storage.size | quote }} }
{{- end }}
{{- end }}
