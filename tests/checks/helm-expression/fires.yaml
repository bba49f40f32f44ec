gitlabUrl: https://gitlab.example.com/
concurrent: 1
runners:
  config: |
    [[runners]]
      limit = {{ .Values.limit }}
rbac: {create: true}
