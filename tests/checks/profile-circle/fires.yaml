apiVersion: runnermux/v1
kind: RunnerSet
spec:
  profiles:
    dind: {use: [large]}
    large: {use: [dind]}
  runners:
    - {name: build, use: [large]}
