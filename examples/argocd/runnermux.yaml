# Argo CD hands an app to the plugin when the app's directory has a file of this name.
apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: ci}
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
