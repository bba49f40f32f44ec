gitlabUrl: https://gitlab.example.com/
concurrent: 2
runners:
  secret: runner-tokens
  config: |
    [[runners]]
      name = "old"
      runnermux.token.key = "runner-token"
    [[runners]]
      name = "new"
rbac: {create: true}
