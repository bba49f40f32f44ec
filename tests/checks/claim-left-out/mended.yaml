apiVersion: runnermux/v1
kind: RunnerSet
spec:
  faultyClaims: leaveOut
  tenants:
    web: {groups: [11]}
  runners: [{name: own}]
