# The runner `web-deploy`, for one project's protected branches only.
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata:
  name: deploy
spec:
  gitlab:
    projectId: 21
    tags: [web-deploy]
    protected: true
