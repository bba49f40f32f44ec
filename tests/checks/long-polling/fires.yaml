apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 5}
  defaults:
    config: {url: https://gitlab.com}
  runners: [{name: a}, {name: b}, {name: c}]
