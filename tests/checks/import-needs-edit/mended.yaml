gitlabUrl: https://gitlab.example.com/
runners:
  secret: build-token
  executor: kubernetes
