# A runner for every project in a group.
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata:
  name: web
spec:
  gitlab:
    runnerType: group_type
    groupId: 11
    tags: [web]
    runUntaggedJobs: true
