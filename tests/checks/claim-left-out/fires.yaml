apiVersion: runnermux/v1
kind: RunnerSet
spec:
  faultyClaims: leaveOut
  tenants:
    web: {groups: [12]}
  runners: [{name: own}]
