apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 3}
  runners: [{name: a}, {name: b}, {name: c}]
