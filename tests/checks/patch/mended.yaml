apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners: [{name: build}]
  patches:
    - target: {kind: Deployment, name: runner-gitlab-runner}
      patch: {spec: {minReadySeconds: 30}}
