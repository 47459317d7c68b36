apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: platform
  namespace: sso
spec:
  url: https://git.example.com/platform/infrastructure.git
  ref:
    branch: main
  interval: 5m
