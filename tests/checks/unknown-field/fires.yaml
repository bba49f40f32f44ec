apiVersion: runnermux/v1
kind: RunnerSet
spec:
  defualts:
    arch: amd64
  runners: [{name: build}]
