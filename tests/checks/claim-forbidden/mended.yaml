apiVersion: runnermux/v1
kind: RunnerSet
spec:
  enforced: {gitlab: {instance: false}}
---
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: deploy}
spec:
  gitlab: {groupId: 7}
