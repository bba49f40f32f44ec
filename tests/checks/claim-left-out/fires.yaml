apiVersion: runnermux/v1
kind: RunnerSet
spec:
  tenants:
    web: {groups: [12]}
  runners: [{name: own}]
