apiVersion: runnermux/v1
kind: RunnerSet
spec:
  allowedNamespaces: [ci-jobs]
  runners:
    - name: build
      config:
        kubernetes: {namespace: ci-jobs}
