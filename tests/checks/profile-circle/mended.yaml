apiVersion: runnermux/v1
kind: RunnerSet
spec:
  profiles:
    dind: {}
    large: {use: [dind]}
  runners:
    - {name: build, use: [large, dind]}
