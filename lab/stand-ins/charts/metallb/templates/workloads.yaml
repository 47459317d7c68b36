{{- range $component, $kind := dict "controller" "Deployment" "speaker" "DaemonSet" }}
{{- $values := index $.Values $component }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
spec:
  {{- if eq $kind "Deployment" }}
  replicas: 1
  {{- end }}
  selector:
    matchLabels: { component: {{ $component }} }
  template:
    metadata:
      labels: { component: {{ $component }} }
    spec:
      priorityClassName: {{ $values.priorityClassName }}
      containers:
        - name: {{ $component }}
          image: quay.io/metallb/{{ $component }}:v{{ $.Chart.Version }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
{{- end }}
