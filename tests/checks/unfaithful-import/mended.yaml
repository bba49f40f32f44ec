gitlabUrl: https://gitlab.example.com/
runners:
  secret: build-token
  config: |
    [[runners]]
      kubernetes.image = "debian:13"
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  defaults: {config: {kubernetes: {image: "debian:13"}}}
