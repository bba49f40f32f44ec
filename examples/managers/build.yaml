apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: runner-gitlab-runner, namespace: ci}
  global: {concurrent: 40}
  defaults: {config: {kubernetes: {namespace: ci-jobs}}}
  runners:
    - {name: "%(cpu)s", matrix: {cpu: [amd64, arm64]}, arch: "%(cpu)s", use: [large]}
