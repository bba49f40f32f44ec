gitlabUrl: https://gitlab.example.com/
concurrent: 10
runners:
  config: |
    [[runners]]
      output_limit = 4
rbac: {create: true}
