apiVersion: runnermux/v1
kind: RunnerSet
spec:
  budget: {jobs: 2, image: runnermux}
  runners: [{name: build}]
