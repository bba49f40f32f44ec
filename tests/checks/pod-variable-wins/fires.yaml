gitlabUrl: https://gitlab.example.com/
concurrent: 1
extraEnv:
  KUBERNETES_IMAGE: "debian:12"
runners:
  config: |
    [[runners]]
      [runners.kubernetes]
        image = "alpine:3.22"
rbac: {create: true}
