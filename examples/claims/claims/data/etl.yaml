# The runner `data-etl`: long, large jobs, whose database service needs a moment to start.
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata:
  name: etl
  annotations:
    runnermux/use: large
spec:
  gitlab:
    groupId: 12
    tags: [data]
  pipelines:
    ultimateJobTimeout: 7200
    delayOnStartForJobsWithServices: 10
