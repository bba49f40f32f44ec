apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 1}
  runners: [{name: build}]
