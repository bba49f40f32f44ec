# Three runners from the chart's own values, with no file for runnermux.
concurrent: 10
runners:
  config: |
    # A section without a name is the base of all the others.
    [[runners]]
      [runners.kubernetes]
        namespace = "ci-jobs"
        image = "alpine:3.22"
      [runners.runnermux]
        token = { secret = "runner-tokens" }

    [[runners]]
      name = "amd64"

    [[runners]]
      name = "arm64"
      limit = 4
      [runners.kubernetes]
        namespace = "ci-arm64"
      [runners.runnermux]
        arch = "arm64"

    [[runners]]
      name = "deploy"
      limit = 1
      [runners.kubernetes]
        service_account = "deployer"
# runnermux takes this out, so a deploy that lacks runnermux or its runners fails.
extraObjects:
  - {apiVersion: runnermux/v1, kind: RunnerSet, metadata: {name: deploy-this-release-with-runnermux}, spec: {}}
