apiVersion: runnermux/v1
kind: RunnerSet
spec:
  ignore: [chart-token-unused]
  runners:
    - name: build
      config:
        kubernetes: {service_account: ci-jobs}
