gitlabUrl: https://gitlab.example.com/
concurrent: 1
runners:
  config: |
    [[runners]]
      clone_url = "{{ default "x" .Values.clone }}"
rbac: {create: true}
