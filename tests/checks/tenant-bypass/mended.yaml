apiVersion: runnermux/v1
kind: RunnerSet
spec:
  tenants:
    web: {groups: [11], namespace: {name: ci-web}}
