apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  policy.yaml: {{ toYaml .Values.deschedulerPolicy | quote }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}
spec:
  schedule: {{ quote .Values.schedule }}
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: {{ .Values.serviceAccount.name }}
          priorityClassName: {{ .Values.priorityClassName }}
          containers:
            - name: descheduler
              image: registry.k8s.io/descheduler/descheduler:v{{ .Chart.Version }}
