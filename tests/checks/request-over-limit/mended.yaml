apiVersion: runnermux/v1
kind: RunnerSet
spec:
  defaults:
    config:
      kubernetes: {memory_limit: 8Gi}
  runners:
    - name: large
      config:
        kubernetes: {memory_request: 8Gi}
