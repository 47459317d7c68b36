apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: authentik
  namespace: sso
  labels:
    app.kubernetes.io/name: authentik
spec:
  interval: 1h
  path: ./examples/authentik/terraform
  sourceRef:
    kind: GitRepository
    name: platform
  approvePlan: auto
  # Deleting this object deletes the users and the application from Authentik.
  destroyResourcesOnDeletion: true
  # Each key of these Secrets sets the variable of the same name.
  varsFrom:
    - kind: Secret
      name: authentik-api
    - kind: Secret
      name: authentik-test-users
  runnerPodTemplate:
    spec: {}
