apiVersion: runnermux/v1
kind: RunnerSet
spec:
  tenants:
    wbe: {groups: [11]}
