apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config: {feature_flags: {FF_USE_JOB_ROUTER: true}}
