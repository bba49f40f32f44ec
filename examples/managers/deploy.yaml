# A manager of its own, because its service account reaches production.
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: deploy-gitlab-runner, namespace: ci-deploy}
  global: {concurrent: 4}
  runners:
    - {name: deploy, use: [small], config: {kubernetes: {namespace: ci-deploy-jobs}}}
