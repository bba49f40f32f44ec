gitlabUrl: https://gitlab.example.com/
concurrent: 10
runners:
  config: |
    [[runners]]
      request_concurrency = 4
rbac: {create: true}
