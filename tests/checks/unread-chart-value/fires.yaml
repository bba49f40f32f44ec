gitlabUrl: https://gitlab.example.com/
rbac: {create: true}
runners:
  builds:
    memoryLimit: 6Gi
