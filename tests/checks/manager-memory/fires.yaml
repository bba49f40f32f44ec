apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 200}
  manager: {resources: {limits: {memory: 256Mi}}}
  runners: [{name: build}]
