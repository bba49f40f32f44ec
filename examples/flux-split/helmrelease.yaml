apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: runner
  namespace: ci
spec:
  interval: 10m
  chart:
    spec:
      chart: examples/chart
      sourceRef: {kind: GitRepository, name: platform}
  values:
    gitlabUrl: https://gitlab.example.com/
