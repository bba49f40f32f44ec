# A runner for one project's protected branches only.
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata:
  name: shop-deploy
spec:
  gitlab:
    runnerType: project_type
    projectId: 21
    tags: [deploy]
    protected: true
