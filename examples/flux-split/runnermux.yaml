apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 20}
  defaults:
    config: {request_concurrency: 4, kubernetes: {namespace: ci-jobs}}
  runners:
    - name: amd64
    - name: arm64
      arch: arm64
      config: {kubernetes: {namespace: ci-arm64}}
