apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: web}
spec:
  gitlab: {runnerType: instance_type}
