gitlabUrl: https://gitlab.example.com/
concurrent: 1
sessionServer: {enabled: true}
rbac: {create: true}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      jobs: {webTerminal: true}
