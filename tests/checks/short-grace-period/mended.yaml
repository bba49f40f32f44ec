apiVersion: runnermux/v1
kind: RunnerSet
spec:
  manager: {terminationGracePeriodSeconds: 1800}
  runners:
    - {name: build, jobs: {timeout: 1800}}
