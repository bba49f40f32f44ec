apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners: [{name: gpu}, {name: build}]
  environments:
    dev:
      runners: [{name: gpu, enabled: false}]
