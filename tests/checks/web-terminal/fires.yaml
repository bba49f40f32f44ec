gitlabUrl: https://gitlab.example.com/
concurrent: 1
rbac: {create: true}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      jobs: {webTerminal: true}
