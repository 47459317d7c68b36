kind: CronJob
schedule: "0 * * * *"
priorityClassName: ${priority_class}

rbac:
  create: false
serviceAccount:
  create: false
  name: ${service_account}

deschedulerPolicy:
  maxNoOfPodsToEvictTotal: 10
  profiles:
    - name: default
      pluginConfig:
        - name: DefaultEvictor
          args: { ignorePvcPods: true }
        - name: RemoveDuplicates
        - name: RemovePodsViolatingNodeTaints
      plugins:
        balance:
          enabled: [RemoveDuplicates]
        deschedule:
          enabled: [RemovePodsViolatingNodeTaints]
