apiVersion: v1
kind: ConfigMap
metadata:
  name: runner-values
  namespace: ci
data:
  values.yaml: |
    gitlabUrl: https://gitlab.example.com/
    checkInterval: 3
    rbac:
      create: true
    resources:
      requests: {cpu: 200m, memory: 512Mi}
