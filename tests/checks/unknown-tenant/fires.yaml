apiVersion: runnermux/v1
kind: RunnerSet
spec:
  tenants:
    data: {groups: [12]}
