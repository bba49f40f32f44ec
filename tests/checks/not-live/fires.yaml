gitlabUrl: https://gitlab.example.com/
concurrent: 4
preEntrypointScript: |
  /opt/adjust "$CONFIG_PATH_FOR_INIT/config.toml"
rbac: {create: true}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  rollout: live
  runners: [{name: a}]
