gitlabUrl: https://gitlab.example.com/
concurrent: 4
runners:
  name: team-b-builds
  secret: team-b-runner
  config: |
    [[runners]]
      [runners.kubernetes]
        namespace = "team-b"
        image = "alpine:3.22"
        memory_limit = "8Gi"
