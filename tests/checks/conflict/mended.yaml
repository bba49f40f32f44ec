apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 10}
  runners: [{name: build}]
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  environments:
    prod:
      global: {concurrent: 20}
