apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: runner
  namespace: ci
  annotations:
    # Flux's variable substitution would empty the `${...}` in runnermux's scripts.
    kustomize.toolkit.fluxcd.io/substitute: disabled
spec:
  interval: 10m
  chart:
    spec:
      chart: examples/chart
      sourceRef: {kind: GitRepository, name: platform}
  values:
    gitlabUrl: https://gitlab.example.com/
