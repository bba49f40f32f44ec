apiVersion: runnermux/v1
kind: RunnerSet
spec:
  tenants:
    web: {groups: [11]}
