apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: runner-gitlab-runner}
  runners: [{name: build}]
