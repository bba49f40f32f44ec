apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: runner}
  runners: [{name: build}]
