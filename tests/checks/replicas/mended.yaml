gitlabUrl: https://gitlab.example.com/
concurrent: 1
hpa: {minReplicas: 1, maxReplicas: 3}
rbac: {create: true}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  budget: {jobs: 1, image: runnermux}
