# The runner `web-build`, for every project in the team's group.
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata:
  name: build
spec:
  gitlab:
    groupId: 11
    tags: [web]
    runUntaggedJobs: true
