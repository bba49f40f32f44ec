# What every manager gets: this file has neither a target nor runners.
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  defaults:
    token: {secret: runner-tokens}
    config:
      request_concurrency: 2
      kubernetes: {image: "alpine:3.22"}
  profiles:
    small: {config: {kubernetes: {cpu_request: 500m, memory_limit: 2Gi}}}
    large: {config: {kubernetes: {cpu_request: "4", memory_limit: 16Gi}}}
