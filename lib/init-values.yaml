# Values for the GitLab Runner chart. The runners are in the RunnerSet.
gitlabUrl: https://gitlab.example.com/ # FILL IN
rbac: {create: true}
# runnermux takes this out. So Helm refuses a deploy that would lose the runners: one without
# `--post-renderer`, or without the RunnerSet.
extraObjects:
  - {apiVersion: runnermux/v1, kind: RunnerSet, metadata: {name: deploy-this-release-with-runnermux}, spec: {}}
