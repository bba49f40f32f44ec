apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 10}
  runners:
    - {name: build, config: {limit: 10}}
