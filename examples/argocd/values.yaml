gitlabUrl: https://gitlab.example.com/
rbac: {create: true}
# runnermux takes this out, so a deploy that lacks runnermux or its runners fails.
extraObjects:
  - {apiVersion: runnermux/v1, kind: RunnerSet, metadata: {name: deploy-this-release-with-runnermux}, spec: {}}
