gitlabUrl: https://gitlab.example.com/
rbac: {create: true}
runners:
  config: |
    [[runners]]
      [runners.kubernetes]
        memory_limit = "6Gi"
