# Long jobs, whose database service needs a moment to start.
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata:
  name: data
spec:
  gitlab:
    runnerType: group_type
    groupId: 12
    tags: [data]
  pipelines:
    ultimateJobTimeout: 3600
    delayOnStartForJobsWithServices: 10
