apiVersion: runnermux/v1
kind: RunnerSet
spec:
  enforced:
    config:
      kubernetes: {privileged: false}
  runners: [{name: build}]
