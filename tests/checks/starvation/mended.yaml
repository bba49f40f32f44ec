apiVersion: runnermux/v1
kind: RunnerSet
spec:
  budget: {jobs: 6, image: registry.example.com/ci/runnermux:0.2.0}
  defaults:
    config: {request_concurrency: 4}
  runners: [{name: a}, {name: b}]
