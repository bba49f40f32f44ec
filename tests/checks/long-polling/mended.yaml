apiVersion: runnermux/v1
kind: RunnerSet
spec:
  budget: {jobs: 5, image: registry.example.com/ci/runnermux:0.2.0}
  defaults:
    config: {url: https://gitlab.com}
  runners: [{name: a}, {name: b}, {name: c}]
