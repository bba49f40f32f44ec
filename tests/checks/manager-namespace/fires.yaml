apiVersion: runnermux/v1
kind: RunnerSet
spec:
  ignore: [chart-token-unused]
  runners:
    - name: build
