apiVersion: runnermux/v1
kind: RunnerSet
spec:
  enforced:
    config:
      kubernetes: {allow_root: false}
  runners: [{name: build}]
