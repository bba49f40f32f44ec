apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      token: {secret: tokens, key: build}
