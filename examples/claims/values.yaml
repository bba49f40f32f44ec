# Values for the GitLab Runner chart. The pipeline sets gitlabUrl; the runners come from runnermux.
rbac:
  create: true
serviceAccount:
  create: true
