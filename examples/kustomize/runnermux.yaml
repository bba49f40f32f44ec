apiVersion: runnermux/v1
kind: RunnerSet
metadata:
  name: ci
  # Without this annotation, Kustomize looks for the legacy plugin of `runnermux setup kustomize`.
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: runnermux
spec:
  global: {concurrent: 20}
  defaults:
    token: {secret: runner-tokens}
    config:
      kubernetes: {namespace: ci-jobs, image: "alpine:3.22", memory_limit: 2Gi}
  runners:
    - {name: amd64, arch: amd64}
    - {name: arm64, arch: arm64, config: {limit: 4, kubernetes: {namespace: ci-arm64}}}
    - {name: large, arch: amd64, config: {limit: 2, kubernetes: {memory_limit: 16Gi}}}
