apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 200}
  manager: {resources: {limits: {memory: 2Gi}}}
  runners: [{name: build}]
