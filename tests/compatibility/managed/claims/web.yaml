apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: web, namespace: team-web}
spec:
  gitlab: {groupId: 11, tags: [web]}
