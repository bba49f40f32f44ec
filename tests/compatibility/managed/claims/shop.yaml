apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: shop}
spec:
  gitlab: {runnerType: project_type, projectId: 21, tags: [shop], protected: true, runUntaggedJobs: false}
  pipelines:
    ultimateJobTimeout: 900
    delayOnStartForJobsWithServices: 0
    resources: {dropContainerResourceLimits: false}
    sharedMountPoints: [/run/shared]
    sharedPersistentMountPoints: [/cache/npm]
status: {phase: Ready}
