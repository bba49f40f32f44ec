gitlabUrl: https://gitlab.example.com/
concurrent: 4
preEntrypointScript: |
  update-ca-certificates
rbac: {create: true}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  rollout: live
  runners: [{name: a}]
