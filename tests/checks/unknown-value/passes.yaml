apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: builds}
spec:
  chart: {spec: {chart: gitlab-runner}}
  values: {concurrent: 1}
