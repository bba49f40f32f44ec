apiVersion: runnermux/v1
kind: RunnerSet
spec:
  storage: {size: 10Gi}
  runners: [{name: release, jobs: {persistentDirs: [/cache]}}]
---
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: web}
spec:
  gitlab: {groupId: 11}
  pipelines: {sharedPersistentMountPoints: [/web-cache]}
