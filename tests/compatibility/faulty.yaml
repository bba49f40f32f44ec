apiVersion: runnermux/v1
kind: RunnerSet
spec:
  ignore: [chart-token-unused]
  runners:
    - name: a
      config: {limit: "4", kubernetes: {imagee: alpine}}
    - name: b
      config: {kubernetes: {memory_request: 2Gi, memory_limit: 1Gi}}
