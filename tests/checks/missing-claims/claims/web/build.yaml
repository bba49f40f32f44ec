apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: build}
spec:
  gitlab: {groupId: 11}
