apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: build, namespace: ci}
spec:
  chart: {spec: {chart: gitlab-runner}}
  values:
    gitlabUrl: https://gitlab.example.com/
    runners: {secret: build-token}
