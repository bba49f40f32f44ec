apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 8}
  defaults:
    config: {limit: 4}
  runners: [{name: a}, {name: b}]
