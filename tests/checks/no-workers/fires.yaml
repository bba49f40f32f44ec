apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 0}
  runners: [{name: build}]
