apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: deploy}
spec:
  gitlab: {groupId: 7}
  runner: {id: 41}
