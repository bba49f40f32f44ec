apiVersion: runnermux/v1
kind: RunnerSet
spec:
  profiles:
    large: {config: {limit: 2}}
  runners:
    - name: build
      use: [large]
