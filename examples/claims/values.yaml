# Values for the GitLab Runner chart. The pipeline sets gitlabUrl; the runners come from runnermux.
rbac:
  create: true
serviceAccount:
  create: true
# runnermux takes this out, so a deploy that lacks runnermux or its runners fails.
extraObjects:
  - {apiVersion: runnermux/v1, kind: RunnerSet, metadata: {name: deploy-this-release-with-runnermux}, spec: {}}
