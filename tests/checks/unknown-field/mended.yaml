apiVersion: runnermux/v1
kind: RunnerSet
spec:
  defaults:
    arch: amd64
  runners: [{name: build}]
