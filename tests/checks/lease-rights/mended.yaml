kind: ConfigMap
metadata: {name: runner}
data:
  entrypoint: sh /configmaps/register-the-runner
  check-live: "true"
  config.toml: concurrent = 1
  register-the-runner: /entrypoint register --non-interactive
---
kind: Deployment
metadata: {name: runner, namespace: ci}
spec:
  template:
    spec:
      serviceAccountName: runner
      terminationGracePeriodSeconds: 3600
      containers:
        - command: [bash, /configmaps/entrypoint]
          env:
            - {name: CI_SERVER_URL, value: "https://gitlab.example.com/"}
            - {name: RUNNER_EXECUTOR, value: kubernetes}
          volumeMounts: [{name: scripts, mountPath: /configmaps}]
      volumes: [{name: scripts, configMap: {name: runner}}]
---
kind: RoleBinding
metadata: {name: runner, namespace: ci}
roleRef: {kind: Role, name: runner}
subjects: [{kind: ServiceAccount, name: runner, namespace: ci}]
---
kind: Role
metadata: {name: runner, namespace: ci}
rules:
  - {apiGroups: [""], resources: ["*"], verbs: ["*"]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: ["*"]}
