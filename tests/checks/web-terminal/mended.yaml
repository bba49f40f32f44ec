gitlabUrl: https://gitlab.example.com/
concurrent: 1
sessionServer: {enabled: true}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      jobs: {webTerminal: true}
