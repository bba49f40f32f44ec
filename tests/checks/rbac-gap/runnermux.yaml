apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config:
        kubernetes: {pod_disruption_budget: true, namespace: ci}
