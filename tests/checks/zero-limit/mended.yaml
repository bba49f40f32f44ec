apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - {name: build, paused: true}
