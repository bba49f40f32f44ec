# The runner `web-deploy`, for one project's protected branches only.
apiVersion: runnermux/v1
kind: RunnerClaim
metadata:
  name: deploy
spec:
  project: 21
  tags: [web-deploy]
  protected: true
