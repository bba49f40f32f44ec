apiVersion: runnermux/v1
kind: RunnerSet
spec:
  budget: {jobs: 20, image: registry.example.com/ci/runnermux:0.2.0}
  global: {concurrent: 30}
  runners: [{name: a}, {name: b}, {name: c}]
