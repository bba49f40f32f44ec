apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: web}
spec:
  gitlab: {groupId: 11}
