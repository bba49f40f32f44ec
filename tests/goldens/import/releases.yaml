# In the values of the release that remains, empty `runners.config` and remove the variables that
# set runners: they would become the base of every runner below. Each Secret that is named here must
# be in that release's namespace. Add the `extraObjects` of `runnermux init --values` too, so that Helm
# refuses to deploy that release without this file.
apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: runners}
spec:
  global: {concurrent: 12}
  defaults:
    config:
      executor: kubernetes
      url: https://gitlab.example.com/
      kubernetes: {image: "alpine:3.22"}
  runners:
  - name: team-a
    config: {kubernetes: {memory_limit: "2Gi"}, limit: 8}
    token: {secret: team-a-runner, key: runner-token}
  - name: team-b-builds
    config: {kubernetes: {namespace: team-b, memory_limit: "8Gi"}, limit: 4}
    token: {secret: team-b-runner, key: runner-token}
