apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - {name: build, config: {limit: 0}}
